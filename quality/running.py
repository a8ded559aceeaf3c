"""Run a board's rows on every core.

A board is a module in `quality.boards`. Its docstring explains its columns, and it has:

- `ROWS`, the families that its overall bars are set on, and `OWN_ROWS`, further families that
  guard against tuning to those. `RUNS` is the default number of runs a row.
- `run(family, salt, index)`: the figures of one run, by name. Each is a number, or an array with
  a number for each tuning of the rival.
- `score(family, runs)`: a row's columns, from those figures stacked over the runs. The column
  "wrong+sure" is the share of confident claims that were false.
- `bars(table)`: the `Bar`s, from the columns of the rows that were run.
- `PARTS`: by name, a function that returns a context in which a part of the learner is off.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from importlib import import_module

import numpy as np

BOARDS = ("seek", "limits", "peaks", "choose", "choose_wide", "track", "track_wide", "track_upsets")


def load_board(name):
    return import_module(f"quality.boards.{name}")


def measure(name, rows, runs, salt, jobs, without=None):
    """Return each row's columns. They do not depend on `jobs`."""
    board, tasks = load_board(name), [(row, index) for row in rows for index in range(runs)]
    work = partial(_run, name, salt, without)
    if jobs == 1:
        results = map(work, tasks)
    else:
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            results = iter(list(pool.map(work, tasks, chunksize=max(runs // 20, 1))))
    table = {}
    for row in rows:
        figures = [next(results) for _ in range(runs)]
        stacked = {key: np.array([each[key] for each in figures], float) for key in figures[0]}
        table[row] = board.score((board.ROWS | board.OWN_ROWS)[row], stacked)
    return table


def _run(name, salt, without, task):
    board, (row, index) = load_board(name), task
    with board.PARTS[without]() if without else nullcontext():
        return board.run((board.ROWS | board.OWN_ROWS)[row], salt, index)
