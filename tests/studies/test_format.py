"""Stores written by earlier releases must open for ever. Never regenerate a frozen file."""

import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import psycopg
import pytest

from dialin import Chooser, Study
from dialin.studies import Counts, NotFoundError, schema, study_names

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


def test_a_frozen_key_is_still_known(tmp_path):
    study = Study(shutil.copy(FROZEN / "format_3.db", tmp_path), "planner")
    assert study.ask(key="frozen").id == 3


def put_in_place(frozen, store):
    """Do as `cp` would, or as `psql` would with the output of `pg_dump --clean`."""
    if isinstance(store, Path):
        shutil.copyfile(frozen, store)
        return
    with (
        closing(sqlite3.connect(f"{frozen.as_uri()}?immutable=1", uri=True)) as source,
        psycopg.connect(store) as target,
    ):
        tables = ("dialin_format", "dialin_studies", "dialin_events", "dialin_snapshots")
        target.execute(f"DROP TABLE IF EXISTS {', '.join(tables)}")
        for steps in schema._MIGRATIONS[: int(frozen.stem[-1])]:
            target.execute(";".join(steps).format(clustered=""))
        target.execute("DELETE FROM dialin_format")
        for table in tables:
            with target.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in source.execute(f"SELECT * FROM {table}"):
                    copy.write_row(row)


@pytest.mark.parametrize("number", [1, 2])
def test_an_earlier_format_opens_even_when_restored_over_a_store_in_use(store, number):
    in_use = []
    for _ in range(2):
        put_in_place(FROZEN / f"format_{number}.db", store)
        in_use.append(study := Study(store, "planner"))
        study.tell(study.ask().id, 3)
        assert study.counts() == Counts(asked=4, open=1, told=3, expired=0, withdrawn=0)
    with pytest.raises(NotFoundError, match="store replaced"):
        in_use[0].ask()
