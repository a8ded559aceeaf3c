"""Witten (1972): comparing a reward with its own mean picks the worse action."""

from dialin.automata import RewardInaction, RunningMean, witten_example
from dialin.experiments import simulate
from dialin.reports.blocks import Text
from dialin.reports.charts import Axis, Chart
from dialin.reports.experiments import curve_marks
from dialin.reports.reproduce.section import Claim, Section

RANDOMISED, COMPARED = "Randomised feedback", "Running-mean comparison"


def section(seed: int) -> Section:
    example, scheme = witten_example(), RewardInaction(rate=0.005)
    learners = {RANDOMISED: scheme, COMPARED: RunningMean(scheme=scheme)}
    result = simulate(learners, example, steps=20_000, replications=500, seed=seed)
    right, wrong = (result.estimate("late_best", name) for name in learners)
    means = example.means[0]
    above = (example.chances[0] * (example.payouts[0] >= means[:, None])).sum(axis=1)
    what = "{}: late choices of action 1".format
    claims = [
        *_exact("Mean payout", (0.6, 0.5), means.tolist()),
        *_exact("Chance to reach its own mean", (0.25, 0.75), above.tolist()),
        Claim(what(RANDOMISED), "all", right, printed=1, unit="%", agrees=right.value > 0.98),
        Claim(what(COMPARED), "none", wrong, printed=0, unit="%", agrees=wrong.value < 0.02),
    ]
    remark = Text(
        "We differ on one point. The note allows any monotone map of rewards into [0, 1], but only "
        "an affine one keeps the order of the means. dialin never squashes or clips a reward."
    )
    chart = Chart(
        "Witten's example under L_R-I, with 95% bands",
        Axis("step"),
        Axis("choices of the better action", unit="%"),
        curve_marks({name: result.curve("best", name) for name in learners}),
    )
    return Section("Witten (1972): many-valued feedback", claims, [remark, chart], result.summary())


def _exact(what: str, printed: tuple[float, float], ours: list[float]) -> list[Claim]:
    return [
        Claim(f"{what}, action {action}", f"{paper:g}", value, agrees=abs(value - paper) < 1e-9)
        for action, (paper, value) in enumerate(zip(printed, ours, strict=True), 1)
    ]
