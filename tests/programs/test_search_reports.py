import numpy as np
import pytest

import dialin
from dialin.reports.charts import Chart, Points
from dialin.reports.readings import Wording
from dialin.reports.seeking import seeker_report
from dialin.seeking import TOO_FAR


def points(report):
    chart = next(block for block in report.blocks if isinstance(block, Chart))
    return {mark.name: mark for mark in chart.marks if isinstance(mark, Points)}


def test_the_answer_names_the_setting_the_metric_and_the_unit(salt):
    seeker = dialin.Seeker(low=1, high=900, integer=True, limits="p99<=0.2s", exact=True, seed=salt)
    seeker.run(lambda rate: {"p99": rate / 1000} if rate < 400 else TOO_FAR)
    report = seeker_report(seeker, Wording("rate"))
    assert (
        report.blocks[0].text
        == "Use rate 200: it is the highest found that keeps p99 at or under 0.2 s."
    )
    drawn = [x for mark in points(report).values() for x in mark.x]
    assert sorted(drawn) == sorted(told.setting for told in seeker.history)


def test_numbers_carry_the_digits_that_the_tolerance_needs(salt):
    result = dialin.seek(
        lambda x: x, low=1500, high=1501, target=1500.25, tolerance=0.005, seed=salt
    )
    text = dialin.report(result).blocks[0].text
    assert "1,500.25 ± 0.005" in text
    assert float(text.split()[2].strip(":").replace(",", "")) == pytest.approx(
        result.setting, abs=1e-4
    )


@pytest.mark.parametrize(
    ("options", "tone", "words"),
    [
        ({"limits": "<= 0"}, "warn", "No setting was found"),
        ({"limits": "<= 50", "tries": 2}, "open", "So far"),
        ({"limits": "<= 500"}, "good", "No edge was found"),
    ],
)
def test_an_answer_claims_no_more_than_its_verdict(options, tone, words, salt):
    rng = np.random.default_rng(salt)
    result = dialin.seek(lambda x: x + rng.normal(), low=20, high=100, seed=salt, **options)
    answer = dialin.report(result).blocks[0]
    assert answer.tone == tone
    assert words in " ".join(answer.lines)


def test_a_landing_names_the_outliers_that_it_could_have_missed(salt):
    rng = np.random.default_rng(salt)
    result = dialin.seek(lambda x: x + rng.normal(), low=1, high=99, target=50, tolerance=5, seed=0)
    assert "of runs could have been missed" in " ".join(dialin.report(result).blocks[0].lines)


def test_a_study_numbers_its_points_by_ticket():
    seeker = dialin.Seeker(values=["small", "medium", "large"], limits=">= 50%", seed=0)
    seeker.warm_start([("small", (9, 10))])
    seeker.tell("large", (1, 10))
    measured = points(seeker_report(seeker, tickets=[0, 7]))["measured"]
    assert (measured.x, measured.y, measured.notes) == (
        [0, 2],
        [0.9, 0.1],
        ["warm start", "ticket 7"],
    )


@pytest.mark.parametrize("outcomes", [[], [TOO_FAR], ["skip"], [3.0], [True]])
@pytest.mark.parametrize("goal", [{"limits": "<= 0.5"}, {"target": "max"}, {"target": "change"}])
def test_a_search_that_has_hardly_begun_has_a_page(outcomes, goal):
    seeker = dialin.Seeker(low=1, high=9, integer=True, seed=0, **goal)
    for outcome in outcomes:
        seeker.tell(seeker.ask(), outcome)
    assert dialin.report(seeker).blocks[0].tone == "open"


def test_a_peak_under_limits_is_not_called_the_highest_of_all(salt):
    options = {"target": "max", "metric": "goodput", "limits": "p99<=5", "exact": True}
    result = dialin.seek(
        lambda x: {"goodput": x, "p99": x}, low=1, high=9, integer=True, seed=salt, **options
    )
    assert "of the highest that this allows" in dialin.report(result).blocks[0].text


def test_an_outcome_that_never_moves_is_pointed_out(salt):
    result = dialin.seek(lambda x: 2, low=1, high=99, limits="<= 5", exact=False, seed=salt)
    answer = dialin.report(result).blocks[0]
    assert answer.text.startswith("No edge was found")
    assert "Every outcome was the same" in answer.next
