import math
from pathlib import Path

import pytest

from dialin import Tracker, report


@pytest.fixture
def series(cli):
    loads = ("" if t == 50 else f"{50 + 20 * math.sin(t * math.pi / 5):.2f}" for t in range(200))
    rows = (f"{5 * step},{load},{step % 3}" for step, load in enumerate(loads))
    Path("load.csv").write_text("time,load,other\n" + "\n".join(rows))
    return "track", "load.csv", "--seed", 0


def test_beats_the_pi_loop_on_a_cycle(cli, series):
    options = "--column", "load", "--json", "--export", "steps.csv", "--report", "page.html"
    result = cli(*series, *options).json()
    assert result["misses"]["tracker"] < 0.2 < result["misses"]["pi_loop"]
    assert result["rows"] == len(Path("steps.csv").read_text().splitlines()) - 1 == 199
    assert Path("steps.csv").read_text().splitlines()[2].startswith("5")
    assert "Blank readings: 1" in Path("page.html").read_text()


def test_beats_the_autoscalers_rule_under_a_limit_with_a_delay(cli, series):
    plant = "--multiplicative", "--gain", -1, "--delay", 1, "--integer"
    result = cli(*series, "--column", "load", *plant, "--limit", "<= 2", "--json").json()
    assert result["tracker"]["delay"] == 1
    assert result["misses"]["tracker"] < 0.1
    assert result["mean_settings"]["tracker"] < result["mean_settings"]["usual_rule"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "load, other"),
        (("--column", "load", "--gain", 0), "gain must be"),
        (("--column", "load", "--multiplicative", "--target", -1), "target must be above 0"),
    ],
)
def test_explains_bad_options(cli, series, options, message):
    finished = cli(*series, *options)
    assert finished.status == 2
    assert message in finished.err


def test_reports_on_a_tracker_told_nothing():
    tracker = Tracker(low=0, high=1, target=5, tolerance=1)
    assert "Learning" in str(report(tracker))
