"""The references come from a separate implementation: 20,000 runs of Problem 1, 4,000 of Problem 2.

That looked for success in Problem 1 after every cycle. Looking every 50 steps adds 10 cycles.
"""

import json
import os

import numpy as np
import pytest
from scipy.stats import fisher_exact

from dialin.automata import TwoLevel, problem_1
from dialin.automata.replications import Replications
from dialin.automata.seeds import replication_seeds
from dialin.reports.blocks import Report
from dialin.reports.page import render_page
from dialin.reports.reproduce import narendra_viswanathan, witten

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))

RUNS = 250


@pytest.fixture(scope="module")
def paper():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(narendra_viswanathan, "RUNS", RUNS)
        return narendra_viswanathan.section(seed=SALT)


def ours(section, what):
    (claim,) = (claim for claim in section.claims if claim.what == what)
    return claim


def assert_near(claim, reference, error):
    """`error` is the standard error of a median of `RUNS`, so an interval is about four wide."""
    low, high = claim.interval
    assert claim.ours == pytest.approx(reference, abs=3.7 * error)
    assert 1.5 * error < high - low < 8 * error


@pytest.mark.parametrize(
    ("case", "successes_and_failures", "cycles", "error"),
    [
        ("Problem 1, L_R-I", (20_000, 0), 1_406 + 10, 15),
        ("Problem 1, N_R-P", (20_000, 0), 4_149 + 10, 23),
        ("Problem 2, L_R-I", (3_935, 65), 24_580, 380),
    ],
)
def test_success_rates_and_median_cycles(paper, case, successes_and_failures, cycles, error):
    successes = round(RUNS * ours(paper, f"{case}: runs that succeed").ours)
    # The reference is a sample too.
    assert fisher_exact([successes_and_failures, (successes, RUNS - successes)]).pvalue > 0.001
    assert_near(ours(paper, f"{case}: median cycles to success"), cycles, error)


def test_problem_2_takes_247_500_steps(paper):
    assert_near(ours(paper, "Problem 2, L_R-I: median steps to success"), 247_500, 4_700)


def test_the_figures_fall_from_uniform_play_to_the_least_penalty(paper):
    for case, least in zip(paper.data.values(), (0.125, 0.125, 0.25), strict=True):
        assert case["mean"][0] == pytest.approx(0.5, abs=0.01)
        # The mean holds the runs that fail, whose number varies by chance.
        assert least - 1e-9 < case["mean"][-1] < least + 0.015
        assert case["low"][-1] < least + 0.006


def test_the_papers_other_claims_hold(paper):
    lag, pruning = (claim for claim in paper.claims if not claim.agrees)
    assert lag.what == "N_R-P's steps to success, over L_R-I's"
    assert lag.ours == pytest.approx(4_149 / 1_406, rel=0.15)
    assert pruning.what == "Problem 2: steps to success with pruning, over without"
    assert pruning.ours == pytest.approx(1.31, abs=0.15)
    assert render_page(Report("", paper.all_blocks())).count("<figure>") == 2
    json.dumps(paper.summary(), allow_nan=False)


def test_wittens_example():
    values = [claim.ours for claim in witten.section(seed=SALT).claims]
    assert values[:4] == pytest.approx([0.6, 0.5, 0.25, 0.75], abs=1e-6)
    assert values[4:] == pytest.approx([1, 0], abs=0.01)


def test_the_command_prints_claims_and_writes_its_page(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("dialin.reports.reproduce._PAPERS", ("witten",))
    papers = cli("reproduce", "--json").json()["papers"]
    assert all(claim["agrees"] for claim in papers["witten"]["claims"])
    assert "Running-mean comparison" in (tmp_path / "reproduce.html").read_text()


def test_runs_are_unchanged_by_dropping_others(salt):
    seeds, kept = replication_seeds(salt, 5), np.array([False, True, False, True, True])
    whole, part = (Replications(TwoLevel(max_period=4), problem_1(), seeds) for _ in range(2))
    part.run_to(101)
    part.keep(kept)
    for runs in (whole, part):
        runs.run_to(500)
    np.testing.assert_array_equal(part.world.totals, whole.world.totals[kept])
