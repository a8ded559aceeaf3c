"""Which columns are taken as the time, the names and the readings."""

from datetime import datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pytest

from dialin import InputError
from dialin.tables import read_series, write_table

A, B = [5, 3, 9, 4, 7, 1], [2, 8, 1, 6, 3, 2]
HOURS = [datetime(2024, 2, day, hour) for day in (13, 14) for hour in (0, 9, 13)]
MONTHS = [datetime(2024, month, 1) for month in range(1, 7)]


def read(folder, header, lines):
    path = folder / "table.csv"
    path.write_text("\n".join([header, *lines]), encoding="utf-8")
    return read_series(path)


def assert_holds(series, moments, names=("a", "b")):
    assert series.names == list(names)
    assert series.times.moments() == list(moments)
    assert series.values.T.tolist() == [A, B]


@pytest.mark.parametrize(
    ("header", "spelling", "moments"),
    [
        ("Date;Hour", "%Y-%m-%d;%H", HOURS),
        ("Date;Time", "%Y-%m-%d;%H%M", HOURS),
        ("Date;Time", "%Y-%m-%d;%I %p", HOURS),
        ("Date;Slot", "%Y-%m-%d;%H:00-%H:59", HOURS),
        ("Year;Month;Day;Hour", "%Y;%m;%d;%H", HOURS),
        ("yr;mnth;day;hr", "%Y;%m;%d;%H", HOURS),
        ("Date;Heure", "%d févr. %Y;%Hh%M", HOURS),
        ("Datum;Uhrzeit", "Di, %d.%m.%Y;%H:%M Uhr", HOURS),
        ("time", "%Y-%m-%d %H:%M CET", HOURS),
        ("", "%Y-%m-%d %H:%M", HOURS),
        ("store_id;when;week;Grand total", "17;%Y-%m-%d %H:%M;%W;99", HOURS),
        ("month", "%b %Y", MONTHS),
        ("month", "%b-%y", MONTHS),
        ("month", "%m/%Y", MONTHS),
        ("hour", "%H", range(6)),
        ("Day", "%a", range(6)),
    ],
)
def test_the_time_is_found_and_is_never_an_option(header, spelling, moments, tmp_path):
    times = MONTHS if moments is MONTHS else HOURS
    lines = (f"{time:{spelling}};{a};{b}" for time, a, b in zip(times, A, B, strict=True))
    assert_holds(read(tmp_path, f"{header};a;b", lines), moments)


@pytest.mark.parametrize("names", [("101", "102"), ("2.4GHz", "5GHz"), ("2 High St", "9 Low St")])
def test_a_long_table_is_split_by_the_column_that_tells_rows_apart(names, tmp_path):
    lines = [
        f"{time},Bonn,{time:%a},{name},{value}"
        for name, values in zip(names, (A, B), strict=True)
        for time, value in zip(HOURS, values, strict=True)
    ]
    assert_holds(read(tmp_path, "time,city,note,shop,sales", lines), HOURS, names)


@pytest.mark.parametrize(
    "names", [("2.4GHz", "wired"), ("time_a", "time_b"), ("a_total", "b_total")]
)
def test_options_may_have_misleading_names(names, tmp_path):
    lines = (f"{a},{b}" for a, b in zip(A, B, strict=True))
    assert_holds(read(tmp_path, ",".join(names), lines), range(6), names)


def test_an_empty_row_does_not_shift_the_steps_after_it(tmp_path):
    assert read(tmp_path, "a,b", ["5,2", "3,8", ",", "4,6"]).times.moments() == [0, 1, 3]


def test_a_row_of_dashes_for_units_is_not_a_step(tmp_path):
    assert read(tmp_path, "a,b", ["-,-", "5,2", "3,8"]).values.tolist() == [[5, 2], [3, 8]]


def test_numbers_name_columns_only_after_an_empty_corner(tmp_path):
    lines = [f"{step},{a},{b}" for step, (a, b) in enumerate(zip(A, B, strict=True))]
    assert_holds(read(tmp_path, ",0,1", lines), range(6), "01")
    with pytest.raises(InputError, match="name the columns in words"):
        read(tmp_path, "1GHz,2GHz,5GHz", lines)


def test_a_column_that_starts_late_is_kept(tmp_path):
    series = read(tmp_path, "a,b", ["1,NA"] * 1500 + ["2,7"])
    assert series.values[-1].tolist() == [2, 7]


@pytest.mark.parametrize("first", [2024011500, 1705276800])
def test_stamps_under_any_heading_are_the_time_and_large_readings_are_not(first):
    stamps = [first + step for step in (0, 1, 2, 4, 5, 7, 8, 9, 11, 14, 15, 19)]
    sizes = [10**9 + 1000 * size for size in A + B]
    series = read_series({"sizes": sizes, "when": stamps, "a": A + B})
    assert (series.names, series.times.moment(0)) == (["sizes", "a"], datetime(2024, 1, 15))


def test_the_names_of_a_long_table_are_not_mixed_into_one_series():
    table = {"time": HOURS * 2, "shop": ["a"] * 6 + ["b"] * 6, "sales": A + B, "cost": B + A}
    for columns in (["sales"], ["b"]):
        with pytest.raises(InputError, match="--value"):
            read_series(table, columns=columns)
    assert read_series(table, columns=["b"], value="sales").values.ravel().tolist() == B


def test_a_column_named_at_is_the_time():
    assert read_series({"asked": HOURS, "at": range(6), "a": A}).time_columns == ["at"]


def test_frames_keep_their_time_however_it_is_held():
    frame = pd.DataFrame({"a": A, "b": B})
    east = [time.replace(tzinfo=timezone(timedelta(hours=5.5))) for time in HOURS]
    stacked = frame.assign(when=HOURS).melt("when", var_name="shop", value_name="sales")
    clocks = {"day": [time.date() for time in HOURS], "clock": [time.time() for time in HOURS]}
    assert_holds(read_series(frame.set_axis(pd.period_range("2024", periods=6, freq="M"))), MONTHS)
    assert_holds(read_series(frame.set_axis(list(map(str, HOURS)))[::-1]), HOURS)
    assert_holds(read_series(frame.assign(t=HOURS).set_index("t", drop=False)), HOURS)
    assert_holds(read_series(stacked.set_index(["when", "shop"])), HOURS)
    assert_holds(read_series(pl.LazyFrame(clocks | {"a": A, "b": B})), HOURS)
    assert read_series(frame.set_axis(east)).times.moment(1).hour == 9


def test_a_workbook_is_not_written_as_csv(tmp_path):
    with pytest.raises(InputError, match="cannot write the workbook"):
        write_table(tmp_path / "a.xlsx", {"a": A})


@pytest.mark.parametrize(
    ("header", "lines"),
    [
        ("date,bus,bike", ["2024-02-13,32:15,28:40", "2024-02-14,35:02,27:55"]),
        ("step,bus,bike", ["1,3:15,2:40", "2,3:02,2:55"]),
        ("date,option,lap", ["2024-02-13,a,3:15", "2024-02-13,b,2:40", "2024-02-14,a,3:02"]),
    ],
)
def test_durations_are_not_blamed_on_the_date(tmp_path, header, lines):
    with pytest.raises(InputError, match=r"column '(bike|lap)' holds .* such as seconds"):
        read(tmp_path, header, lines)
