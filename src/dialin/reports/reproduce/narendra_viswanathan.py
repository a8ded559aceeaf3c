"""Narendra and Viswanathan (1972): Figs. 2 and 3, the success counts, and the composites."""

from typing import NamedTuple

import numpy as np

from dialin import automata
from dialin.automata import Composite, RewardInaction, SModelRewardInaction, Tsetlin, TwoLevel
from dialin.automata.replications import Replications
from dialin.automata.seeds import replication_seeds
from dialin.experiments import simulate
from dialin.experiments.comparison import Curve
from dialin.experiments.convergence import Convergence, frozen_penalties, trace_convergence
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
PROBLEM_1_CYCLES = 10_000
FIG_2_STEPS = 1_000_000  # N_R-P nears the least penalty long after it has "succeeded".


class Case(NamedTuple):
    name: str
    system: TwoLevel
    traced: Convergence
    paper_runs: int  # all of which succeeded
    most_cycles: float = np.inf


def section(seed: int) -> Section:
    linear, nonlinear = _problem_1("L_R-I", seed), _problem_1("N_R-P", seed)
    longer = _problem_2(seed)
    cases = (linear, nonlinear, longer)
    claims = [claim for case in cases for claim in _successes(case)]
    claims += [*_speeds(linear, nonlinear), *_pruning(longer, _problem_2(seed, pruned=True))]
    claims += _composites(seed)
    least = [problem().least_penalty for problem in (automata.problem_1, automata.problem_2)]
    fig_2 = {case.name: _long_curve(case.system, seed) for case in (linear, nonlinear)}
    fig_3 = {longer.name: _curve(longer.traced.steps, longer.traced.penalties)}
    blocks: list[Block] = [
        Text(
            f"Each case is run {RUNS} times with the paper's step sizes, and {RUNS // 10} times at "
            "length for Fig. 2. A run succeeds when the true period and its multiples hold more "
            "than 0.98, and so does the right action of every automaton that the likeliest period "
            "uses."
        ),
        _chart("Fig. 2: Problem 1, with 95% bands", Axis("step", log=True), fig_2, least[0]),
        _chart("Fig. 3: Problem 2, with a 95% band", Axis("step"), fig_3, least[1]),
    ]
    curves = {name: curve._asdict().items() for name, curve in (fig_2 | fig_3).items()}
    data = {name: {key: row.tolist() for key, row in curve} for name, curve in curves.items()}
    return Section("Narendra and Viswanathan (1972): periodic environments", claims, blocks, data)


def _problem_1(scheme: str, seed: int) -> Case:
    lower = {
        "L_R-I": RewardInaction(rate=0.005),
        "N_R-P": automata.NonlinearRewardPenalty(reward_rate=0.3, penalty_rate=0.2, power=2),
    }[scheme]
    system = TwoLevel(max_period=4, upper=SModelRewardInaction(rate=0.02), lower=lower)
    steps = system.max_period * PROBLEM_1_CYCLES
    traced = trace_convergence(
        system, automata.problem_1(), runs=RUNS, steps=steps, every=50, seed=seed
    )
    return Case(f"Problem 1, {scheme}", system, traced, 50, PROBLEM_1_CYCLES)


def _problem_2(seed: int, *, pruned: bool = False) -> Case:
    upper, lower = SModelRewardInaction(rate=0.003), RewardInaction(rate=0.001)
    system = TwoLevel(max_period=20, upper=upper, lower=lower, pruned=pruned)
    traced = trace_convergence(
        system, automata.problem_2(), runs=RUNS, steps=600_000, every=2_500, seed=seed
    )
    return Case("Problem 2, L_R-I", system, traced, 10)


def _successes(case: Case) -> list[Claim]:
    cycles = case.traced.success_cycles
    share = share_interval(int((cycles < case.most_cycles).sum()), len(cycles))
    clean_sweep = share.value**case.paper_runs
    note = (
        f"{quantity(1 - share.value, '%')} of our runs had not succeeded by step "
        f"{case.traced.steps[-1]:,}. At that rate {case.paper_runs} runs all succeed "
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
    spans = {"cycles": cycles, "steps": case.traced.success_steps}
    return [succeed] + [
        Claim(f"{case.name}: median {unit} to success", NOT_GIVEN, median_interval(span))
        for unit, span in spans.items()
    ]


def _speeds(linear: Case, nonlinear: Case) -> list[Claim]:
    """Compare the two schemes run by run, since they share their random numbers."""
    early = int(np.searchsorted(linear.traced.steps, 1_000))
    lead = mean_interval(linear.traced.penalties[early] - nonlinear.traced.penalties[early])
    lag = _ratio(nonlinear.traced.success_steps, linear.traced.success_steps)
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
    cycles = _ratio(pruned.traced.success_cycles, full.traced.success_cycles)
    steps = _ratio(pruned.traced.success_steps, full.traced.success_steps)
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


def _long_curve(system: TwoLevel, seed: int) -> Curve:
    problem, penalties = automata.problem_1(), []
    runs = Replications(system, problem, replication_seeds(seed, RUNS // 10))
    steps = np.geomspace(10, FIG_2_STEPS, 80).round().astype(np.int64)
    for step in steps.tolist():
        runs.run_to(step)
        penalties.append(frozen_penalties(system, runs.state, problem))
    return _curve(steps, np.array(penalties))


def _curve(steps: Ints, penalties: Floats) -> Curve:
    mean = penalties.mean(axis=1)
    half = penalties.std(axis=1, ddof=1) * margin(1, penalties.shape[1])
    return Curve(steps, mean, mean - half, mean + half)


def _chart(caption: str, steps: Axis, curves: dict[str, Curve], least: float) -> Chart:
    floor = Rule("y", least, "least possible, M_min", dashed=True)
    return Chart(caption, steps, Axis("expected penalty, M_1"), [*curve_marks(curves), floor])
