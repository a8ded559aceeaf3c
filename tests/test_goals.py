from datetime import timedelta

import numpy as np
import pytest

import dialin
from dialin.ground.clock import check_duration, check_period, usual_gap
from dialin.ground.goals import Band, Limit, parse_band, parse_limits
from dialin.ground.scales import Scale


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("p99<=200ms", Limit("p99", True, 200, "ms")),
        (" Time per request ≤ 0.2 s", Limit("Time per request", True, 0.2, "s")),
        ("errors < 1%", Limit("errors", True, 0.01, "%")),
        (">= 1.5k", Limit("", False, 1500)),
        (">-1e-3", Limit("", False, -0.001)),
        ("<= 5.", Limit("", True, 5)),
        ("size{kind=a}<=1,000kB", Limit("size{kind=a}", True, 1000, "kB")),
    ],
)
def test_a_limit_is_read_and_spelt_back(text, limit):
    assert parse_limits(text) == parse_limits([str(limit)]) == [limit]


def test_limits_on_one_metric_share_a_unit():
    limits = parse_limits(["t >= 20", "t <= 900ms", "t <= 1s", "share >= 0.1", "share <= 50%"])
    assert [limit.level for limit in limits] == [20, 900, 1000, 0.1, 0.5]
    assert [limit.unit for limit in limits] == ["ms"] * 3 + ["%"] * 2


@pytest.mark.parametrize(
    "limits",
    ["p99", "p99 =< 2", "1 < x < 2", "<= nan", "<= 2 parsecs", [], [3], ["a<1", "<2"], 7],
)
def test_what_is_no_limit_is_refused(limits):
    with pytest.raises(dialin.InputError, match="limit"):
        parse_limits(limits)


def test_a_tolerance_is_a_number_a_quantity_or_a_share():
    assert [parse_band(-50, spelt).tolerance for spelt in (2, "2", " 10 % ")] == [2, 2, 5]
    assert parse_band("0.5s", "20ms") == Band(0.5, 0.02, None, "s")
    assert parse_band("50%", "10%") == Band(0.5, 0.05, 0.1, "%")
    for spelt in ("ten", "nan", "-1%", "5%%", "5ms", None):
        with pytest.raises(dialin.InputError, match="tolerance"):
            parse_band(50, spelt)


def test_durations_are_spelt_as_quantities_are():
    spellings = (5400, "90m", "1.5 Hours", "5400000ms", timedelta(minutes=90))
    assert {check_duration("wait", spelt) for spelt in spellings} == {5400}
    assert [check_period("period", spelt) for spelt in ("7", "2w")] == [7, timedelta(14)]
    for spelt in ("30", "5kB", "-1h", None):
        with pytest.raises(dialin.InputError, match="wait must be a duration"):
            check_duration("wait", spelt)


def test_the_usual_gap_ignores_order_repeats_and_holes():
    assert usual_gap([20, 0, 5, 5, 10, 15, 90]) == 5
    assert usual_gap([3, 3]) == 1


@pytest.mark.parametrize("scale", [Scale(), Scale(True), Scale(True, 0.5)])
def test_a_scale_is_undone_on_numbers_and_arrays_alike(scale):
    values = np.array([0, 0.25, 1e9])
    assert scale.back(scale.forward(values)) == pytest.approx(values)
    assert [scale.forward(value) for value in values] == pytest.approx(scale.forward(values))
