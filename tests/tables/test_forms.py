"""Forms that a reader can take for something else: each is read rightly, or asked about."""

import bz2
import gzip
import lzma
import zipfile
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialin import InputError
from dialin.errors import LimitError
from dialin.tables import read_series, read_table, records, write_table
from dialin.tables.timeline import read_times

PARQUET = Path(__file__).parent / "parquet"
"""Written by pandas with PyArrow; see make.py there."""
CSV = b"step,a\n1,5\n2,7\n"
INDIA = timezone(timedelta(hours=5.5))


def moments(cells, **options):
    table = read_table({"time": cells, "a": range(len(cells))}, **options)
    return read_times(table, "time")[0].moments()


def clocks(times):
    return [(time.replace(tzinfo=None), time.utcoffset()) for time in times]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([2024011522, 2024011523], [(2024, 1, 15, 22), (2024, 1, 15, 23)]),
        (["2024011523", "2024011524"], [(2024, 1, 15, 23), (2024, 1, 16)]),
        ([202401152230], [(2024, 1, 15, 22, 30)]),
        ([20240115223005], [(2024, 1, 15, 22, 30, 5)]),
        (["20240115T223005"], [(2024, 1, 15, 22, 30, 5)]),
        ([20240131], [(2024, 1, 31)]),
        (["2024-01-15 13:00 PM"], [(2024, 1, 15, 13)]),
        ([1705356000], [(2024, 1, 15, 22)]),
        ([1705356000 * 10**9], [(2024, 1, 15, 22)]),
        ([45306.5], [(2024, 1, 15, 12)]),
        (["2024-01-15 9:00 PM", "2024-01-15 12:30 am"], [(2024, 1, 15, 21), (2024, 1, 15, 0, 30)]),
        (["2024-01-15 08:00", "2024-01-15 09:00 PM"], [(2024, 1, 15, 8), (2024, 1, 15, 21)]),
        (["31.01.24", "01.02.24"], [(2024, 1, 31), (2024, 2, 1)]),
        (["31/01/24", "01/02/24"], [(2024, 1, 31), (2024, 2, 1)]),
        (["99-12-31", "00-01-01"], [(1999, 12, 31), (2000, 1, 1)]),
        (["3. März 2024", "1 août 2024"], [(2024, 3, 3), (2024, 8, 1)]),
        (["Monday, January 1st, 2024, 9:05"], [(2024, 1, 1, 9, 5)]),
        (["lundi 1er juillet 2024", "Di, 2. Juli 2024"], [(2024, 7, 1), (2024, 7, 2)]),
        (["2024-01-15 09", "20240115 10:00"], [(2024, 1, 15, 9), (2024, 1, 15, 10)]),
        (["2024-01", "2024-02"], [(2024, 1, 1), (2024, 2, 1)]),
    ],
)
def test_times_with_one_meaning(cells, expected):
    assert moments(cells) == [datetime(*fields) for fields in expected]


@pytest.mark.parametrize("mark", "-/.")
def test_a_year_of_two_digits_in_front_is_asked_about(mark):
    cells = [f"24{mark}01{mark}15", f"24{mark}01{mark}16"]
    with pytest.raises(InputError, match=r"row 1.*day or the year first.*--time-format"):
        moments(cells)
    days = moments(cells, time_format=f"%y{mark}%m{mark}%d")
    assert days == [datetime(2024, 1, 15), datetime(2024, 1, 16)]
    assert moments(cells, day_first=True)[0] == datetime(2015, 1, 24)


def test_a_format_keeps_the_wall_clock_and_names_what_does_not_fit():
    logged = moments(["15/Jan/2024:22:00 +0530"], time_format="%d/%b/%Y:%H:%M %z")
    assert clocks(logged) == clocks([datetime(2024, 1, 15, 22, tzinfo=INDIA)])
    with pytest.raises(InputError, match=r"row 2.*'soon'.*%Y"):
        moments(["2024", "soon"], time_format="%Y")
    with pytest.raises(InputError, match="time format '%Q'"):
        moments(["2024"], time_format="%Q")


@pytest.mark.parametrize("cells", [["15-Jan", "16-Jan"], ["Jan-15", "Jan-16"], ["1/15", "1/16"]])
def test_days_with_no_year_are_asked_about(cells):
    with pytest.raises(InputError, match=r"row 1.*--time-format"):
        moments(cells)


def test_an_hour_is_added_to_a_midnight_with_an_offset():
    days = [datetime(2024, 1, day, tzinfo=INDIA) for day in (2, 2, 3, 3)]
    series = read_series({"date": days, "hour": [8, 16] * 2, "a": range(4)})
    assert clocks([series.times.moment(1)]) == clocks([datetime(2024, 1, 2, 16, tzinfo=INDIA)])


def test_columns_in_different_units_are_not_compared():
    table = {"a": ["900 ms", "950 ms"], "b": ["1.2 s", "1.1 s"]}
    with pytest.raises(InputError, match="'a' is in ms and 'b' is in s"):
        read_series(table)
    assert read_series(table, columns=["b"]).values.ravel().tolist() == [1.2, 1.1]


@pytest.mark.parametrize("header", ["t a b", "Two runs\nt a b", "a b"])
def test_the_header_that_numpy_writes_as_a_comment(header, tmp_path):
    """In the last, "#" names a column of row numbers."""
    np.savetxt(tmp_path / "a.txt", [[1, 5, 2], [2, 3, 8], [3, 4, 1]], header=header)
    series = read_series(tmp_path / "a.txt")
    assert (series.names, series.values.T.tolist()) == (["a", "b"], [[5, 3, 4], [2, 8, 1]])


def test_what_only_resembles_iso():
    """`datetime.fromisoformat` takes these for 09:00:00.3 and 05:30."""
    with pytest.raises(InputError, match="--time-format"):
        moments(["2024-01-15 09.30"])
    assert clocks(moments(["2024-01-15+05:30"])) == clocks([datetime(2024, 1, 15, tzinfo=INDIA)])


@pytest.mark.parametrize("zone", ["Australia/Lord_Howe", "America/St_Johns", "Europe/London"])
def test_a_zone_is_followed_through_the_minutes_when_its_clocks_change(zone):
    times = pd.date_range("2010-01-01", "2011-01-01", freq="7min", tz=zone)
    read = read_times(read_table(pd.DataFrame({"time": times, "a": 1})))[0]
    np.testing.assert_array_equal(read.column(), times.tz_localize(None).to_numpy())


def test_an_infinite_time_is_named():
    with pytest.raises(InputError, match=r"row 1.*'inf' is not a date"):
        moments([np.inf])


def test_one_impossible_hour_does_not_make_epoch_seconds_of_the_rest():
    with pytest.raises(InputError, match=r"row 4.*2024011577"):
        moments([2024011501, 2024011502, 2024011503, 2024011577])


@given(
    st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%dT", "%Y/%m/%d ", "%d %b %Y ", "%B %d, %Y ", "%a %d-%b-%Y "]),
    st.sampled_from(["%H:%M:%S", "%I:%M:%S %p", "%H:%M:%S%z", "%H:%M:%S.000 %z"]),
    st.integers(-44, 56),
)
def test_what_strftime_writes_is_read_back(times, day, clock, quarters):
    zone = timezone(timedelta(minutes=15 * quarters)) if "%z" in clock else None
    times = [time.replace(microsecond=0, tzinfo=zone) for time in times]
    assert clocks(moments([time.strftime(day + clock) for time in times])) == clocks(times)


@pytest.mark.parametrize("zone", [INDIA, UTC, ZoneInfo("America/New_York")])
def test_datetimes_keep_their_wall_clock_however_they_are_held(zone):
    times = [datetime(2024, month, 15, 9, tzinfo=zone) for month in (1, 7)]
    columns = {"time": times, "a": [1, 2]}
    for source in (columns, [{"time": time, "a": 1} for time in times], pd.DataFrame(columns)):
        assert clocks(read_series(source).times.moments()) == clocks(times)


@pytest.mark.parametrize(
    ("cell", "value"),
    {
        "1,234.5": 1234.5,
        "1.234,5": 1234.5,
        "1 234": 1234,
        "1'234": 1234,
        "12,34,567": 1234567,
        "(12)": -12,
        "12-": -12,
        "-$12": -12,
        "5%": 0.05,
        "12 ms": 12,
        "0,125": 0.125,
        "1e3": 1000,
        "yes": 1,
        "FALSE": 0,
    }.items(),
)
def test_numbers_as_they_are_spelt(cell, value):
    column = read_table({"a": [cell, "NA", "n/a", "NaN", "null", "-", "", None]}).numbers("a")
    np.testing.assert_array_equal(column, [value] + [np.nan] * 7)


def test_a_list_in_another_column_does_not_make_thousands():
    assert read_table({"price": ["1.459"], "pumps": ["1,2"]}).numbers("price") == [1.459]


def test_a_comma_between_tabs_is_asked_about(tmp_path):
    (tmp_path / "a.tsv").write_text("t\ta\n1\t1,459\n2\t1,512\n")
    with pytest.raises(InputError, match="--decimal"):
        read_series(tmp_path / "a.tsv")


@pytest.mark.parametrize(
    "days",
    [
        range(1, 16),
        [f"{date(2024, 1, day):%A}" for day in range(3, 18)],
        [f"2024-01-{day}" for day in range(10, 25)],
    ],
)
def test_days_and_hours_are_the_time(days):
    """A shop is open from 8 to 19, so counting rows would give a cycle of 12."""
    columns = {"day": np.repeat(days, 12), "hr": np.tile(range(8, 20), 15)}
    series = read_series(columns | {"a": np.arange(180) % 5, "b": np.arange(180) % 11})
    assert (series.names, series.time_columns) == (["a", "b"], ["day", "hr"])
    elapsed = [24 * day + hour for day in range(15) for hour in range(12)]
    assert (
        (series.times.values - series.times.values[0]) / series.times.spacing()
    ).tolist() == elapsed


def test_days_that_fall_back_are_asked_about():
    columns = {"day": np.tile(np.repeat(range(1, 8), 3), 2), "hr": [9, 10, 11] * 14}
    columns |= {"shop": np.repeat(["a", "b"], 21), "sales": range(42)}
    with pytest.raises(InputError, match=r"row 22.*back in time.*--time day,hr"):
        read_series(columns)
    assert read_series(columns, time="day,hr").values.T.ravel().tolist() == list(range(42))


def test_a_time_in_several_columns_can_be_named():
    columns = {"y": [2024] * 2, "m": [2, 2], "d": [3, 3], "h": [4, 5], "a": [1, 2]}
    assert read_series(columns, time="y,m,d,h").times.moment(1) == datetime(2024, 2, 3, 5)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text(suffix, module, tmp_path, monkeypatch):
    path = tmp_path / f"a.csv.{suffix}"
    path.write_bytes(module.compress(CSV))
    assert read_table(path).numbers("a").tolist() == [5, 7]
    path.write_bytes(module.compress(CSV)[:-9])
    with pytest.raises(InputError, match="cannot unpack"):
        read_table(path)
    monkeypatch.setattr(records, "MAX_MEGABYTES", 1)
    path.write_bytes(module.compress(CSV * 100_000))
    with pytest.raises(LimitError, match="unpacks to more"):
        read_table(path)


def test_a_zip_holds_one_table(tmp_path):
    path = tmp_path / "a.csv.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/a.csv", CSV)
        archive.writestr("__MACOSX/data/._a.csv", b"\0")
    assert read_table(path).numbers("a").tolist() == [5, 7]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", CSV)
    with pytest.raises(InputError, match=r"one file.*b\.csv"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", gzip.compress(CSV), "is not text"),
        ("a.parquet", CSV, "cannot be read as Parquet"),
        ("a.xlsx", CSV, "is not a workbook"),
        ("a.csv", b'step,a,note\n1,2,"open\n2,3,x\n3,4,y\n', "row 2: a quote is left open"),
    ],
    ids=["packed", "parquet", "workbook", "quote"],
)
def test_a_damaged_file_is_named_and_not_shown(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as refusal:
        read_table(tmp_path / name)
    assert str(refusal.value).isprintable()


def test_the_index_that_pandas_hides_in_parquet_is_no_option():
    assert read_table(PARQUET / "filtered.parquet").names == ["a", "b"]


def test_a_named_index_is_no_option_but_may_be_the_time():
    frame = pd.DataFrame({"a": [5, 3, 9], "b": [2, 8, 1]}, pd.Index([3, 400, 10], name="rowno"))
    levels = frame.set_axis(pd.MultiIndex.from_arrays([[7, 2, 5], [3, 400, 10]]))
    for source in (frame, levels, PARQUET / "named.parquet"):
        assert read_series(source).names == ["a", "b"]
    assert read_series(frame.rename_axis("step")).times.moments() == [3, 10, 400]


def test_a_short_year_does_not_make_an_hour_of_the_month():
    columns = {"year": [24] * 4, "month": [2] * 4, "day": [3, 3, 4, 4], "hr": [4, 5] * 2}
    assert read_series(columns | {"a": range(4)}).times.moments() == [76, 77, 100, 101]
    with pytest.raises(InputError, match="four digits"):
        read_series(columns | {"a": range(4)}, time="year,month,day")


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("offset", datetime(2024, 1, 15, 9, tzinfo=INDIA)),
        ("months", datetime(2024, 1, 1)),
        ("quarters", datetime(2024, 1, 1)),
        ("weeks", datetime(2024, 1, 11)),
        ("hours", datetime(2024, 1, 15, 9)),
    ],
)
def test_the_time_index_of_pandas_in_parquet(name, first):
    series = read_series(PARQUET / f"{name}.parquet")
    assert series.names == ["a", "b"]
    assert clocks([series.times.moment(0)]) == clocks([first])


def test_zones_durations_and_blanks_in_parquet_from_polars(tmp_path):
    times = [datetime(2024, 3, day, 9, tzinfo=ZoneInfo("Europe/Paris")) for day in (30, 31)]
    columns = {"time": times, "wait": [timedelta(seconds=1.5), None], "name": ["x", None]}
    frame = pl.DataFrame(columns | {"day": [date(2024, 1, 1), None], "tags": [[1], []]})
    frame.write_parquet(tmp_path / "a [1].parquet")
    for table in map(read_table, (frame, tmp_path / "a [1].parquet")):
        assert clocks(read_times(table, "time")[0].moments()) == clocks(times)
        np.testing.assert_array_equal(table.numbers("wait"), [1.5, np.nan])
        assert table.texts("name") == ["x", None]
        assert table.texts("time") == [time.isoformat() for time in times]


def test_a_frame_with_two_columns_of_one_name_is_refused():
    with pytest.raises(InputError, match="two columns named 'a'"):
        read_table(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_the_nullable_types_of_pandas():
    frame = pd.DataFrame({"a": [1, None], "b": [True, None], "c": ["x", None]}).convert_dtypes()
    table = read_table(frame.assign(d=frame["c"].astype("category")))
    np.testing.assert_array_equal([table.numbers("a"), table.numbers("b")], [[1, np.nan]] * 2)
    assert table.texts("c") == table.texts("d") == ["x", None]


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet"])
def test_pages_of_odd_names_and_changing_types_are_written_as_one_table(suffix, tmp_path):
    names = ['it\'s "a", b', "Row", "?"]
    cells = [([], [], []), ([1], [None], ["a\nb"]), ([2.5], ["x"], ["{c}"])]
    write_table(
        tmp_path / f"it's.{suffix}", (dict(zip(names, page, strict=True)) for page in cells)
    )
    table = read_table(tmp_path / f"it's.{suffix}")
    assert table.names == names
    assert table.numbers(names[0]).tolist() == [1, 2.5]
    assert [table.texts(name) for name in names[1:]] == [[None, "x"], ["a\nb", "{c}"]]


@pytest.mark.parametrize(
    ("name", "form", "gap"),
    [
        ("hour", "%y%m%d%H", "h"),
        ("time", "%y%m%d%H", "h"),
        ("time", "%y%m%d%H%M", "h"),
        ("time", "%y%m%d%H%M%S", "h"),
        ("date", "%y%m%d", "D"),
        ("date", "%d%m%y", "D"),
        ("date", "%m%d%Y", "D"),
        ("date", "%Y%m", "MS"),
    ],
)
@pytest.mark.parametrize("kind", [int, float])
def test_dates_packed_into_a_number_are_asked_about(name, form, gap, kind):
    times = pd.date_range("2024-01-15", periods=60, freq=gap)
    columns = {name: list(map(kind, times.strftime(form))), "a": range(60)}
    with pytest.raises(InputError, match=f"row 1.*--time-format .*{form}[ ,]"):
        read_series(columns)
    assert read_series(read_table(columns, time_format=form)).times.moments() == list(times)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("step", [240115, 240116, 240201]),
        ("time", range(240101, 240120)),
        ("time", [101001, 101002, 101050]),
        ("date", range(20100, 21000)),
        ("date", range(738900, 738990)),
        ("date", range(1705271200, 1705271250)),
        ("hour", range(2012011500, 2012011524)),
    ],
)
def test_numbers_that_resemble_packed_dates_by_chance(name, cells):
    assert read_series({name: cells, "a": range(len(cells))}).time_columns == [name]


@pytest.mark.parametrize("mark", " \t")
def test_what_r_writes_with_row_names(mark, tmp_path):
    text = '"date"|"a"|"b c"\n"1"|"2024-01-15"|5|2\n"4"|"2024-01-16"|NA|8\n"9"|"2024-01-17"|4|1\n'
    (tmp_path / "a.txt").write_text(text.replace("|", mark))
    series = read_series(tmp_path / "a.txt")
    assert (series.names, series.times.moment(0)) == (["a", "b c"], datetime(2024, 1, 15))
    np.testing.assert_array_equal(series.values, [[5, 2], [np.nan, 8], [4, 1]])


def test_a_time_that_r_leaves_unquoted_is_not_blamed_on_a_quote(tmp_path):
    (tmp_path / "a.txt").write_text('"t" "a"\n"1" 2024-01-15 09:00 5\n"2" 2024-01-15 10:00 3\n')
    with pytest.raises(InputError, match=r"do not split alike.*commas"):
        read_table(tmp_path / "a.txt")
