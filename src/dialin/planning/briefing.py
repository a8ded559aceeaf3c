"""A plan's answers as plain data, for its report and for `dialin plan --json`."""

from dataclasses import asdict

import numpy as np

from dialin.contract import Plain
from dialin.errors import InputError
from dialin.planning.offset.plan import OffsetPlan
from dialin.planning.solving.answers import AnyPlan, Start
from dialin.planning.solving.measured_plan import MeasuredPlan

_LISTED = 100


def brief(
    plan: AnyPlan, start: Start | None = None, wanted: float | None = None, *, locks: bool = False
) -> Plain:
    """Answer for all starts, and for one if it is given; `wanted` is a chance to reach from it."""
    hopeless = plan.out_of_reach()
    answers: Plain = asdict(plan.goal) | {
        "model": plan.model.kind,
        "monotone": plan.model.is_monotone(),
        "coarse": plan.model.is_coarse,
        "out_of_reach": {"count": len(hopeless), "starts": hopeless[:_LISTED]},
    }
    if isinstance(plan, MeasuredPlan) and not (plan.model.is_coarse or plan.model.in_band.all()):
        chances = plan.chances[-1][~plan.model.in_band]
        answers["all_starts"] = {"mean": float(np.mean(chances)), "worst": float(chances.min())}
    if start is not None:
        return answers | _from_start(plan, start, wanted, locks)
    if wanted is not None or locks:
        raise InputError(
            "--chance and --locks need a start: give --setting, or a [start] table in the file"
        )
    return answers


def _from_start(plan: AnyPlan, start: Start, wanted: float | None, locks: bool) -> Plain:
    advice = {
        "start": start,
        "move": plan.move(**start),
        "next_setting": plan.next_setting(**start),
    }
    answers = advice | plan.outlook(**start).summary()
    if wanted is not None:
        answers |= {"wanted_chance": wanted, "tries_needed": plan.tries_needed(wanted, **start)}
    if locks or isinstance(plan, OffsetPlan):
        answers["locks"] = [asdict(lock) for lock in plan.locks(**start)]
    return answers
