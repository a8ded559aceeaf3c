from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from dialin.reports.blocks import Answer, Report
from dialin.reports.charts import Axis, Band, Chart, Heat, Line, Points
from dialin.reports.figures import figure
from dialin.reports.page import render_page


def chart(*marks):
    return Chart("", Axis("x"), Axis("y"), marks)


def test_a_long_line_keeps_its_spikes_its_breaks_and_its_latest_steps(salt):
    y = np.random.default_rng(salt).normal(size=1_000_000)
    y[[1_234, 500_001, 700_000]] = 40, -40, np.nan
    (line,) = figure(chart(Line(np.arange(len(y)), y))).data
    drawn = dict(zip(line["x"], line["y"], strict=True))
    assert len(drawn) <= 10_000
    assert (drawn[1_234], drawn[500_001], drawn[700_000]) == (40, -40, None)
    assert [drawn[step] for step in range(999_000, len(y))] == pytest.approx(y[999_000:])


def test_a_cloud_of_points_keeps_its_strays(salt):
    x, y = np.random.default_rng(salt).normal(size=(2, 100_000))
    y[77] = 30
    (points,) = figure(chart(Points(x, y))).data
    assert 1_000 < len(points["y"]) <= 5_000
    assert max(points["y"]) == 30


def test_a_page_has_a_bounded_size_and_says_that_it_is_thinned():
    steps = np.arange(300_000)
    wave, grid = np.sin(steps), np.ones((1_000, 1_000))
    charts = [
        chart(Band(steps, wave - 1, wave + 1), Line(steps, wave)),
        chart(Heat(range(1_000), range(1_000), grid, "one")),
    ]
    page = render_page(Report("", charts))
    assert len(page) < 3_500_000
    assert page.count("Thinned") == 2


def test_a_page_with_no_chart_carries_no_script():
    assert "<script" not in render_page(Report("", [Answer("<script>")]))


def test_times_are_shown_in_the_zone_that_the_axis_names():
    times = [
        datetime(2024, 7, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo")),
        datetime(2024, 7, 1, 3, tzinfo=UTC),
    ]
    drawn = figure(chart(Line(times, [1, 2])))
    assert drawn.data[0]["x"] == ["2024-07-01T09:00", "2024-07-01T12:00"]
    assert drawn.layout["xaxis"]["title"]["text"] == "x (Asia/Tokyo)"


def test_a_band_is_not_drawn_across_a_gap():
    (band,) = figure(chart(Band(range(5), [0, 0, np.nan, 0, 0], [1] * 5))).data
    assert band["x"] == [0, 1, 1, 0, 0, 3, 4, 4, 3, 3]
    assert band["y"] == [1, 1, 0, 0, None] * 2
