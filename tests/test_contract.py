from dataclasses import dataclass

import numpy as np
import pytest

import dialin
from dialin.contract import pack, unpack


@dataclass
class Mean(dialin.Learner):
    """Version 1 saved its outcomes as text. The mean stands for a fit that is dear to make."""

    options: list
    scale: float
    version = 2

    def __post_init__(self):
        self.outcomes, self.mean, self.refits = [], 0.0, 0

    def ask(self):
        return self.mean

    def tell(self, value, outcome):
        self.outcomes.append(outcome)
        self.mean += (outcome - self.mean) / len(self.outcomes)

    def settings(self):
        return {"options": self.options, "scale": self.scale}

    def _dump(self):
        return {"outcomes": self.outcomes[:]}

    def _load(self, learnt):
        self.outcomes = list(learnt["outcomes"])

    def _dump_fit(self):
        return {"mean": self.mean}

    def _load_fit(self, fit):
        self.outcomes.append(0.0)  # As if it failed halfway.
        self.mean = float(fit["mean"])
        self.outcomes.pop()

    def _refit(self):
        self.mean, self.refits = float(np.mean(self.outcomes)), self.refits + 1

    @classmethod
    def _upgrade(cls, state):
        return state | {"learnt": {"outcomes": [*map(float, state["learnt"].split())]}}


@pytest.fixture
def state(monkeypatch):
    monkeypatch.setattr(Mean, "kind", "mean", raising=False)
    learner = Mean([], 1.0)
    for outcome in (1.0, 2.0, 6.0):
        learner.tell(0, outcome)
    return learner.to_state()


@pytest.mark.parametrize(
    ("change", "refits"),
    [
        ({}, 0),
        ({"fit_version": 0}, 1),
        ({"fit": None}, 1),
        ({"fit": {"mean": "lost"}}, 1),
        ({"version": 1, "learnt": "1 2 6", "fit_version": None}, 1),
    ],
)
def test_the_fit_is_only_a_cache(state, change, refits):
    resumed = Mean.from_state(state | change)
    assert (resumed.ask(), resumed.outcomes, resumed.refits) == (3, [1, 2, 6], refits)


def test_a_later_release_is_named_as_the_cause(state):
    with pytest.raises(dialin.InputError, match="a later release saved"):
        Mean.from_state(state | {"version": 3})


def test_optional_members_are_none():
    learner = Mean([1], 1.0)
    assert learner.options == [1]
    assert {learner.clock, learner.units, learner.last_draw, learner.summary()} == {None}


def test_a_saved_array_cannot_claim_any_size():
    assert unpack(pack(np.arange(3.0)), float, most=3).tolist() == [0, 1, 2]
    with pytest.raises(dialin.InputError, match="at most 3"):
        unpack(pack(np.arange(3.0)) | {"shape": [10**12]}, float, most=3)


def test_an_unknown_setting_is_refused_with_those_that_exist():
    with pytest.raises(dialin.InputError, match=r"one of options, .*got 'low'"):
        dialin.Chooser.from_settings({"options": [0, 1], "low": 3})
