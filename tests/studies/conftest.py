"""Every test that takes `store` runs on SQLite and, if there is a server to use, on PostgreSQL."""

import pytest

from dialin.contract import Learner
from dialin.validate import finite


@pytest.fixture
def store(any_store):
    return any_store


class _Unlisted(Learner):
    """Holds the kind while still abstract, which keeps `Diary` out of the list of learners."""

    kind = "diary"


class Diary(_Unlisted):
    """Proposes 1, 2, 3, ... and writes down all that it is told."""

    def __init__(self, label="", seed=0):
        self.label, self.seed = label, seed
        self.asks, self.told, self.withdrawn = 0, [], []

    def ask(self):
        self.asks += 1
        return self.asks

    def tell(self, value, outcome):
        self.told.append([value, finite("outcome", outcome)])

    def withdraw(self, value):
        self.withdrawn.append(value)

    def settings(self):
        return {"label": self.label, "seed": self.seed}

    def _dump(self):
        return {"asks": self.asks, "told": self.told, "withdrawn": self.withdrawn}

    def _load(self, learnt):
        vars(self).update(learnt)


@pytest.fixture
def diary():
    return Diary


@pytest.fixture
def study(store):
    from dialin import Study

    with Study(store, "diary", Diary()) as study:
        yield study


@pytest.fixture
def reopen(store):
    """Open the study again, as another process would."""
    from dialin import Study

    return lambda: Study(store, "diary", Diary())


@pytest.fixture
def eager_snapshots(monkeypatch):
    from dialin.studies.replica import Replica

    monkeypatch.setattr(Replica, "is_due", lambda replica: replica.unsaved_seconds > 0)


@pytest.fixture
def clock(monkeypatch):
    """Move the wall clock: `clock(60)` lets a minute pass."""
    import time

    real = time.time

    def advance(seconds):
        ahead = time.time() - real() + seconds
        monkeypatch.setattr(time, "time", lambda: real() + ahead)

    return advance
