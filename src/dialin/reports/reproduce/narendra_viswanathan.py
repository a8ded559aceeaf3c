"""Narendra and Viswanathan (1972): Figs. 2 and 3, the success counts, and the composites."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from dialin import automata
from dialin.automata import (
    Composite,
    Periodic,
    RewardInaction,
    SModelRewardInaction,
    Tsetlin,
    TwoLevel,
)
from dialin.experiments import simulate
from dialin.experiments.comparison import Curve
from dialin.experiments.convergence import Successes, time_successes, trace_penalties
from dialin.experiments.intervals import (
    Estimate,
    margin,
    mean_interval,
    median_interval,
    share_interval,
)
from dialin.ground.arrays import Floats, Ints
from dialin.ground.spelling import chance, quantity
from dialin.reports.blocks import Block, Text
from dialin.reports.charts import Axis, Chart, Rule
from dialin.reports.experiments import curve_marks
from dialin.reports.reproduce.section import NOT_GIVEN, Claim, Section

RUNS = 500
CURVE_RUNS = 50
PROBLEM_1_CYCLES = 10_000
PROBLEM_2_STEPS = 600_000
# N_R-P nears the least penalty long after it has "succeeded".
FIG_2_STEPS = np.geomspace(10, 1_000_000, 80).round().astype(np.int64)
FIG_3_STEPS = np.arange(0, PROBLEM_2_STEPS + 1, 2_500)


class Case(NamedTuple):
    name: str
    system: TwoLevel
    problem: Periodic
    successes: Successes
    steps: int
    paper_runs: int  # all of which succeeded
    most_cycles: float = np.inf


def section(seed: int) -> Section:
    with ThreadPoolExecutor() as pool:  # The compiled loop releases the GIL.
        longer, pruned = pool.map(partial(_problem_2, seed), (False, True))
        linear, nonlinear = pool.map(partial(_problem_1, seed), ("L_R-I", "N_R-P"))
        fig_2 = dict(pool.map(partial(_curve, seed, FIG_2_STEPS), (linear, nonlinear)))
    fig_3 = dict([_curve(seed, FIG_3_STEPS, longer)])
    claims = [claim for case in (linear, nonlinear, longer) for claim in _successes(case)]
    claims += [*_speeds(linear, nonlinear, seed), *_pruning(longer, pruned), *_composites(seed)]
    least = [case.problem.least_penalty for case in (linear, longer)]
    blocks: list[Block] = [
        Text(
            f"Each case is run {RUNS} times with the paper's step sizes, and {CURVE_RUNS} times "
            "at length for its figure. A run succeeds when the true period and its multiples hold "
            "more than 0.98, and so does the right action of every automaton that the likeliest "
            "period uses."
        ),
        _chart("Fig. 2: Problem 1, with 95% bands", Axis("step", log=True), fig_2, least[0]),
        _chart("Fig. 3: Problem 2, with a 95% band", Axis("step"), fig_3, least[1]),
    ]
    curves = {name: curve._asdict().items() for name, curve in (fig_2 | fig_3).items()}
    data = {name: {key: row.tolist() for key, row in curve} for name, curve in curves.items()}
    return Section("Narendra and Viswanathan (1972): periodic environments", claims, blocks, data)


def _problem_1(seed: int, scheme: str) -> Case:
    lower = {
        "L_R-I": RewardInaction(rate=0.005),
        "N_R-P": automata.NonlinearRewardPenalty(reward_rate=0.3, penalty_rate=0.2, power=2),
    }[scheme]
    system = TwoLevel(max_period=4, upper=SModelRewardInaction(rate=0.02), lower=lower)
    problem, steps = automata.problem_1(), system.max_period * PROBLEM_1_CYCLES
    found = time_successes(system, problem, runs=RUNS, steps=steps, every=50, seed=seed)
    return Case(f"Problem 1, {scheme}", system, problem, found, steps, 50, PROBLEM_1_CYCLES)


def _problem_2(seed: int, pruned: bool) -> Case:
    upper, lower = SModelRewardInaction(rate=0.003), RewardInaction(rate=0.001)
    system = TwoLevel(max_period=20, upper=upper, lower=lower, pruned=pruned)
    problem, steps = automata.problem_2(), PROBLEM_2_STEPS
    found = time_successes(system, problem, runs=RUNS, steps=steps, every=2_500, seed=seed)
    return Case("Problem 2, L_R-I", system, problem, found, steps, 10)


def _successes(case: Case) -> list[Claim]:
    cycles = case.successes.cycles
    share = share_interval(int((cycles < case.most_cycles).sum()), len(cycles))
    clean_sweep = share.value**case.paper_runs
    note = (
        f"{quantity(1 - share.value, '%')} of our runs had not succeeded by step "
        f"{case.steps:,}. At that rate {case.paper_runs} runs all succeed "
        f"{chance(clean_sweep)} of the time."
    )
    succeed = Claim(
        f"{case.name}: runs that succeed",
        f"{case.paper_runs} of {case.paper_runs}",
        share,
        printed=1,
        agrees=clean_sweep > 0.05,
        note=note if share.value < 1 else "",
        unit="%",
    )
    spans = case.successes._asdict()
    return [succeed] + [
        Claim(f"{case.name}: median {unit} to success", NOT_GIVEN, median_interval(span))
        for unit, span in spans.items()
    ]


def _speeds(linear: Case, nonlinear: Case, seed: int) -> list[Claim]:
    """Compare the two schemes run by run, since they share their random numbers."""
    early = partial(trace_penalties, runs=RUNS, steps=np.array([1_000]), seed=seed)
    slow, quick = (early(case.system, case.problem)[0] for case in (linear, nonlinear))
    lead = mean_interval(slow - quick)
    lag = _ratio(nonlinear.successes.steps, linear.successes.steps)
    note = (
        "the paper's figure is computer time, for runs that stop by another rule: when one period "
        "alone holds 0.98, or after 10,000 cycles."
    )
    return [
        Claim("N_R-P's lead in M_1 at step 1,000", "ahead", lead, agrees=lead.low > 0),
        Claim(
            "N_R-P's steps to success, over L_R-I's",
            "a little over 2",
            lag,
            agrees=lag.low < 2.5 and lag.high > 2,
            note=note,
        ),
    ]


def _pruning(full: Case, pruned: Case) -> list[Claim]:
    cycles = _ratio(pruned.successes.cycles, full.successes.cycles)
    steps = _ratio(pruned.successes.steps, full.successes.steps)
    what = "Problem 2: {} to success with pruning, over without".format
    note = "pruning saves few cycles or none, and the periods that it leaves are the long ones."
    return [
        Claim(what("cycles"), "may be under 1", cycles, agrees=cycles.low < 1),
        Claim(what("steps"), "may be under 1", steps, agrees=steps.low < 1, note=note),
    ]


def _ratio(above: Floats, below: Floats) -> Estimate:
    """Return the ratio of totals over the pairs of runs that succeeded, by the delta method."""
    both = np.isfinite(above + below)
    above, below = above[both], below[both]
    ratio = above.sum() / below.sum()
    return mean_interval(ratio + (above - ratio * below) / below.mean())


def _composites(seed: int) -> list[Claim]:
    upper, lower = RewardInaction(rate=0.02), RewardInaction(rate=0.005)
    learners = {
        "fixed": Composite(max_period=4, upper=Tsetlin(depth=8), lower=Tsetlin(depth=8)),
        "stochastic": Composite(max_period=4, upper=upper, lower=lower),
    }
    result = simulate(learners, automata.problem_1(), steps=40_000, replications=200, seed=seed)
    fixed, stochastic = (result.estimate("late_best", name) for name in learners)
    what = "Composite of {} automata, Problem 1: late best choices".format
    return [
        Claim(what("Tsetlin"), "optimal", fixed, unit="%", agrees=fixed.value > 0.98),
        Claim(what("L_R-I"), "fails", stochastic, unit="%", agrees=stochastic.high < 0.98),
    ]


def _curve(seed: int, steps: Ints, case: Case) -> tuple[str, Curve]:
    penalties = trace_penalties(case.system, case.problem, runs=CURVE_RUNS, steps=steps, seed=seed)
    mean = penalties.mean(axis=1)
    half = penalties.std(axis=1, ddof=1) * margin(1, penalties.shape[1])
    return case.name, Curve(steps, mean, mean - half, mean + half)


def _chart(caption: str, steps: Axis, curves: dict[str, Curve], least: float) -> Chart:
    floor = Rule("y", least, "least possible, M_min", dashed=True)
    return Chart(caption, steps, Axis("expected penalty, M_1"), [*curve_marks(curves), floor])
