import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dialin
from dialin.ground.files import replacing
from dialin.ground.knob import Knob
from dialin.randomness import make_streams, normal, uniform
from dialin.reports.blocks import Report, Table, Text
from dialin.reports.page import render_page
from dialin.reports.terminal import print_report


def test_every_public_name_loads():
    assert all(getattr(dialin, name).__name__.endswith(name) for name in dialin.__all__)


def test_help_cuts_no_summary_short(cli):
    assert "..." not in cli("--help").out.partition("Commands:")[2]


def test_the_generator_is_splitmix64():
    first_output_for_seed_0 = 0xE220A8397B1DCDAF
    assert uniform(np.zeros(1, np.uint64), 0) == (first_output_for_seed_0 >> 11) / 2**53


def test_normal_draws_are_normal():
    streams = make_streams(0, "test")
    assert stats.kstest([normal(streams, 0) for _ in range(20_000)], "norm").pvalue > 0.01


def test_streams_depend_on_purpose_but_not_on_their_number():
    assert make_streams(1, "a", 9)[:3].tolist() == make_streams(1, "a", 3).tolist()
    assert make_streams(1, "a") != make_streams(1, "b")


@given(st.floats(-50, 50), st.integers(1, 20), st.floats(1, 5))
def test_the_nearest_setting_matches_brute_force(wanted, previous, max_step):
    least, most = previous - max_step, previous + max_step
    allowed = [setting for setting in range(1, 21) if least <= setting <= most]
    found = Knob(1, 20, integer=True).nearest(wanted, least, most)
    assert found in allowed
    assert abs(found - wanted) == min(abs(setting - wanted) for setting in allowed)


@pytest.mark.parametrize(
    "arguments",
    [(1, 1), (0, math.inf), (math.nan, 1), ("0", 1), (0, 1, False, True), (0.5, 3, True)],
)
def test_an_impossible_knob_is_refused(arguments):
    with pytest.raises(dialin.InputError, match="must be"):
        Knob(*arguments)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def write_half():
        with replacing(tmp_path / "a") as scratch:
            scratch.write_text("half")
            raise OSError(28, "No space left on device")

    (tmp_path / "a").write_text("old")
    with pytest.raises(dialin.InputError, match="No space"):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_users_text_stays_text(capsys):
    name = "<script>[red]$\\frac$\x1b[2J"
    report = Report(name, [Text(name), Table([name], [[name]])])
    assert "<script>" not in render_page(report)
    print_report(report)
    assert capsys.readouterr().out.count("<script>[red]$\\frac$\\x1b[2J") == 4


def test_a_report_prints_and_saves(tmp_path):
    report = dialin.report(dialin.plan(dialin.planning.price_example(), tries=5))
    report.save(tmp_path / "plan.html")
    assert str(report).startswith(report.title)
    assert "<figure>" in (tmp_path / "plan.html").read_text()
    with pytest.raises(dialin.InputError, match="must be a Chooser or Seeker"):
        dialin.report(3)


def test_a_result_reports_as_its_seeker_does():
    seeker = dialin.Seeker(low=0, high=10, target=4, tolerance=0.1, seed=0)
    seeker.warm_start([(1, 1.0), (9, 9.0)])
    assert str(dialin.report(seeker.run(lambda setting: setting))) == str(dialin.report(seeker))
