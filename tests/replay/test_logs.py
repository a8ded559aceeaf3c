import os

import numpy as np
import pytest

import dialin
from dialin.automata import RewardInaction
from dialin.experiments.logs import read_log, replay_log
from dialin.experiments.offpolicy import doubly_robust, effective_rows, self_normalised

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))

REWARDS = {
    "coin": (0.4, lambda rng, means: 1.0 * (rng.random(len(means)) < means)),
    "rare": (0.01, lambda rng, means: 1.0 * (rng.random(len(means)) < means)),
    "normal": (5, lambda rng, means: rng.normal(means, 2)),
    "revenue": (0.03, lambda rng, means: rng.exponential(rng.random(len(means)) < means)),
}


@pytest.mark.parametrize("kind", REWARDS)
def test_intervals_cover_the_truth_at_their_nominal_rate(kind):
    level, draw = REWARDS[kind]
    rng, covered = np.random.default_rng(SALT + 1), []
    for _ in range(1000):
        means, guesses = level * rng.uniform(0.5, 1.5, (2, 5))
        logger, policy = 0.9 * rng.dirichlet([2] * 5) + 0.02, rng.dirichlet([0.5] * 5)
        choices = rng.choice(5, 3000, p=logger)
        weights, rewards = (policy / logger)[choices], draw(rng, means[choices])
        robust = doubly_robust(weights, rewards, guesses[choices], policy @ guesses)
        estimates = self_normalised(weights, rewards), robust
        covered.append([each.low <= policy @ means <= each.high for each in estimates])
    assert np.mean(covered, axis=0) == pytest.approx([0.94, 0.94], abs=0.04)


def test_a_few_heavy_rows_give_no_estimate():
    weights = np.r_[np.full(4, 250.0), np.zeros(996)]
    assert effective_rows(weights) == 4
    assert self_normalised(weights, np.ones(1000)) is None


def log_of(means, rows, seed=SALT):
    rng = np.random.default_rng(seed)
    steps, choices = np.arange(rows), 1 * (rng.random(rows) < 0.3)
    return {
        "step": steps,
        "option": np.array(["a", "b"])[choices],
        "reward": 1.0 * (rng.random(rows) < np.array(means)[steps % len(means), choices]),
        "probability": np.array([0.7, 0.3])[choices],
    }


def test_a_log_shows_the_gain_from_a_cycle():
    result = dialin.replay(log_of([[0.8, 0.2], [0.2, 0.8]], 4000), seed=SALT)
    assert result.verdict == "higher"
    assert result.value.doubly_robust.value == pytest.approx(0.8, abs=0.04)
    uniform, error = result.uniform.weighted, np.sqrt(0.25 * (0.25 / 0.7 + 0.25 / 0.3) / 4000)
    assert uniform.value == pytest.approx(0.5, abs=3.5 * error)
    margins = uniform.value - uniform.low, uniform.high - uniform.value
    assert margins == pytest.approx((2 * error, 2 * error), rel=0.15)


def test_a_few_clicks_show_nothing(cli):
    dialin.tables.write_table("log.csv", log_of([[0.007, 0.009]], 3000))
    finished = cli("replay", "log.csv", "--seed", SALT, "--report", "page.html")
    assert "cannot tell" in finished.out
    assert "rows have a reward other than 0" in finished.out


def test_any_learner_can_be_valued():
    log = read_log(log_of([[0.2, 0.8]], 6000))
    result = replay_log(log, RewardInaction(["a", "b"], rate=0.05, seed=SALT))
    assert result.value.weighted.value == pytest.approx(0.8, abs=0.05)
    with pytest.raises(dialin.InputError, match="never tried 'c'"):
        replay_log(log, dialin.Chooser(["a", "b", "c"]))


def test_sales_seen_only_in_other_rows_keep_the_interval_open():
    weights, sales = np.zeros((2, 1000))
    weights[:100], sales[-10:] = 10, 20
    # No sale in 100 rows is likely enough (37%) at the log's own rate of 1 in 100.
    assert self_normalised(weights, sales).high > sales.mean()


def counted_log(rng, steps, split):
    """Return a log of two devices, whose rates share a shock at each step, and those rates.

    With `split`, each trial is decided alone. Without, one option gets all of a step's trials.
    """
    rates = np.array([[0.02, 0.05], [0.06, 0.03]]) * rng.lognormal(0, 0.2, (steps, 1, 1))
    traffic, chances = rng.integers(200, 2000, (steps, 2)), np.array([[0.8, 0.2], [0.4, 0.6]])
    shown = (
        rng.multinomial(traffic, chances)
        if split
        else traffic[..., None] * rng.multinomial(1, chances, traffic.shape)
    )
    step, device, option = np.indices(shown.shape).reshape(3, -1)
    columns = {"step": step, "device": device, "option": option, "impressions": shown.ravel()}
    columns |= {
        "clicks": rng.binomial(shown, rates).ravel(),
        "probability": chances[device, option],
    }
    return columns, rates, traffic


@pytest.mark.parametrize("split", [True, False])
def test_counted_logs_with_context_are_valued_rightly(split, monkeypatch):
    """The truth is what the chooser's own probabilities, from before each batch, would earn."""
    rng, covered, follow = np.random.default_rng([SALT, split]), [], dialin.Chooser.follow
    shares, values = [], []
    monkeypatch.setattr(
        dialin.Chooser, "follow", lambda *a, **k: shares.append(follow(*a, **k)) or shares[-1]
    )
    for seed in range(25):
        columns, rates, traffic = counted_log(rng, 60, split)
        result = dialin.replay(columns, max_period=2, seed=seed)
        first = shares.pop()[np.unique(result.log.batches, return_index=True)[1]]
        earned = (first.reshape(rates.shape) * rates).sum(axis=2)
        truths = [
            np.average(each, weights=traffic) for each in (earned, earned, rates.mean(axis=2))
        ]
        estimates = result.value.weighted, result.value.doubly_robust, result.uniform.weighted
        covered.append(
            [e.low <= truth <= e.high for e, truth in zip(estimates, truths, strict=True)]
        )
        values.append(truths[0])
    assert np.mean(values) > 0.05  # Without the context, no policy earns over 0.042.
    assert np.mean(covered, axis=0).min() >= 0.8
    logged = columns["clicks"].sum() / traffic.sum()
    assert result.logged.weighted.value == pytest.approx(logged)


def test_a_studys_export_keeps_its_counts_and_context(tmp_path):
    told = {"phone": (3, 100), "tv": {"mean": 0.5, "count": 8}}
    study = dialin.Study(tmp_path / "s.db", "pages", dialin.Chooser(["a", "b"], seed=SALT))
    for device, outcome in told.items():
        study.tell(study.ask(context={"device": device}).id, outcome)
    study.export_history(tmp_path / "log.csv")
    log = read_log(tmp_path / "log.csv")
    assert (log.rewards.tolist(), log.counts.tolist()) == ([0.03, 0.5], [100, 8])
    assert log.segments.columns()["device"].tolist() == list(told)
