import pytest

from dialin.experiments.intervals import Estimate
from dialin.reports.reproduce import locks, reproduce_papers
from dialin.reports.reproduce.section import Claim


@pytest.mark.parametrize(
    ("found", "more", "verdict"),
    [
        (Estimate(2.5, 2.4, 2.6), {}, "agrees"),
        (Estimate(2.5, 2.45, 2.55), {}, "outside our interval"),
        (2, {}, "outside our interval"),
        (Estimate(9, 8, 10), {"agrees": False}, "differs"),
    ],
)
def test_a_printed_figure_outside_our_interval_is_marked(found, more, verdict):
    assert Claim("", "2.58", found, printed=2.58, **more).cells()[-1].endswith(verdict)


def test_both_lock_examples_lock():
    found = [claim.ours for claim in locks.section(0).claims]
    # Each of 21 offsets is in the band at one setting, and five tries can visit five of those.
    assert found == pytest.approx([1, 0, 1 / 21, 5 / 21, 1, 0.3])


def test_the_report_opens_with_what_does_not_agree(monkeypatch, salt):
    monkeypatch.setattr("dialin.reports.reproduce._PAPERS", ("nasir_baig",))
    report, data = reproduce_papers(salt)
    claims = data["papers"]["nasir_baig"]["claims"]
    marked = {claim["what"] for claim in claims if claim["verdict"] != "agrees"}
    answer, table = report.blocks[:2]
    assert f"{len(claims)} claims, {len(claims) - len(marked)} agree" in answer.text
    assert {row[0] for row in table.rows} == {f"Nasir and Baig (2020), {what}" for what in marked}
    assert "Fig. 5: spells that miss the deadline" in marked
