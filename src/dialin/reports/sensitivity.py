"""A plan's sensitivity, as part of its report."""

from dialin.ground.spelling import number
from dialin.planning.sensitivity import Sensitivity
from dialin.reports.blocks import Block, Heading, Table, Text


def sensitivity_blocks(found: Sensitivity) -> list[Block]:
    heading = Heading("Sensitivity")
    now = Text(f"One more try would leave {found.at_deadline:.1%} of the misses.")
    if not found.entries:
        return [heading, now, Text("No run of misses can go on for ever.")]
    about = (
        f"In the long run, from the worst start, each further try leaves {found.factor:.1%} of the "
        "misses. If the chance of a miss below rises by 1%, that factor rises by its share of 1%."
    )
    rows = [
        [_state(entry.source), f"{entry.move:+g}", _state(entry.result), f"{entry.share:.1%}"]
        for entry in found.entries
        if entry.share >= found.entries[0].share / 100
    ]
    return [heading, now, Text(about), Table(["From", "Move", "To", "Share"], rows)]


def _state(state: dict[str, float]) -> str:
    return ", ".join(f"{name} {number(value)}" for name, value in state.items())
