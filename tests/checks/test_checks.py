import os
import random
import re
from pathlib import Path

import pytest

from dialin import Learner
from dialin.checks import CHECKS, CheckError, check_learner
from dialin.randomness import resolve_seed
from dialin.validate import finite

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))
DICE = random.Random(SALT)


class Sound(Learner):
    kind = "sound"

    def __init__(self, seed=None):
        self.seed, self.asks, self.told = resolve_seed(seed), 0, []

    def ask(self):
        self.asks += 1
        return random.Random(self.seed + self.asks).random() + sum(self.told)

    def tell(self, value, outcome):
        self.told.append(finite("value", value) * finite("outcome", outcome) % 1)

    def settings(self):
        return {"seed": self.seed}

    def _dump(self):
        return {"asks": self.asks, "told": self.told[:]}

    def _load(self, learnt):
        self.asks, self.told = learnt["asks"], list(learnt["told"])


def counts_before_checking(self, value, outcome):
    self.asks += 1
    Sound.tell(self, value, outcome)


def forgets_its_seed(self, seed=None):
    Sound.__init__(self, seed)
    self.settings = lambda: {"seed": seed}


def remembers_the_last_ask(self):
    self.last = Sound.ask(self)
    return self.last


def needs_the_last_ask(self, value, outcome):
    Sound.tell(self, self.last, outcome)


NEEDS_ASK = {"ask": remembers_the_last_ask, "tell": needs_the_last_ask}
FAULTS = {
    "speaks_plain_data": {"_dump": lambda self: {"asks": self.asks, "told": tuple(self.told)}},
    "repeats_with_a_seed": {"ask": lambda self: DICE.random()},
    "rebuilds_from_settings": {"__init__": forgets_its_seed},
    "resumes_exactly": {"_dump": lambda self: {"asks": 0, "told": self.told[:]}},
    "resumes_between_ask_and_tell": NEEDS_ASK,
    "shares_no_state": {"_dump": lambda self: {"asks": self.asks, "told": self.told}},
    "refuses_bad_outcomes_unchanged": {"tell": counts_before_checking},
    "refuses_bad_values_unchanged": {"tell": lambda self, _, outcome: Sound.tell(self, 1, outcome)},
    "refuses_damaged_state": {"_load": lambda self, learnt: vars(self).update(learnt or {})},
    "takes_late_and_lost_outcomes": {"withdraw": lambda self, value: self.told.remove(value)},
    "takes_outcomes_unasked": NEEDS_ASK,
}


@pytest.mark.parametrize("name", [check.__name__ for check in CHECKS])
def test_each_check_catches_its_fault_and_passes_without_it(name):
    check_learner(Sound, respond=lambda value: DICE.random())
    with pytest.raises(CheckError, match=f"(?m)^{name}: "):
        check_learner(type("Faulty", (Sound,), FAULTS[name]))


def test_the_manual_lists_every_check():
    page = (Path(__file__).parents[2] / "docs" / "own-learner.md").read_text()
    page = page.partition("| Check |")[2]
    listed = re.findall(r"^\| `([a-z]+_\w+)` \|", page, re.MULTILINE)
    assert listed == [check.__name__ for check in CHECKS]
