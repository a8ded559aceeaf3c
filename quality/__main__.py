"""Decision quality through the public API, beside rivals that are tuned in hindsight.

Each board prints a row for each family of problems, then its bars, and the exit status is 0 if
all are met. Every run draws a new problem from the salt: tune on some salts, report on others.
"""

import argparse
import os
import sys

from quality.running import BOARDS, load_board, measure


def print_table(table):
    width = max(map(len, table))
    heading = None
    for name, columns in table.items():
        if heading != list(columns):
            heading = list(columns)
            print(" " * width, *(f"{column:>12}" for column in heading))
        print(f"{name:{width}}", *(f"{value:12.3f}" for value in columns.values()))


def report(name, options):
    """Print one board, and return whether it meets its bars."""
    board = load_board(name)
    rows = [row for row in board.ROWS | board.OWN_ROWS if not options.only or row in options.only]
    if not rows or (options.without and options.without not in board.PARTS):
        return True
    runs = options.runs or board.RUNS
    print(f"\n## {name}: {runs} runs a row, salt {options.salt}\n\n{board.__doc__}", flush=True)
    table = measure(name, rows, runs, options.salt, options.jobs)
    print_table(table)
    if options.without:
        print(f"\nThe same problems without {options.without}:")
        print_table(measure(name, rows, runs, options.salt, options.jobs, options.without))
    print()
    bars = list(board.bars(table))
    for bar in bars:
        if not bar.met or not bar.row:
            print(bar)
    return all(bar.met for bar in bars)


def main():
    parser = argparse.ArgumentParser("python -m quality", description=__doc__)
    parser.add_argument("boards", nargs="*", metavar="BOARD", help=", ".join(BOARDS))
    parser.add_argument("--salt", type=int, default=0)
    parser.add_argument("--runs", type=int, help="for each row; each board has its default")
    parser.add_argument("--only", type=lambda text: text.split(","), metavar="ROW,ROW")
    parser.add_argument("--without", metavar="PART", help="also run with this part switched off")
    parser.add_argument("--parts", action="store_true", help="list the parts, and stop")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    names = options.boards or BOARDS

    def require(kind, given, known):
        if unknown := set(given) - set(known):
            parser.error(f"no {kind} {min(unknown)!r}; there are {', '.join(known) or 'none'}")

    require("board", names, BOARDS)
    boards = [load_board(name) for name in names]
    require("row", options.only or (), [r for b in boards for r in b.ROWS | b.OWN_ROWS])
    require("part", filter(None, [options.without]), {p: 0 for b in boards for p in b.PARTS})
    if options.parts:
        for name, board in zip(names, boards, strict=True):
            print(f"{name}: {', '.join(board.PARTS)}")
        return
    sys.exit(sum(not report(name, options) for name in names) > 0)


if __name__ == "__main__":
    main()
