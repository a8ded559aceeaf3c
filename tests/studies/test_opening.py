"""Creating and reopening: settings, warm learners, new releases and unusable stores."""

import pickle
import sqlite3
import traceback
from contextlib import closing

import pytest

from dialin import InputError, Study
from dialin.randomness import resolve_seed
from dialin.studies import ConflictError, NotFoundError, StoreError, study_names
from dialin.studies.schema import open_store


def execute(store, sql):
    with open_store(store).writing(0) as transaction:
        transaction.run(sql)


def test_other_settings_are_refused_with_the_difference(store, diary):
    Study(store, "d", diary("old", seed=1), expire_after=60)
    with pytest.raises(ConflictError, match="label is 'old', not 'new'; seed is 1, not 2"):
        Study(store, "d", diary("new", seed=2))
    with pytest.raises(ConflictError, match=r"expire_after is 60\.0, not 5\.0"):
        Study(store, "d", diary("old", seed=1), expire_after=5)
    assert Study(store, "d", diary("old", seed=resolve_seed(None))).settings["seed"] == 1


@pytest.mark.parametrize("lifetime", [0, -1, 1e300, "30", "soon"])
def test_expiry_needs_a_real_duration(tmp_path, diary, lifetime):
    with pytest.raises(InputError, match="expire_after must be a duration"):
        Study(tmp_path / "s.db", "d", diary(), expire_after=lifetime)


def test_names_are_only_data(store, diary):
    names = ["'; DROP TABLE dialin_events; --", "100%s?", "<script>/é😀"]
    for outcome, name in enumerate(names):
        Study(store, name, diary(name)).record(name, outcome)
    assert study_names(store) == names
    assert Study(store, names[1], diary(names[1])).learner.told == [[names[1], 1]]
    with pytest.raises(NotFoundError, match="no study 'other'"):
        Study(store, "other")
    for name in ("", "..", "a\0b", "\ud800", "x" * 201, 7):
        with pytest.raises(InputError, match="name must be"):
            Study(store, name, diary())


def test_a_warm_learner_keeps_what_it_knew_through_a_rebuild(store, diary):
    warm = diary()
    warm.tell(40, 4)
    study = Study(store, "d", warm)
    study.tell(study.ask().id, 1)
    study.correct(1, 2)
    execute(store, "DELETE FROM dialin_snapshots")
    assert Study(store, "d", diary()).learner.told == [[40, 4], [1, 2]]
    assert warm.told == [[40, 4]]


@pytest.mark.usefixtures("eager_snapshots")
def test_a_changed_algorithm_rebuilds_from_the_record(store, study, diary):
    class Later(diary):
        version = 2

        def ask(self):
            return -super().ask()

        def tell(self, value, outcome):
            super().tell(value, 10 * outcome)

    study.tell(study.ask().id, 1)
    study.tell(study.ask().id, 2)
    later = Study(store, "diary", Later())
    assert later.learner.told == [[1, 10], [2, 20]]
    assert later.ask().value == -3


@pytest.mark.usefixtures("eager_snapshots")
def test_snapshots_spare_the_replay_stay_few_and_may_be_damaged(
    store, study, reopen, diary, monkeypatch
):
    for outcome in range(64):
        study.record(0, outcome)
    with monkeypatch.context() as patch:
        patch.setattr(diary, "tell", None)
        assert len(reopen().learner.told) == 64
    with open_store(store).reading() as transaction:
        assert 3 <= transaction.rows("SELECT COUNT(*) FROM dialin_snapshots")[0][0] <= 8
    execute(store, "UPDATE dialin_snapshots SET state = '{' WHERE number > 60")
    assert reopen().learner.told == study.learner.told


@pytest.mark.usefixtures("eager_snapshots")
def test_a_snapshot_that_breaks_a_later_release_is_passed_over(store, study, diary):
    class Later(diary):
        def _load(self, learnt):
            super()._load(learnt["asks"].a_field_added_since)

    study.tell(study.ask().id, 1)
    assert Study(store, "diary", Later()).ask().value == 2


def test_a_replay_puts_back_the_draws_that_were_really_made(store, diary):
    class Tossing(diary):
        def ask(self):
            self.last_draw = sum(outcome for _, outcome in self.told)
            return super().ask()

        def restore_draw(self, draw):
            self.withdrawn.append(draw)

    study = Study(store, "d", Tossing())
    for outcome in (1, 2, 4):
        study.tell(study.ask().id, outcome)
    study.correct(2, 9)
    assert study.learner.withdrawn == [3]


def test_a_newer_format_is_refused(store, study, reopen):
    execute(store, "UPDATE dialin_format SET version_num = '12'")
    with pytest.raises(StoreError, match="newer dialin, in format 12"):
        reopen()


def test_files_that_cannot_be_used_are_left_untouched(tmp_path, diary):
    newer, text = tmp_path / "newer.db", tmp_path / "notes.txt"
    with closing(sqlite3.connect(newer)) as connection:
        connection.executescript("CREATE TABLE dialin_format AS SELECT '99' AS version_num")
    text.write_text("not a database\n" * 50)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path, message in ((newer, "newer dialin"), (text, "not a database"), (tmp_path, "open")):
        with pytest.raises(StoreError, match=message):
            Study(path, "d", diary())
    with pytest.raises(NotFoundError, match=r"typo\.db does not exist"):
        Study(tmp_path / "typo.db", "d")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("password", ["sesame", "a@sesame", "sesame/a", "sesame%zz", "sesame?[a"])
def test_passwords_stay_out_of_messages(postgres, password):
    url = f"postgresql://dialin:{password}@{postgres.partition('@')[2]}"
    with pytest.raises((StoreError, InputError)) as raised:
        Study(url, "d")
    assert "sesame" not in "".join(traceback.format_exception(raised.value))


def test_a_study_travels_to_a_worker_as_its_address(store):
    from dialin import Chooser

    study = Study(store, "t", Chooser(["a", "b"]))
    ticket = pickle.loads(pickle.dumps(study)).ask()
    assert study.pending() == [ticket]
    assert "dialin:" not in repr(study)
