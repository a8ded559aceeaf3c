import os
from pathlib import Path

import polars as pl
import pytest

import dialin
from dialin.automata import RewardInaction, TwoLevel, problem_1
from dialin.experiments import simulate_file
from dialin.experiments.batches import Batch

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))

EXPERIMENT = f"""
seed = {SALT}
steps = 2e3
replications = 6

[[environments]]
kind = "problem_1"

[[learners]]
name = "=<b>plain</b>"
kind = "reward_inaction"
rate = 0.1

[[learners]]
kind = "two_level"
lower = "reward_inaction"
grid.lower.rate = [0.005, 0.05]
"""


@pytest.fixture(autouse=True)
def experiment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    Path("e.toml").write_text(EXPERIMENT)


def test_the_command_matches_its_python_twin(cli):
    learners = {
        "=<b>plain</b>": RewardInaction(rate=0.1),
        "two_level (lower.rate=0.005)": TwoLevel(lower=RewardInaction(rate=0.005)),
        "two_level (lower.rate=0.05)": TwoLevel(lower=RewardInaction(rate=0.05)),
    }
    twin = dialin.simulate(learners, problem_1, steps=2000, replications=6, seed=SALT + 3)
    assert cli("simulate", "e.toml", "--seed", SALT + 3, "--json").json() == twin.summary()


def test_tables_and_page(cli):
    finished = cli("simulate", "e.toml", "--export", "runs.parquet", "--report", "page.html")
    assert "Extra regret" in finished.out
    assert (
        pl.read_parquet("runs.parquet").to_dict(as_series=False) == simulate_file("e.toml").frame()
    )
    assert "<b>plain" not in Path("page.html").read_text()
    cli("simulate", "e.toml", "--export", "runs.csv")
    assert pl.read_csv("runs.csv")["learner.lower.rate"][-1] == 0.05


def test_a_workbook_is_refused_before_the_run(cli):
    finished = cli("simulate", "e.toml", "--export", "runs.xlsx")
    assert (finished.status, finished.out) == (2, "")
    assert ".csv or .parquet" in finished.err


def test_a_file_resumes_unasked_and_cleans_up(monkeypatch):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate_file("e.toml", progress=interrupt)
    ran, run = [], Batch.run
    monkeypatch.setattr(Batch, "run", lambda batch: ran.append(batch) or run(batch))
    simulate_file("e.toml")
    assert len(ran) == 2
    assert not list(Path("cache/sweeps").iterdir())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replications", "replicates", "replicates: unknown key"),
        ("rate = 0.1", "rat = 0.1", "learners[1]: a setting of reward_inaction must be one of"),
        ("rate = 0.1", "rate = 1.1", "learners[1]: rate must be above 0 and below 1; got 1.1"),
        ("rate = 0.1", "seed = 1", "learners[1]: seed belongs to the experiment"),
        ('kind = "two_level"', 'knd = "two_level"', "learners[2]: the key 'kind' is required"),
        ('"two_level"', '"two-level"', "learners[2]: kind must be one of"),
        ("0.005, 0.05]", "0.005, 5]", "learners[2] (lower.rate=5): lower: rate must be"),
        ("[0.005, 0.05]", "0.05", "learners[2]: grid.lower.rate must be a list of values"),
        ("0.005, 0.05]", "0.05, 0.05]", "comes twice"),
        ('"problem_1"', '"periodic"', "environments[1]: the environment needs the key 'penalties'"),
        ('"problem_1"', '"periodic"\npenalty = [0, 1]', "must be one of penalties; got 'penalty'"),
        ('"problem_1"', '"periodic"\npenalties = [[0, 1], [2, 0]]', "in row 2, column 1 must"),
        ("steps = 2e3", "steps = 0", "steps must be a whole number of at least 1"),
    ],
)
def test_a_fault_is_placed_before_anything_runs(cli, monkeypatch, old, new, message):
    monkeypatch.delattr(Batch, "run")
    Path("e.toml").write_text(EXPERIMENT.replace(old, new))
    finished = cli("simulate", "e.toml")
    assert finished.status == 2
    assert finished.err.startswith("dialin: e.toml: ")
    assert message in finished.err
