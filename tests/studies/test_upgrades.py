"""A record can be read and mended whatever a later release makes of its learner."""

import pytest

from dialin import InputError, Study
from dialin.studies import LearnerError
from dialin.tables import read_table


@pytest.fixture
def strict(diary):
    class Strict(diary):
        version = 2

        def tell(self, value, outcome):
            if outcome < 0:
                raise InputError("outcome must be at least 0")
            super().tell(value, outcome)

    return Strict


@pytest.mark.usefixtures("eager_snapshots")
@pytest.mark.parametrize("mend", ["undo", "correct"])
def test_an_outcome_that_fails_a_tightened_check_is_set_aside(store, study, strict, mend):
    for outcome in (1, -2, 3):
        study.tell(study.ask().id, outcome)
    Study(store, "diary", strict()).ask()
    later = Study(store, "diary", strict())
    assert later.summary()["set_aside"] == [{"ticket": 2, "reason": "outcome must be at least 0"}]
    assert (later.learner.told, later.taught(), len(later.history())) == (
        [[1, 1], [3, 3]],
        [1, 3],
        3,
    )
    with pytest.raises(InputError, match="at least 0"):
        later.correct(1, -1)
    later.undo(2) if mend == "undo" else later.correct(2, 2)
    assert (later.set_aside(), later.taught()) == ({}, [1, 3] if mend == "undo" else [1, 2, 3])


def test_a_trained_start_goes_through_the_upgrade(store, diary):
    class Later(diary):
        version = 2

        @classmethod
        def _upgrade(cls, state):
            return state | {"learnt": state["learnt"] | {"asks": 100}}

    trained = diary()
    trained.tell(7, 7)
    Study(store, "d", trained).record(8, 8)
    later = Study(store, "d", Later())
    assert (later.ask().value, later.learner.told) == (101, [[7, 7], [8, 8]])


@pytest.mark.parametrize("fault", ["no upgrade", "unknown kind"])
def test_the_record_needs_no_learner(store, diary, strict, fault, tmp_path):
    trained = diary()
    trained.tell(7, 7)
    study = Study(store, "d", trained, expire_after=1000)
    for outcome in (1, 2, 3):
        study.tell(study.ask().id, outcome)
    study.ask()
    broken = Study(store, "d", strict() if fault == "no upgrade" else None)
    with pytest.raises(LearnerError, match="can still be read"):
        broken.ask()
    broken.correct(1, 5), broken.undo(2), broken.withdraw(4)
    broken.export_history(tmp_path / "out.csv")
    assert read_table(tmp_path / "out.csv").texts("status") == ["told", "withdrawn"] * 2
    assert [ticket.outcome for ticket in broken.history()] == [5, 3]
    assert "cannot be built" in broken.summary()["problem"]
    assert study.learner.told == [[7, 7], [1, 5], [3, 3]]


def test_an_outcome_that_crashes_the_learner_can_be_undone(store, study, diary):
    class Fragile(diary):
        def tell(self, value, outcome):
            super().tell(value, 1 / outcome)

    study.record(1, 0), study.record(1, 4)
    later = Study(store, "diary", Fragile())
    with pytest.raises(LearnerError, match="division by zero"):
        later.ask()
    later.undo(1)
    assert later.learner.told == [[1, 0.25]]
