from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from dialin import InputError
from dialin.errors import LimitError
from dialin.tables import read_series, read_table, write_table

TIMES = [datetime(2024, 1, 12, 23), datetime(2024, 1, 13, 0), datetime(2024, 1, 13, 13)]
VALUES = [[1234.5, -2], [7, np.nan], [0.25, 4]]
CLEAN = "time,é,b\n2024-01-12 23:00,1234.5,-2\n2024-01-13 00:00,7,\n2024-01-13 13:00,0.25,4\n"


def spelt(*times):
    rows = zip(times, ["1234.5,-2", "7,", "0.25,4"], strict=True)
    return "time,é,b\n" + "".join(f"{time},{cells}\n" for time, cells in rows)


SAME = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Counts by site,,\nExported,2024-02-01\n\n" + CLEAN,
    "units": CLEAN.replace("b\n", "b\n,(kg),(kg)\n"),
    "no units": CLEAN.replace("b\n", "b\n,-,-\n"),
    "comment": CLEAN.replace("7,\n", "7,\n# restarted\n"),
    "quotes and spaces": CLEAN.replace("time,é,", '"time" , "é" ,'),
    "total": CLEAN + ",,\nTotal,1241.75,2\nSource: the counter\n",
    "header again": CLEAN.replace("7,\n", "7,\ntime,é,b\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index": "\n".join(f"{i - 1 if i else ''},{row}" for i, row in enumerate(CLEAN.splitlines())),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').replace("-2", "(2)"),
    "not available": CLEAN.replace("7,", "7,N/A"),
    "unsorted": "\n".join(CLEAN.splitlines()[i] for i in (0, 3, 1, 2)),
    "date and clock": CLEAN.replace("time", "date,hour").replace(" ", ","),
    "us": spelt("1/12/2024 11:00:00 PM", "1/13/2024 12:00:00 AM", "1/13/2024 1:00:00 PM"),
    "day first": spelt("12/01/24 23:00", "13/01/24", "13/01/24 13:00"),
    "month names": spelt("12 Jan 2024 23:00", '"January 13, 2024"', "13-JAN-24 13:00"),
    "epoch": spelt(*(int(time.replace(tzinfo=UTC).timestamp()) for time in TIMES)),
    "long": "time,site,count\n2024-01-12T23:00,é,1234.5\n2024-01-12T23:00,b,-2\n"
    "2024-01-13T00:00,É,7\n2024-01-13T13:00,B,4\n2024-01-13T13:00,é,0.25\n",
}


def save(folder, content):
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_is_the_clean_table(source):
    series = read_series(source)
    assert series.names == ["é", "b"]
    assert series.times.moments() == TIMES
    np.testing.assert_array_equal(series.values, VALUES)


@pytest.mark.parametrize("name", SAME)
def test_ordinary_spellings_give_the_clean_table(name, tmp_path):
    assert_is_the_clean_table(save(tmp_path, SAME[name]))


def test_frames_workbooks_and_parquet_give_the_clean_table(tmp_path):
    columns = {"time": TIMES, "é": [1234.5, 7, 0.25], "b": [-2, None, 4]}
    write_table(tmp_path / "a.parquet", columns)
    pl.DataFrame(columns).write_excel(tmp_path / "a.xlsx", position="B3")
    frames = [pl.DataFrame(columns), pd.DataFrame(columns), pd.DataFrame(columns).set_index("time")]
    for source in [columns, *frames, tmp_path / "a.parquet", tmp_path / "a.xlsx"]:
        assert_is_the_clean_table(source)


def test_a_workbook_keeps_every_digit(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["x", 1.234, 5e-12])
    assert read_table(tmp_path / "a.xlsx").numbers("x").tolist() == [1.234, 5e-12]


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_frame_keeps_its_clock_across_a_change(frame):
    times = [datetime(2024, 3, day, 9, tzinfo=ZoneInfo("Europe/Paris")) for day in (30, 31)]
    moments = read_series(frame({"time": times, "a": [1, 2]})).times.moments()
    assert moments == times
    assert [moment.hour for moment in moments] == [9, 9]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("time,a\n", "no rows"),
        ("1,2\n2,3\n3,4\n", "no header"),
        ("t,a,a\n1,2,3\n", "two columns named 'a'"),
        ("t,a\n1,about 2\n2,3\n3,4\n", "row 2, column 'a': 'about 2' is not a number"),
        ("t,a\n1,2\n2,inf\n3,4\n", "row 3, column 'a': 'inf' is not a finite"),
        ("t,a\n1,2 ms\n2,3 s\n3,4 ms\n", "row 3.*same unit"),
        ("t,a\n1,2\n2,1,500\n3,4\n4,4\n", "row 3: '500' is in a column with no name"),
        ("t,a\n" + "1,2\n" * 300 + "2,1,500\n", "row 302: more cells than columns"),
        ("t;a\n1;1.234\n2;5\n", "row 2.*--decimal"),
        ("date,a\n01/02/2024,1\n02/02/2024,2\n", "row 2.*--day-first"),
        ("date,a\n2024-02-28,1\n2024-02-30,2\n", "row 3.*is not a date"),
        ("date,a\n2024-02-28,1\n,2\n", "row 3.*an empty cell"),
        ("date,a\n2024-02-28T00:00Z,1\n2024-02-29T00:00,2\n", "row 3.*no UTC offset"),
    ],
)
def test_faults_and_doubts_are_named(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_series(save(tmp_path, content))


def test_options_settle_doubts(tmp_path):
    path = save(tmp_path, "date;a\n01/02/2024;1.234\n")
    for day_first, decimal, day, value in [(True, ",", (2, 1), 1234), (False, ".", (1, 2), 1.234)]:
        series = read_series(read_table(path, day_first=day_first, decimal=decimal))
        assert series.times.moment(0).date() == date(2024, *day)
        assert series.values[0, 0] == value


def test_blanks_doubled_times_and_gaps_are_reported():
    series = read_series({"step": [0, 1, 2, 2, 3, 4, 7], "a": [1, None, 3, 4, 5, 6, 7]})
    assert (series.blanks, series.repeats.tolist(), series.gaps.tolist()) == (1, [3], [6])
    assert len(series.notes()) == 3


def test_a_missing_file_and_too_many_columns_are_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(LimitError, match="2,000 columns"):
        read_table(save(tmp_path, ("a," * 3000 + "\n") * 2))


def test_formulas_are_written_as_text_and_read_back(tmp_path):
    names = ["=1+1", "-x", "@a", "'quoted", "plain"]
    write_table(tmp_path / "a.csv", {"option": names, "reward": [-1.5] * 5})
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == "'=1+1,-1.5"
    assert read_table(tmp_path / "a.csv").texts("option") == names


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(10**9 + 1)
    with pytest.raises(LimitError, match="1000 MB"):
        read_table(tmp_path / "huge.csv")
