from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialin.ground import spelling

NOON = datetime(2024, 7, 1, 12)


@pytest.mark.parametrize(
    ("spelt", "expected"),
    [
        (spelling.number(1234567.8), "1,234,568"),
        (spelling.number(0.000012346), "0.00001235"),
        (spelling.number(2.5e-9), "2.5e-09"),
        (spelling.number(-0.0), "0"),
        (spelling.number(-1e-9, within=1), "0"),
        (spelling.number(1500.2537, within=0.05), "1,500.254"),
        (spelling.number(1500.2537, within=50), "1,500"),
        (spelling.exact(0.1 + 0.2), "0.3"),
        (spelling.quantity(0.005, "%"), "0.5%"),
        (spelling.band(1500.25, 0.05, "ms"), "1,500.25 ± 0.05 ms"),
        (spelling.band(0.8, 0.025, "%"), "80% ± 2.5%"),
        (spelling.estimate(43.217, 1.68), "43.2 ± 1.7"),
        (spelling.interval(1500.211, 1500.289), "1,500.211 to 1,500.289"),
        (spelling.interval(0.0123, 4567.8), "0.012 to 4,568"),
        (spelling.chance(0.9999), "over 99%"),
        (spelling.count(1200, "try", "tries"), "1,200 tries"),
        (spelling.listing("a"), "a"),
        (spelling.listing("abcdefg", 3), "a, b and 5 more"),
        (spelling.moment(NOON.replace(tzinfo=ZoneInfo("Europe/Berlin"))), "2024-07-01 12:00 CEST"),
        (spelling.moment(NOON.replace(second=5, tzinfo=UTC)), "2024-07-01 12:00:05 UTC"),
        (spelling.zone(NOON.replace(tzinfo=timezone(timedelta(hours=5.5)))), "UTC+05:30"),
    ],
)
def test_spellings(spelt, expected):
    assert spelt == expected


@given(st.floats(-1e6, 1e6), st.floats(1e-4, 1e3))
def test_rounding_costs_at_most_a_twentieth_of_the_tolerance(value, tolerance):
    read = float(spelling.number(value, within=tolerance).replace(",", ""))
    assert abs(read - value) <= 0.0501 * tolerance
