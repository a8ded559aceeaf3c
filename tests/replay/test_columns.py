"""Which columns are taken as the options, rewards, counts and context."""

import numpy as np
import pytest

from dialin import InputError, replay
from dialin.experiments.logs import read_log
from dialin.recorded.full import read_recording
from dialin.recorded.rewards import Roles
from dialin.tables import read_table

LONG = {"step": [1, 1, 2, 2], "variant": ["a", "b"] * 2}
SHOWN, CLICKS, RATES = [900, 100, 800, 0], [18, 4, 8, 0], [0.02, 0.04, 0.01, None]
WIDE = {"step": [1, 2], "a": [18, 8], "n a": [900, 800], "b": [4, 0], "n b": [100, 0]}


def read(columns, options=None, **roles):
    return read_recording(read_table(columns), Roles(**roles), options)


def renamed(*names):
    return dict(zip(["step", *names], WIDE.values(), strict=True))


@pytest.mark.parametrize(
    ("columns", "roles"),
    [
        (LONG | {"impressions": SHOWN, "clicks": CLICKS}, {}),
        (LONG | {"Conversions": CLICKS, "Unique visitors": SHOWN, "cost": [1.5] * 4}, {}),
        (LONG | {"k": CLICKS, "n": SHOWN}, {}),
        (LONG | {"reward": CLICKS, "trials": SHOWN}, {}),
        (LONG | {"click_count": CLICKS, "view_count": SHOWN}, {}),
        (LONG | {"impressions": SHOWN, "clicks": CLICKS, "ctr": RATES}, {}),
        (LONG | {"mean": RATES, "count": SHOWN}, {}),
        (LONG | {"CTR": ["2%", "4%", "1%", ""], "impressions": SHOWN}, {}),
        (LONG | {"x": CLICKS, "y": SHOWN}, {"reward": "x", "count": "y", "totals": True}),
        (LONG | {"x": RATES, "y": SHOWN}, {"count": "y"}),
        (renamed("a_clicks", "a_impressions", "b_clicks", "b_impressions"), {}),
        (renamed("Clicks a", "Views a", "Clicks b", "Views b"), {}),
        (renamed("a_hits", "a_pings", "b_hits", "b_pings"), {"count": "pings"}),
    ],
)
def test_counts_are_found_or_named(columns, roles):
    recording = read(columns, **roles)
    assert recording.series.names == ["a", "b"]
    np.testing.assert_allclose(recording.series.values, [[0.02, 0.04], [0.01, np.nan]])
    assert recording.counts.tolist() == [[900, 100], [800, 0]]


def test_counts_that_tell_rows_apart_are_no_options():
    columns = {"step": LONG["step"], "impressions": [900, 100] * 2, "clicks": [18, 4, 8, 3]}
    assert read(columns).series.names == ["clicks"]


def test_options_may_share_a_count():
    recording = read({"step": [1, 2], "trials": [10, 20], "a": [1, 4], "b": [5, 2]})
    assert recording.series.values.tolist() == [[0.1, 0.5], [0.2, 0.1]]


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        (LONG | {"count": SHOWN}, ["a", "b"]),
        (renamed("n_visitors", "s_visitors", "e_visitors", "w_visitors"), None),
        (renamed("n", "s", "e", "w"), None),
        (renamed("sun", "night", "browser", "app"), None),
        ({"step": LONG["step"], "country": ["fr", "de"] * 2, "sales": CLICKS}, ["fr", "de"]),
    ],
)
def test_a_name_alone_makes_no_count_or_context(columns, names):
    recording = read(columns)
    assert recording.series.names == (names or list(columns)[1:])
    assert (recording.counts, recording.segments.fields) == (None, [])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"revenue": CLICKS, "visitors": SHOWN}, "sum over 'visitors', or a mean.*--totals"),
        ({"clicks": CLICKS, "reach": SHOWN}, "'reach' may count the trials.*--count"),
        ({"reward": CLICKS, "exposed": SHOWN}, "'exposed' may count the trials"),
        ({"successes": CLICKS, "total": SHOWN}, "'total' may count the trials"),
        ({"clicks": CLICKS, "users": SHOWN, "views": SHOWN}, "'users' and 'views'.*--count"),
        ({"clicks": CLICKS, "orders": CLICKS, "n": SHOWN}, "--reward: one of clicks, orders"),
        ({"clicks": SHOWN, "impressions": CLICKS}, "row 1.*more than 'impressions'"),
        ({"clicks": CLICKS, "n": [900, -1, 800, 0]}, "row 2.*not a count"),
        ({"total": [1, 2, 3, 4], "n": SHOWN}, "row 4.*comes from 0 'n'"),
    ],
)
def test_doubtful_counts_are_asked_about(columns, message):
    with pytest.raises(InputError, match=message):
        read(LONG | columns)


def test_unknown_counts_in_a_wide_table_are_asked_about():
    columns = renamed("a_clicks", "a_reach", "b_clicks", "b_reach")
    with pytest.raises(InputError, match=r"trials behind 'a_clicks' and 'b_clicks'.*--count"):
        read(columns)
    assert read(columns, count="reach").counts.tolist() == [[900, 100], [800, 0]]
    assert read(columns, ["a_clicks", "b_clicks"]).counts is None


def test_a_larger_column_that_rewards_do_not_follow_is_no_count():
    assert read(LONG | {"reward": [2, 9, 3, 8], "pressure": [1020, 990, 1001, 1010]}).counts is None


DEVICES = ["phone", "tv", "tv", "phone"]
SPLIT = {"step": [1] * 4, "page": ["a", "a", "b", "b"], "sales": [1, 2, 3, 4]}


@pytest.mark.parametrize(
    ("columns", "roles"),
    [
        (SPLIT | {"device": DEVICES}, {}),
        (SPLIT | {"kit": DEVICES}, {"context": ["kit"]}),
        (SPLIT | {"device": DEVICES}, {"option_column": "page"}),
        ({"step": [1, 1], "kit": DEVICES[:2], "a": [1, 2], "b": [4, 3]}, {"context": ["KIT"]}),
    ],
)
def test_each_segment_has_its_own_row(columns, roles):
    recording = read(columns, **roles)
    assert recording.series.values.tolist() == [[1, 4], [2, 3]]
    assert [each.tolist() for each in recording.segments.columns().values()] == [["phone", "tv"]]
    assert not len(recording.series.repeats)


def test_names_beside_several_readings_are_asked_about():
    with pytest.raises(InputError, match=r"--reward: one of a, b.*--context"):
        read({"step": [1, 1], "device": DEVICES[:2], "a": [1, 2], "b": [4, 3]})


def test_every_role_of_a_log_can_be_named():
    columns = {"when": [2, 1], "item_id": [7, 9], "paid": [1, 0], "p": [0.2, 0.8], "tier": [1, 2]}
    with pytest.raises(InputError, match=r"--option-column.*item_id"):
        read_log(columns, probability="p")
    roles = {"time": "when", "option_column": "item_id", "reward": "paid", "context": ["tier"]}
    log = read_log(columns, probability="p", **roles)
    assert [log.names[choice] for choice in log.choices] == ["9", "7"]
    assert (log.rewards.tolist(), log.probabilities.tolist()) == ([0, 1], [0.8, 0.2])
    assert log.segments.columns()["tier"].tolist() == ["2", "1"]


def beside_two_options(column):
    a, b = np.random.default_rng(0).integers(2, 50, (2, len(column)))
    return {"a": a, "b": b, "x": column}


@pytest.mark.parametrize(
    ("column", "minimize"),
    [
        (np.arange(40) ** 2, False),
        (np.arange(40)[::-1], False),
        ([2024] * 40, False),
        ([2023] * 20 + [2024] * 20, False),
        ([1] * 40, True),
    ],
)
def test_a_counter_under_any_heading_is_asked_about(column, minimize):
    table = beside_two_options(column)
    with pytest.raises(InputError, match=r"'x' never turn back.*--ignore.*--option"):
        replay(table, minimize=minimize)
    assert replay(table, ignore=["x"]).series.names == ["a", "b"]
    assert replay(table, options=["a", "x"]).series.names == ["a", "x"]


@pytest.mark.parametrize(
    "column", [[30] * 40, [0] * 40, [0] * 39 + [60], [60, 70, 80], np.linspace(0, 70, 40)]
)
def test_a_steady_or_short_column_is_an_option(column):
    assert replay(beside_two_options(column)).series.names == ["a", "b", "x"]


def test_the_time_is_parsed_once(monkeypatch):
    monkeypatch.delattr("dialin.tables.series.read_times")
    assert read_recording(read_table(WIDE), Roles(totals=True), None).series.time_columns == [
        "step"
    ]
