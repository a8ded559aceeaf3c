"""Figs. 2 to 5 and Table 1 of Nasir and Baig (2020)."""

import numpy as np

from dialin.experiments.intervals import Estimate, mean_interval, share_interval
from dialin.ground.arrays import Floats, Ints
from dialin.ground.spelling import chance
from dialin.planning import ErrorModel, MeasuredPlan, price_example, run_with_jumps
from dialin.planning.solving.jumps import Run
from dialin.planning.solving.objectives import Goal
from dialin.reports.blocks import Block, Text
from dialin.reports.charts import Axis, Bars, Chart, Heat, Line, Panel, Rule, Span
from dialin.reports.reproduce.section import Claim, Section

JUMP_EVERY = 7
_STEPS, _STEPS_DRAWN = 3000 * JUMP_EVERY, 15 * JUMP_EVERY
_ERROR = Axis("error (f)", whole=True)


def section(seed: int) -> Section:
    model = price_example()
    plan = MeasuredPlan(model, Goal(tries=5, objective="discounted"))
    run = run_with_jumps(plan, steps=_STEPS, every=JUMP_EVERY, seed=seed)
    effect = model.effects[0, 0, model.sizes[0].tolist().index(4), model.locate_error(-5)]
    peak = float(model.errors[effect.argmax()])
    moves = plan.moves[:, 0]
    last_moves, low_price_moves = moves[1], moves[:0:-1, :, model.locate(1.5, None)[1]]
    claims = [
        Claim("Fig. 2: likeliest error after a rise of 4 from -5", "0", peak, agrees=peak == 0),
        *_policy_claims(model, last_moves, low_price_moves),
        *_table_claims(run.tries),
        _failure_claim(plan, run),
    ]
    blocks: list[Block] = [
        Text("The paper gives no discount or move cost; these use 0.95, and 0.01 a unit of price."),
        Text("Table 1 sums up one short run; ours has thousands of spells."),
        Chart(
            "Fig. 2: the error after a rise of 4 from -5",
            Axis("next error (f)", whole=True),
            Axis("chance", unit="%"),
            [Bars(model.errors, effect)],
        ),
        Chart(
            "Fig. 3: the policy for the last move, q = 5",
            Axis("price (u)"),
            _ERROR,
            [Heat(model.settings, model.errors, last_moves, "move", "signed")],
        ),
        Chart(
            "Fig. 4: the policy at a price of 1.5",
            Axis("count of tries (q)", whole=True),
            _ERROR,
            [Heat(range(1, 6), model.errors, low_price_moves.T, "move", "signed")],
        ),
        _run_chart(run),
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
        Claim("Fig. 3: moves that oppose the error", "all", opposed, agrees=opposed == 1, unit="%"),
        Claim(
            "Fig. 4: mean size of move, last over first",
            "above 1",
            last / first,
            agrees=last > first,
        ),
    ]


def _table_claims(tries: Ints) -> list[Claim]:
    """The paper's run is short, so its figures agree if a run of a dozen spells could give them."""
    mean, variance = mean_interval(tries + 0.0), mean_interval((tries - tries.mean()) ** 2)
    sd = Estimate(*np.sqrt(variance).tolist())
    slack = 2 * sd.value / 12**0.5
    estimates = {"mean moves to the band": (2.58, mean), "their sd": (1.43, sd)}
    counts = {
        "least": (1, tries.min()),
        "most": (5, tries.max()),
        "mode of": (2, np.bincount(tries).argmax()),
    }
    claims = [
        Claim(
            f"Table 1: {name}",
            str(paper),
            ours,
            printed=paper,
            agrees=abs(ours.value - paper) < slack,
        )
        for name, (paper, ours) in estimates.items()
    ]
    return claims + [
        Claim(f"Table 1: {name} moves", str(paper), int(ours), printed=paper)
        for name, (paper, ours) in counts.items()
    ]


def _failure_claim(plan: MeasuredPlan, run: Run) -> Claim:
    share = share_interval(run.failures, run.failures + run.tries.size)
    least = 1 - plan.for_chance(plan.tries).chances[-1][~plan.model.in_band].mean()
    note = (
        "the paper shows one short run without a failure. Averaged over all starts outside the "
        f"band, even the best policy fails {chance(least)} of the time under this model."
    )
    what = "Fig. 5: spells that miss the deadline"
    return Claim(what, "none", share, printed=0, agrees=share.low == 0, note=note, unit="%")


def _run_chart(run: Run) -> Chart:
    steps = range(_STEPS_DRAWN)
    jumps = [Rule("x", step, "jump", dashed=True) for step in steps[::JUMP_EVERY]]
    errors = Line(steps, run.errors[:_STEPS_DRAWN], dots=True)
    prices = Line(steps, run.settings[:_STEPS_DRAWN], colour=1, steps=True)
    return Chart(
        "Fig. 5: the error jumps every seven steps",
        Axis("step", whole=True),
        _ERROR,
        [Span("y", -1, 1, "band"), *jumps, errors],
        Panel(Axis("price (u)"), [prices]),
    )
