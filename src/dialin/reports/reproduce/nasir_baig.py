"""Figs. 2 to 5 and Table 1 of Nasir and Baig (2020)."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dialin.experiments.intervals import mean_interval, share_interval
from dialin.ground.arrays import Floats, Ints
from dialin.planning import ErrorModel, MeasuredPlan, price_example, run_with_jumps
from dialin.planning.solving.jumps import Run
from dialin.planning.solving.objectives import Goal
from dialin.reports.blocks import Block, Plot, Text
from dialin.reports.plan_plots import draw_moves, moves_by_layer
from dialin.reports.reproduce.section import Claim, Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

JUMP_EVERY = 7
_STEPS, _STEPS_DRAWN = 3000 * JUMP_EVERY, 15 * JUMP_EVERY


def section(seed: int) -> Section:
    model = price_example()
    plan = MeasuredPlan(model, Goal(tries=5, objective="discounted"))
    run = run_with_jumps(plan, steps=_STEPS, every=JUMP_EVERY, seed=seed)
    effect = model.effects[0, 0, model.sizes[0].tolist().index(4), model.locate_error(-5)]
    peak = float(model.errors[effect.argmax()])
    moves = moves_by_layer(plan)[:, 0]
    last_moves, low_price_moves = moves[1], moves[:0:-1, :, model.locate(1.5, None)[1]]
    claims = [
        Claim("Fig. 2: likeliest error after a rise of 4 from -5", "0", peak, agrees=peak == 0),
        *_policy_claims(model, last_moves, low_price_moves),
        *_table_claims(run.tries),
        _failure_claim(plan, run),
    ]
    blocks: list[Block] = [
        Text("The paper gives no discount or move cost; these use 0.95, and 0.01 a unit of price."),
        Plot("Fig. 2: the error after a rise of 4 from -5.", partial(_draw_effect, model, effect)),
        Plot(
            "Fig. 3 (left): the policy for the last move, q = 5. "
            "Fig. 4 (right): the policy at a price of 1.5.",
            partial(_draw_policies, model, last_moves, low_price_moves),
        ),
        Plot("Fig. 5: the error jumps every seven steps (dotted).", partial(_draw_run, run)),
    ]
    data = {
        "fig_2": effect.tolist(),
        "fig_3": last_moves.tolist(),
        "fig_4": low_price_moves.tolist(),
        "fig_5": run.errors[:_STEPS_DRAWN].tolist(),
    }
    return Section("Nasir and Baig (2020): root finding with a deadline", claims, blocks, data)


def _policy_claims(model: ErrorModel, last_moves: Floats, low_price_moves: Floats) -> list[Claim]:
    opposed = float(np.mean((last_moves * model.errors[:, None])[last_moves != 0] < 0))
    first, last = np.abs(low_price_moves[[0, -1]]).mean(axis=1).tolist()
    return [
        Claim("Fig. 3: moves that oppose the error", "all", opposed, None, opposed == 1, "", ".0%"),
        Claim(
            "Fig. 4: mean size of move, last over first",
            "above 1",
            last / first,
            None,
            last > first,
        ),
    ]


def _table_claims(tries: Ints) -> list[Claim]:
    """The paper's run is short, so its figures agree if a run of a dozen spells could give them."""
    mean, variance = mean_interval(tries + 0.0), mean_interval((tries - tries.mean()) ** 2)
    sd, low, high = np.sqrt([variance.value, variance.low, variance.high]).tolist()
    slack, mode = 2 * sd / 12**0.5, int(np.bincount(tries).argmax())
    counts = {"least": (1, int(tries.min())), "most": (5, int(tries.max())), "mode of": (2, mode)}
    return [
        Claim(
            "Table 1: mean moves to the band",
            "2.58",
            mean.value,
            (mean.low, mean.high),
            abs(mean.value - 2.58) < slack,
            spelling=".2f",
        ),
        Claim("Table 1: their sd", "1.43", sd, (low, high), abs(sd - 1.43) < slack, spelling=".2f"),
        *(
            Claim(
                f"Table 1: {name} moves",
                str(paper),
                ours,
                agrees=ours == paper,
                note="" if ours == paper else "the paper's run is too short to settle this.",
            )
            for name, (paper, ours) in counts.items()
        ),
    ]


def _failure_claim(plan: MeasuredPlan, run: Run) -> Claim:
    share = share_interval(run.failures, run.failures + run.tries.size)
    least = 1 - plan.for_chance(plan.tries).chances[-1][~plan.model.in_band].mean()
    note = (
        "the paper shows one short run without a failure. Averaged over all starts outside the "
        f"band, even the best policy fails {least:.0%} of the time under this model."
    )
    what = "Fig. 5: spells that miss the deadline"
    return Claim(what, "none", share.value, (share.low, share.high), share.low == 0, note, ".1%")


def _draw_effect(model: ErrorModel, effect: Floats, figure: "Figure") -> None:
    axes = figure.subplots()
    axes.bar(model.errors, effect)
    axes.set(xlabel="next error (f)", ylabel="chance", xticks=model.errors[::2])


def _draw_policies(model: ErrorModel, last: Floats, low_price: Floats, figure: "Figure") -> None:
    left, right = figure.subplots(1, 2)
    errors = ("error (f)", model.errors)
    draw_moves(left, ("price (u)", model.settings), errors, last)
    draw_moves(right, ("count of tries (q)", np.arange(1.0, 6)), errors, low_price.T)


def _draw_run(run: Run, figure: "Figure") -> None:
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    above.axhspan(-1, 1, color="C2", alpha=0.2, linewidth=0)
    for jump in range(0, _STEPS_DRAWN, JUMP_EVERY):
        above.axvline(jump, color="0.7", linestyle=":", linewidth=0.8)
    above.plot(run.errors[:_STEPS_DRAWN], ".-")
    above.set(ylabel="error (f)")
    below.plot(run.settings[:_STEPS_DRAWN], color="C1", drawstyle="steps-post")
    below.set(xlabel="step", ylabel="price (u)")
