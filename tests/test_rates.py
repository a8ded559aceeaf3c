import random

import pytest

from tests.rates import assert_mostly, mostly


def test_a_sound_rate_seldom_fails_and_a_broken_one_seldom_passes(salt):
    rng = random.Random(salt)

    def fails(rate):
        try:
            assert_mostly(lambda _: rng.random() > rate, misses=0.1, broken=0.5)
        except pytest.fail.Exception:
            return True
        return False

    assert sum(fails(0.1) for _ in range(5000)) <= 13
    assert sum(fails(0.5) for _ in range(5000)) >= 4430


def test_a_decorated_test_gets_a_new_seed_each_run_and_fails_if_they_all_do():
    seeds = []

    @mostly()
    def judged(sound, seed):
        seeds.append(seed)
        assert sound

    judged(salt=7, sound=True)
    assert seeds == [7000, 7001]
    with pytest.raises(pytest.fail.Exception):
        judged(salt=7, sound=False)
