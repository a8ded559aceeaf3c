import itertools
import math

import numpy as np
import pytest

import dialin
from dialin import InputError, Seeker
from dialin.seeking import SKIP, TOO_FAR
from dialin.seeking.changes.inference import Posterior
from dialin.seeking.changes.model import PRIOR, Steps
from tests.rates import assert_mostly

COMMITS = {"values": [f"c{number}" for number in range(64)], "target": "change"}


def bisect(measure, **options):
    return dialin.seek(lambda commit: measure(int(commit[1:])), **COMMITS | options)


@pytest.fixture
def rng(salt):
    return np.random.default_rng(salt)


def test_the_recursions_agree_with_a_sum_over_every_history(rng):
    def table(*shape):
        return rng.dirichlet(np.ones(shape[-1]), shape[:-1])

    steps = Steps(np.arange(2.0), table(2, 2), table(2, 2, 2), table(2, 2, 2), table(2, 2, 3))
    sites, counts, prior = np.array([0, 1, 4, 6]), rng.integers(0, 2, (4, 3)), (0.4, 0.3, 0.2, 0.1)
    by_count, by_gap, first_of_two, alone = np.zeros(4), *np.zeros((3, 3))
    for noise, changed, levels in itertools.product(
        range(2), itertools.product([0, 1], repeat=3), itertools.product(range(2), repeat=4)
    ):
        weight = steps.start[noise, levels[0]] * prior[sum(changed)] / math.comb(6, sum(changed))
        for gap, (old, new) in enumerate(itertools.pairwise(levels)):
            places = sites[gap + 1] - sites[gap]
            weight *= places * steps.jump[noise, old, new] if changed[gap] else old == new
        for level, seen in zip(levels, counts, strict=True):
            weight *= steps.offset[noise, level] @ (steps.emission[noise] ** seen).prod(axis=1)
        by_count[sum(changed)] += weight
        by_gap += weight * np.array(changed)
        alone += weight * np.array(changed) * (sum(changed) == 1)
        first_of_two[np.argmax(changed)] += weight * (sum(changed) == 2)

    posterior = Posterior(steps, sites, counts, prior)
    assert posterior.count == pytest.approx(by_count / by_count.sum())
    assert posterior.chances == pytest.approx(by_gap / by_count.sum() / np.diff(sites), abs=3e-3)
    assert posterior.sole.sum(axis=(2, 3)) == pytest.approx(
        np.tile(alone / by_count.sum(), (2, 1)), abs=3e-3
    )
    assert posterior.place(0, 2) == pytest.approx(first_of_two / first_of_two.sum(), abs=3e-3)


def test_finds_a_slowdown_and_its_size(rng):
    results = [bisect(lambda n: rng.normal(55 if n >= 40 else 50, 1)) for _ in range(7)]
    assert sum((r.verdict, r.setting) == ("landed", "c40") for r in results) >= 5
    assert np.median([r.changes[0].ratio for r in results]) == pytest.approx(1.1, abs=0.02)
    assert np.median([r.tries_used for r in results]) < 20


def test_finds_where_a_test_became_flaky(rng):
    results = [bisect(lambda n: n < 9 or rng.random() < 0.4) for _ in range(7)]
    assert sum(result.setting == "c9" for result in results) >= 5
    assert "pass rate changes from 100%" in results[0].message


def test_blames_no_commit_for_noise(rng):
    def blames_none(_):
        result = bisect(lambda n: rng.normal(50, 1))
        if innocent := result.verdict == "no change":
            assert (result.setting, result.changes) == (None, ())
            assert "could be missed" in result.message
            assert result.confidence > 0.99  # Or faint steps would be missed.
        return innocent

    assert_mostly(blames_none, misses=0.07, broken=0.5)


@pytest.mark.parametrize("tolerance", [None, "5%"])
def test_two_readings_settle_nothing(tolerance):
    seeker = Seeker(values=["old", "new"], target="change", tolerance=tolerance)
    seeker.tell("old", 1.0)
    seeker.tell("new", 1.01)
    assert not seeker.done


def test_a_coarse_timers_ties_are_not_taken_for_no_noise():
    seeker = Seeker(**COMMITS)
    for commit in ["c0", "c30", *["c63"] * 6]:
        seeker.tell(commit, 0.13)
    assert not seeker.done


def test_reports_both_of_two_changes(rng):
    results = [bisect(lambda n: rng.normal(10 + (n >= 20) + 2 * (n >= 45), 0.1)) for _ in range(5)]
    wanted = "more than one change", ["c20", "c45"]
    assert sum((r.verdict, [c.setting for c in r.changes]) == wanted for r in results) >= 3


@pytest.mark.parametrize(("setup", "noise"), [(0, 0.1), (30, 0.1), (0, 0)])
def test_places_both_ends_of_a_change_that_is_undone(rng, setup, noise):
    def places(_):
        first = int(rng.integers(1, 170))
        seeker = Seeker(values=range(200), target="change", tolerance="5%", exact=not noise)
        while not seeker.done:
            n = seeker.ask(setup=setup)
            seeker.tell(n, rng.normal(10 + 2 * (first <= n < first + 24), noise))
        found = [change.setting for change in seeker.result().changes]
        return found == [first, first + 24] and seeker.tries_used < 100

    assert_mostly(places, misses=0.1, broken=0.5)


def test_no_change_names_the_widest_gap_with_its_skipped_values():
    result = bisect(lambda n: SKIP if 20 <= n <= 40 else 1.5, exact=True)
    first, last = (int(commit[1:]) for commit in result.details["untried"])
    assert result.verdict == "no change"
    assert 14 <= first <= 20 < 40 <= last <= 46
    assert result.message.endswith(f"the widest gap is from c{first} to c{last}.")


def test_a_tolerance_passes_over_a_small_step(rng):
    def seconds(n):
        return rng.normal(10 + 0.1 * (n >= 20) + 3 * (n >= 45), 0.02)

    results = [bisect(seconds, tolerance="5%") for _ in range(3)]
    assert ("landed", "c45") in [(result.verdict, result.setting) for result in results]


def test_a_stall_is_set_aside(rng):
    earlier = [(f"c{n}", rng.normal(10 + (n >= 40), 0.1) + 50 * (n == 7)) for n in range(64)]
    result = bisect(lambda n: rng.normal(10 + (n >= 40), 0.1), earlier=earlier)
    assert (result.setting, 7 in result.set_aside) == ("c40", True)
    assert result.changes[0].before == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize("first", [1, 17, 63])
def test_without_noise_it_is_bisection(first):
    result = bisect(lambda n: 90_000 + 7 * n % 13 + 500 * (n >= first), exact=True)
    assert (result.verdict, result.setting) == ("landed", f"c{first}")
    assert len({told.setting for told in result.history}) == result.tries_used <= 2 + 6 + 1


def test_a_short_history_without_noise_is_halved_and_not_walked():
    result = dialin.seek(
        lambda n: 100 + 12 * (n >= 18), values=range(30), target="change", exact=True
    )
    assert (result.setting, result.tries_used) == (18, 2 + 5)


def test_a_faint_step_is_allowed_less_doubt():
    """The readings go on until the verdict. They lie a standard deviation apart on average."""
    seeker = Seeker(values=range(3), target="change")
    for step in itertools.count():
        seeker.tell(step % 3, 10 + (step % 3 == 2) + 1.4 * math.sin(2.4 * step))
        if seeker.done:
            break
    assert (seeker.result().verdict, seeker.result().setting) == ("landed", 2)
    assert seeker.result().confidence > 0.985


def test_a_size_that_creeps_has_one_step():
    result = bisect(lambda n: 50_000 + 13 * n + 900 * (n >= 33), exact=True)
    assert (result.verdict, result.setting, result.changes[0].size) == ("landed", "c33", 913)


def test_of_many_changes_the_largest_is_named_though_it_comes_last(rng):
    def seconds(n):
        return rng.normal(10 + min(n // 9, 4) + 4 * (n >= 55), 0.1)

    results = [bisect(seconds) for _ in range(3)]
    assert sum((r.verdict, r.setting) == ("more than one change", "c55") for r in results) >= 2


def test_a_verdict_of_change_leaves_little_chance_of_none():
    seeker = Seeker(values=["old", "new"], target="change")
    for step in range(60):
        for value, level in ("old", 10), ("new", 11.2):
            seeker.tell(value, level + 1.4 * math.sin(2.4 * step + level))
        if seeker.done:
            break
    assert seeker.result().setting == "new"
    none, prior = seeker.result().details["number_of_changes"][0], PRIOR.changes[0]
    assert (1 - none) / none >= 10 * (1 - prior) / prior


def test_a_few_lucky_readings_do_not_place_a_step():
    """A search of a step of one standard deviation, at 112, that drew two tidy clusters."""
    seeker = Seeker(values=range(135), target="change")
    values = [134, 0, 68, 101, 119, 110, 105, 104, 107, 106, 107, 106]
    readings = [1.088, 0.973, 0.964, 0.942, 1.102, 1.095, 0.864, 1.008, 1.08, 0.952, 1.128, 0.961]
    for value, reading in zip(values, readings, strict=True):
        seeker.tell(value, reading)
    assert not seeker.done


def test_an_exact_ramp_is_not_no_change():
    assert bisect(lambda n: 100 + n, exact=True, tolerance=10).verdict == "more than one change"


def test_skipped_values_are_asked_once_and_may_hide_the_change():
    result = bisect(lambda n: SKIP if 28 <= n <= 30 else n < 30)
    assert (result.verdict, result.interval) == ("hidden by skips", ("c28", "c31"))
    assert sum(told.outcome == SKIP for told in result.history) == 3
    assert bisect(lambda n: SKIP if n in (0, 31, 63) else n < 50).setting == "c50"
    assert bisect(lambda n: SKIP).setting is None


def test_a_time_out_is_a_change(rng):
    assert bisect(lambda n: TOO_FAR if n >= 12 else rng.normal(5, 0.1)).setting == "c12"


def test_a_costly_build_is_traded_for_repeats(rng):
    """With less noise, a search makes only the builds that plain bisection would."""

    def cost(setup):
        seeker = Seeker(values=range(256), target="change")
        while not seeker.done:
            commit = seeker.ask(setup=setup)
            seeker.tell(commit, rng.normal(10 + (commit >= 150), 0.55))
        return 30 * len({told.setting for told in seeker.history}) + seeker.tries_used

    assert_mostly(lambda _: cost(setup=30) < cost(setup=0), misses=0.1, broken=0.5)


def test_builds_that_are_not_kept_make_for_few_moves(rng):
    def moves(kept):
        seeker = Seeker(values=range(3), target="change", tries=40)
        while not seeker.done:
            seeker.tell(seeker.ask(setup=30, kept=kept), rng.normal(10, 1))
        return np.count_nonzero(np.diff([told.setting for told in seeker.history]))

    assert 2 * moves(kept=False) < moves(kept=True)


def test_asks_in_flight_differ_and_a_saved_search_goes_on_alike(rng):
    seeker = Seeker(**COMMITS, metric="seconds")
    asked = [seeker.ask() for _ in range(5)]
    assert len(set(asked)) == 5
    for commit in asked[:4]:
        seeker.tell(commit, {"seconds": rng.normal(10 + (commit > "c4"), 0.1)})
    resumed = Seeker.from_json(seeker.to_json())
    assert (resumed.ask(), resumed.summary()) == (seeker.ask(), seeker.summary())


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"low": 0, "high": 1}, "needs values"), ({"values": [1, 2], "limits": "<= 3"}, "not both")],
)
def test_refuses_what_has_no_first_value(options, cause):
    with pytest.raises(InputError, match=cause):
        Seeker(target="change", **options)
