import os
import random
import signal
import tracemalloc
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats

import dialin
from dialin import InputError, automata
from dialin.automata import Periodic, RewardInaction, TwoLevel, problem_1, problem_2
from dialin.experiments import batches
from dialin.experiments.intervals import mean_interval, share_interval

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))
simulate = partial(dialin.simulate, seed=SALT)

SWEEP = {
    "learners": [{"kind": TwoLevel, "grid": {"max_period": [4, 8]}}, RewardInaction()],
    "environments": {"first": problem_1(), "second": problem_2()},
    "steps": 2_000,
    "replications": 12,
}


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "_MOST_ROWS", 2)


def assert_same(result, other):
    assert result.frame() == other.frame()
    for learner in result.learners:
        curves = (each.curve("regret", learner, "second") for each in (result, other))
        np.testing.assert_array_equal(*curves)


class Always:
    """A learner in plain Python, which knows nothing of dialin."""

    def __init__(self, option=0):
        self.option = option

    def ask(self):
        return self.option

    def tell(self, option, reward):
        pass


class Uniform(Always):
    def __init__(self, options, seed):
        self.ask = partial(random.Random(seed).choice, options)


def test_measures_and_curves_of_a_fixed_choice():
    result = simulate(Always, problem_2(), steps=700, replications=50)
    assert result.estimate("regret") == pytest.approx((200, 200, 200))
    assert result.estimate("late_best").value == pytest.approx(3 / 7)
    reward, error = result.estimate("reward"), np.sqrt(0.25 * 0.75 / 700 / 50)
    assert reward.value == pytest.approx(13 / 28, abs=3.5 * error)
    margins = reward.value - reward.low, reward.high - reward.value
    assert margins == pytest.approx((2 * error, 2 * error), rel=0.38)
    assert result.curve("regret").mean == pytest.approx(2 * np.arange(1, 101))
    assert result.curve("best").mean == pytest.approx(np.full(100, 3 / 7))


def test_learners_meet_the_same_luck():
    learners = {"first": Always, "second": partial(Always, option=1), "either": Uniform}
    result = simulate(learners, Periodic([0.4, 0.4]), steps=37, replications=5)
    assert result.difference("reward", "first", "second") == (0, 0, 0)
    assert result.difference("reward", "first", "either") == (0, 0, 0)
    assert len(set(result.frame()["reward"])) > 1


def test_a_learner_stepped_from_python_gets_the_compiled_numbers():
    learners = {"loop": TwoLevel(), "object": lambda options, seed: TwoLevel(options, seed=seed)}
    world = automata.Switching([[0.1, 0.9], [0.8, 0.3]], switch=0.05)
    result = simulate(learners, world, steps=500, replications=4)
    assert result.difference("regret", "loop", "object") == (0, 0, 0)


def test_a_subclass_keeps_its_own_methods():
    class Stubborn(RewardInaction):
        def ask(self):
            return 1

    result = simulate(Stubborn(), Periodic([0, 1]), steps=10, replications=2)
    assert result.estimate("regret").value == 10


def test_the_chooser_learns_the_cycle_that_thompson_sampling_cannot():
    learners = [dialin.Chooser(["east", "west"], max_period=10), "thompson_sampling"]
    ranking = simulate(learners, problem_2(), steps=1000, replications=4).ranking()
    assert list(ranking) == ["chooser", "thompson_sampling"]
    assert ranking["thompson_sampling"].low > 50


def test_intervals_match_scipy():
    samples = np.random.default_rng(SALT).normal(size=9)
    student = stats.ttest_1samp(samples, 0).confidence_interval()
    assert mean_interval(samples)[1:] == pytest.approx(tuple(student))
    for successes in (0, 3, 10):
        exact = stats.binomtest(successes, 10).proportion_ci()
        assert share_interval(successes, 10)[1:] == pytest.approx(tuple(exact))


def test_the_curves_band_ends_at_the_final_interval():
    result = simulate(RewardInaction(), problem_2(), steps=1234, replications=30)
    _, *ends = (row[-1] for row in result.curve("regret"))
    assert ends == pytest.approx(result.estimate("regret"))


def test_the_table_has_a_row_for_each_run_and_a_column_for_each_grid_setting():
    frame = pl.DataFrame(simulate(**SWEEP).frame())
    assert frame.columns[:5] == [
        "environment",
        "learner",
        "learner.max_period",
        "replication",
        "seed",
    ]
    assert frame["learner.max_period"].to_list() == 2 * (12 * [4] + 12 * [8] + 12 * [None])


@pytest.mark.usefixtures("small_batches")
def test_any_executor_gives_the_same_numbers():
    alone = simulate(**SWEEP, workers=1)
    assert_same(alone, simulate(**SWEEP, workers=3))
    assert_same(alone, simulate(**SWEEP, executor="processes", workers=1))
    with ThreadPoolExecutor(2) as pool:
        assert_same(alone, simulate(**SWEEP, executor=pool))
        assert pool.submit(int).result() == 0
    assert simulate(**SWEEP, seed=SALT + 1).summary()["results"] != alone.summary()["results"]


def test_dask_gives_the_same_numbers_though_a_worker_is_killed(monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr(batches, "_MOST_ROWS", 2)
    sweep = SWEEP | {"steps": 100_000}
    expected = simulate(**sweep)
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        living = list(client.run(os.getpid).values())

        def kill_one(done, total):
            if len(living) == 2:
                os.kill(living.pop(), signal.SIGKILL)

        result = simulate(**sweep, executor=cluster.scheduler_address, progress=kill_one)
    assert len(living) == 1
    assert_same(result, expected)


class Counting(ThreadPoolExecutor):
    submitted = 0

    def submit(self, *call):
        self.submitted += 1
        return super().submit(*call)


@pytest.mark.usefixtures("small_batches")
def test_an_interrupted_sweep_resumes_and_redoes_a_torn_line(tmp_path):
    def interrupt(done, total):
        if done == total / 2:
            raise KeyboardInterrupt

    kept = tmp_path / "kept"
    with pytest.raises(KeyboardInterrupt):
        simulate(**SWEEP, checkpoint=kept, progress=interrupt)
    kept.write_bytes(kept.read_bytes()[:-40])
    with Counting() as pool:
        assert_same(simulate(**SWEEP, checkpoint=kept, executor=pool), simulate(**SWEEP))
        assert pool.submitted == 18 + 1
        simulate(**SWEEP, checkpoint=kept, executor=pool)
        assert pool.submitted == 18 + 1
        simulate(**SWEEP, checkpoint=kept, executor=pool, seed=SALT + 1)
        assert pool.submitted == 18 + 1 + 36


def test_another_file_is_not_taken_for_a_checkpoint(tmp_path):
    (path := tmp_path / "results.csv").write_text("a,b\n")
    with pytest.raises(InputError, match="not a checkpoint"):
        simulate(**SWEEP, checkpoint=path)
    assert path.read_text() == "a,b\n"


def test_memory_does_not_grow_with_the_steps():
    def peak(steps):
        tracemalloc.start()
        simulate(TwoLevel(), problem_1(), steps=steps, replications=20, workers=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(100)
    assert peak(200_000) < 1.5 * peak(100)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learners": []}, "number of learners"),
        ({"learners": Always()}, "a class or function"),
        ({"learners": partial(Always, option=2)}, r"learners\[1\].* asks for must be one of"),
        ({"learners": partial(Always, arm=2)}, "a key of the learner must be .* got 'arm'"),
        ({"learners": RewardInaction(list("abc"))}, "2 names"),
        ({"environments": automata.ManyValued([[2], [0]], [[1], [1]])}, "within 0 to 1"),
        ({"replications": 1}, "replications must be"),
        ({"steps": 10**10}, "at most"),
        ({"executor": "gpu"}, "executor must be"),
        ({"executor": "tpc://127.0.0.1:1"}, "unknown address scheme"),
        ({"executor": Executor(), "workers": 2}, "workers must be"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        simulate(**SWEEP | change)
