"""Stores written by earlier releases must open for ever. Never regenerate a frozen file."""

import shutil
from datetime import datetime
from pathlib import Path

import pytest

from dialin import Chooser, Study
from dialin.studies import Counts, schema, study_names

FROZEN = Path(__file__).with_name("frozen")


def test_every_format_has_a_frozen_file():
    assert len(list(FROZEN.glob("format_*.db"))) == schema.FORMAT


@pytest.mark.parametrize("frozen", sorted(FROZEN.glob("format_*.db")), ids=lambda path: path.stem)
def test_a_frozen_file_opens_and_goes_on(frozen, tmp_path):
    store = shutil.copy(frozen, tmp_path)
    assert study_names(store) == ["chooser", "planner", "seeker", "tracker"]
    chooser = Study(store, "chooser", Chooser(["east", "west"], max_period=4))
    assert [(t.id, t.status, t.value, t.outcome) for t in chooser.tickets()] == [
        (1, "told", "east", 1),
        (2, "told", "east", 0.25),
        (3, "withdrawn", "east", None),
        (4, "withdrawn", "east", None),
        (5, "expired", "east", 0),
        (6, "told", "north", 2),
    ]
    assert chooser.ticket(1).at == datetime(2027, 1, 1, 9)
    assert chooser.learner.summary()["rewards"] == 4
    for name in ("planner", "seeker", "tracker"):
        study = Study(store, name)
        study.tell(study.pending()[0].id, 3)
        study.ask()
        assert study.counts() == Counts(asked=4, open=1, told=3, expired=0, withdrawn=0)
