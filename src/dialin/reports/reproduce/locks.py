"""The two examples of a lock in section 3.3 of Nasir and Baig (2020)."""

from dialin.planning.lock_examples import hidden_offset, sticking_move
from dialin.reports.blocks import Text
from dialin.reports.reproduce.section import NOT_GIVEN, Claim, Section

_REMARK = Text(
    "In both examples f = sin p + cos u must come within 0.01 of 0, with p = 0. In the first, an "
    "unseen h in [-1, 1] is added, and is really 1. In the second, u starts 0.1 short of π/2, and "
    "the move that should take it there may stick. The paper gives no grids, chances or deadline: "
    "these use steps of 0.1, a chance of 30% to stick, and five tries."
)


def section(seed: int) -> Section:
    (forgetful, start), (flagged, _) = hidden_offset(), hidden_offset(memory="tried")
    held = [lock for lock in forgetful.locks(**start) if 1 in lock.offsets]
    left = len(flagged.locks(**start))
    sticking, short = sticking_move()
    stuck = sticking.locks(**short)
    claims = [
        _deadlock("Hidden offset, no memory", [lock.kind for lock in held]),
        Claim("Hidden offset, flags for the settings tried: locks", "none", left, agrees=left == 0),
        Claim("Its chance of a hit with no memory", NOT_GIVEN, forgetful.chance(**start), unit="%"),
        Claim("Its chance of a hit with the flags", NOT_GIVEN, flagged.chance(**start), unit="%"),
        _deadlock("Sticking move", [lock.kind for lock in stuck]),
        Claim("Its chance to lock", NOT_GIVEN, sum(lock.chance for lock in stuck), unit="%"),
    ]
    return Section("Nasir and Baig (2020): deadlocks", claims, [_REMARK])


def _deadlock(example: str, kinds: list[str]) -> Claim:
    return Claim(
        f"{example}: deadlocks", "1", kinds.count("deadlock"), agrees=kinds == ["deadlock"]
    )
