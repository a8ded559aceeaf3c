import os
import pickle

import numpy as np
import pytest

from dialin import InputError
from dialin.automata import Automaton, TwoLevel
from dialin.contract import pack
from dialin.reports.experiments import automaton_report

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))


@pytest.mark.parametrize(
    "kind", [k for k, c in Automaton.kinds.items() if "dialin" in c.__module__]
)
def test_a_new_automaton_reports_and_copies_itself(kind):
    learner = Automaton.kinds[kind](["east", "west"], seed=np.int64(SALT + 3))
    assert sum(learner.summary()["probabilities"]) == pytest.approx(1)
    assert kind in automaton_report(learner).title
    assert pickle.loads(pickle.dumps(learner)).to_json() == learner.to_json()


def test_a_system_resumes_in_the_middle_of_a_cycle():
    rewards = np.random.default_rng(SALT).random((400, 2))
    whole, halted = TwoLevel(seed=SALT), TwoLevel(seed=SALT)
    first = halted.play(rewards[:201])
    second = TwoLevel.from_json(halted.to_json()).play(rewards[201:])
    assert [*first, *second] == whole.play(rewards).tolist()


@pytest.mark.parametrize("bad", [(2, 1), ([0], 1), (0, np.nan), (0, 1.5), (0, "1")], ids=str)
def test_a_refused_tell_changes_nothing(bad):
    system = TwoLevel(seed=SALT)
    before = system.to_json()
    with pytest.raises(InputError):
        system.tell(*bad)
    assert system.to_json() == before


@pytest.mark.parametrize("candidate", [4, -1])
def test_a_saved_index_out_of_range_is_refused(candidate):
    state = TwoLevel(max_period=4).to_state()
    state["learnt"]["arrays"][2] = pack(np.array([[candidate, 9, 0]]))
    with pytest.raises(InputError, match="out of range"):
        TwoLevel.from_state(state)
