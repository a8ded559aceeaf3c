"""A saved report, opened from disk."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from dialin.reports.blocks import Answer, Report, Table
from dialin.reports.charts import Axis, Chart, Heat, Line, Points

MARKUP = ["<b>b</b> &amp; %{x}", "</script><img src=x onerror=window.ran=1>", "<a href=//x>a</a>"]
NAMES = [*MARKUP, "東京 서울 दिल्ली", *(f"{'a long name, alike at first ' * 2}{n}" for n in (1, 2))]
RATES = [140_000, 150_000, 160_000]
# Each label's place, the width that it needs along the axis, and its height.
TICKS = """labels => labels.map(label => {
    const {e, b} = label.getCTM(), {width, height} = label.getBBox();
    return [e, b ? height / Math.abs(b) : width, height];
})"""


def squeezed(texts):
    return ["".join(text.split()) for text in texts]


@pytest.mark.parametrize("phone", [False, True])
def test_a_page_is_legible_and_its_names_stay_text(open_page, tmp_path, phone):
    series = [Line(RATES, [row] * 3, name, row) for row, name in enumerate(NAMES[1:])]
    series.append(Points([150_000], [2.5], NAMES[0], notes=[MARKUP[2]]))
    heat = Heat(range(3), range(6), [[0, 0.5, 1]] * 6, MARKUP[0])
    blocks = [
        Answer(MARKUP[1]),
        Table(list("abcdef"), [[MARKUP[1], *["1,234,567.891"] * 5]]),
        Chart(MARKUP[1], Axis(MARKUP[2]), Axis("y"), series),
        Chart("", Axis(whole=True), Axis(names=NAMES), [heat]),
        Chart("", Axis(log=True), Axis(), [Line([20_000, 300_000], [1, 2])]),
        Chart("", Axis(log=True), Axis(), [Line([1e5, 4.5e5], [1, 2])]),
    ]
    Report(MARKUP[1], blocks).save(tmp_path / "page.html")
    page = open_page((tmp_path / "page.html").as_uri(), phone=phone)
    lines, grid, *logarithmic = page.locator("figure").all()
    page.wait_for_function(
        "() => [...document.querySelectorAll('.plot')].at(-1).layout?.xaxis.tickmode"
    )
    expect(grid.locator(".xtick")).to_have_text(["0", "1", "2"])
    assert squeezed(grid.locator(".ytick").all_text_contents()) == squeezed(NAMES[::-1])
    assert sorted(lines.locator(".legend label").all_text_contents()) == sorted(NAMES)
    expect(lines.locator(".xtitle")).to_have_text(MARKUP[2])

    for chart in (lines, *logarithmic):
        ticks = sorted(chart.locator(".xtick text:visible").evaluate_all(TICKS))
        assert len(ticks) >= 2
        assert min(height for *_, height in ticks) >= 12
        assert all(b[0] - a[0] > 6 + (a[1] + b[1]) / 2 for a, b in pairwise(ticks))
    assert page.locator(".table").evaluate("table => table.scrollWidth <= table.clientWidth")

    lines.locator(".point").hover(force=True)
    expect(lines.locator(".hovertext")).to_have_text(f"{NAMES[0]}150,000: 2.5{MARKUP[2]}")
    assert page.locator("main a, main img, main b").count() == 0
    lines.get_by_label(NAMES[0]).uncheck()
    expect(lines.locator(".point")).to_have_count(0)
