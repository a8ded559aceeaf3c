"""Reports on a comparison of learners, and on one automaton."""

from collections import Counter
from collections.abc import Mapping

from dialin.automata import Automaton
from dialin.experiments.comparison import Comparison, Curve
from dialin.experiments.intervals import Estimate
from dialin.ground.spelling import chance, count, estimate, listing
from dialin.reports.blocks import Answer, Block, Heading, Report, Table, Text
from dialin.reports.charts import Axis, Band, Chart, Line, Mark, Panel

MOST_CURVES = 7
MOST_CHARTS = 20
MOST_ROWS = 24


def comparison_report(comparison: Comparison) -> Report:
    rankings = {name: comparison.ranking(name) for name in comparison.environments}
    blocks: list[Block] = [_answer(comparison, rankings)]
    for index, (environment, ranking) in enumerate(rankings.items()):
        blocks.append(Heading(environment))
        if len(ranking) > 1 and len(rankings) > 1:
            blocks.append(Text(_verdict(ranking)))
        blocks.append(_results(comparison, environment, ranking))
        if index < MOST_CHARTS:
            blocks.append(_curves(comparison, environment, list(ranking)))
    terms = (
        "Regret is the expected reward lost to the best option, summed over the steps. Extra "
        "regret is paired with the leader's, and its intervals allow for the number of learners. "
        "Late best is the share of best choices in the last tenth of the steps."
    )
    return Report("Comparison of learners", [*blocks, Text(terms)])


def _answer(comparison: Comparison, rankings: dict[str, dict[str, Estimate]]) -> Answer:
    sure = (
        f"From {count(len(comparison.seeds), 'replication')} of {count(comparison.steps, 'step')}, "
        f"seed {comparison.seed}. Each ± is a 95% interval."
    )
    (environment, ranking), *others = rankings.items()
    if len(ranking) == 1:
        (learner,) = ranking
        rewards = (
            f"{_spell(comparison.estimate('reward', learner, name))} in {name}" for name in rankings
        )
        return Answer(f"Each step, {learner} earns {listing(rewards, 3)}.", sure)
    unsettled = [name for name, ranking in rankings.items() if _close_rivals(ranking)]
    advice = f"Run more replications to settle {listing(unsettled)}." if unsettled else ""
    if others:
        wins = Counter(next(iter(ranking)) for ranking in rankings.values()).most_common()
        rest = listing(f"{name} in {times}" for name, times in wins[1:])
        text = f"{wins[0][0]} has the least regret in {wins[0][1]} of {len(rankings)} environments"
        text += f"; {rest}." if rest else "."
    else:
        text = f"In {environment}, {_verdict(ranking)}"
    return Answer(text, sure, advice, "open" if unsettled else "good")


def _results(comparison: Comparison, environment: str, ranking: dict[str, Estimate]) -> Table:
    rows = [
        [
            learner,
            _spell(comparison.estimate("reward", learner, environment)),
            _spell(comparison.estimate("regret", learner, environment)),
            _spell(extra) if place else "",
            _spell(comparison.estimate("late_best", learner, environment), "%"),
        ]
        for place, (learner, extra) in enumerate(ranking.items())
    ]
    return Table(["Learner", "Reward a step", "Regret", "Extra regret", "Late best"], rows)


def _spell(found: Estimate, unit: str = "") -> str:
    half = max(found.high - found.value, found.value - found.low)
    return estimate(found.value, half if half > 1e-9 * abs(found.value) else 0, unit)


def _close_rivals(ranking: dict[str, Estimate]) -> list[str]:
    return [name for name, extra in list(ranking.items())[1:] if extra.low <= 0]


def _verdict(ranking: dict[str, Estimate]) -> str:
    leader, close = next(iter(ranking)), _close_rivals(ranking)
    if not close:
        return f"{leader} has the least regret."
    return f"{leader} leads, but these replications cannot tell it from {listing(close, 3)}."


def _curves(comparison: Comparison, environment: str, ranked: list[str]) -> Chart:
    # The experiment's own order keeps each learner's colour from chart to chart.
    shown = [name for name in comparison.learners if name in ranked[:MOST_CURVES]]
    caption = "Regret and convergence, with 95% bands"
    if len(shown) < len(ranked):
        caption += f", for the {len(shown)} learners with the least regret"
    regret, best = (
        curve_marks({name: comparison.curve(measure, name, environment) for name in shown})
        for measure in ("regret", "best")
    )
    below = Panel(Axis("best choices", unit="%"), best)
    return Chart(caption, Axis("step", whole=True), Axis("regret so far"), regret, below)


def curve_marks(curves: Mapping[str, Curve]) -> list[Mark]:
    marks: list[Mark] = []
    for colour, (name, curve) in enumerate(curves.items()):
        marks.append(Line(curve.steps, curve.mean, name, colour))
        marks.append(Band(curve.steps, curve.low, curve.high, name, colour))
    return marks


def automaton_report(automaton: Automaton) -> Report:
    summary = automaton.summary()
    facts = []
    if "period" in summary and summary["steps"]:
        weight = chance(summary["period_probability"])
        schedule = ", ".join(map(str, summary["schedule"][:MOST_ROWS]))
        more = ", ..." if summary["period"] > MOST_ROWS else ""
        facts += [["Leading period", f"{summary['period']} (chance of being drawn: {weight})"]]
        facts += [["Its schedule", schedule + more]]
    chances = zip(summary["options"], summary["probabilities"], strict=True)
    likeliest = sorted(chances, key=lambda pair: -pair[1])
    rows = [[str(option), chance(share)] for option, share in likeliest]
    leaders = [option for option, share in likeliest if share > 0.99 * likeliest[0][1]]
    text = (
        f"It has no favourite yet: options {listing(leaders)} each have a chance of {rows[0][1]}."
        if len(leaders) > 1
        else f"It is likeliest to play option {leaders[0]} next, with a chance of {rows[0][1]}."
    )
    answer = Answer(text, f"It has learnt from {count(summary['steps'], 'step')}.")
    blocks: list[Block] = [answer, Table(["Option", "Chance to be next"], rows[:MOST_ROWS])]
    blocks += [Table([], facts)] if facts else []
    return Report(f"Automaton: {automaton.kind}", blocks)
