import pytest

import dialin


def test_one_reward_says_nothing_about_which_option_is_best():
    chooser = dialin.Chooser(["x", "y"], seed=0)
    chooser.tell("y", 1)
    assert chooser.schedule().chances.tolist() == [[0.5, 0.5]]


def test_an_untried_option_keeps_an_even_share():
    chooser = dialin.Chooser(["good", "bad", "untried"], seed=0)
    for step in range(40):
        chooser.tell("good", 10 + step * 0.618 % 1, at=step)
        chooser.tell("bad", step * 0.618 % 1, at=step)
    schedule = chooser.schedule()
    assert schedule.chances[0] == pytest.approx([2 / 3, 0, 1 / 3], abs=0.02)
    assert schedule.stretches[0].option == "good"
