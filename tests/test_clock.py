import json
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dialin import InputError
from dialin.ground.clock import DAY, WEEK, Clock, describe_period

PARIS = ZoneInfo("Europe/Paris")


def test_nine_stays_nine_when_the_clocks_change():
    clock = Clock(timezone="Europe/Paris")
    winter, summer = datetime(2025, 3, 29, 8, tzinfo=UTC), datetime(2025, 3, 30, 7, tzinfo=UTC)
    assert clock.read(winter) % DAY == clock.read(summer) % DAY == 9 * 3600
    assert clock.moment(clock.read(summer)) == summer


def test_weeks_start_on_monday():
    assert Clock().read(date(2025, 6, 2)) % WEEK == 0


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series])
@pytest.mark.parametrize("zone", [None, PARIS])
def test_a_column_reads_as_its_moments_do(column, zone):
    moments = [datetime(2025, 3, day, 9, 30, tzinfo=zone) for day in (29, 30, 31)]
    times, dated = Clock().read_many(column(moments))
    assert dated
    assert times.tolist() == [Clock().read(moment) for moment in moments]


def test_steps_are_counted_when_left_out():
    clock = Clock()
    clock.asked(clock.read(None), None)
    clock.asked(clock.read(None), None)
    assert (clock.read_outcome(None), clock.read(None)) == (1, 2)


@pytest.mark.parametrize("at", ["5", float("nan"), 1e30, np.datetime64("NaT", "s"), pd.NaT, [1]])
def test_a_bad_time_is_refused(at):
    with pytest.raises(InputError, match="at must be"):
        Clock().read(at)


def test_steps_and_datetimes_do_not_mix():
    clock = Clock()
    clock.asked(3.0, 3)
    with pytest.raises(InputError, match="earlier times"):
        clock.read(datetime(2025, 1, 1))
    with pytest.raises(InputError, match="a datetime"):
        Clock(max_period=timedelta(days=1)).read(3)


@pytest.mark.parametrize(
    "bad", [{"max_period": 0}, {"periods": 7}, {"periods": ["day"]}, {"timezone": "Mars/Base"}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Clock(**bad)


def test_settings_survive_json():
    clock = Clock(timedelta(days=30), [timedelta(hours=12.42), 7], "Europe/Paris")
    again = Clock(**json.loads(json.dumps(clock.settings())))
    assert again.candidates(3600) == clock.candidates(3600)


def test_periods_are_spelt_in_the_users_units():
    periods = [7, 37.43, timedelta(days=7), timedelta(hours=12.42)]
    assert list(map(describe_period, periods)) == [
        "7 steps",
        "37.43 steps",
        "1 week",
        "12.42 hours",
    ]
