"""`dialin delete`, `backup` and `restore`, all safe while the store is in use."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from dialin.cli.output import option
from dialin.cli.study import DEFAULT_STORE, Name, StoreOption, argument

YesFlag = Annotated[bool, option("--yes", None, "Do not ask first at a terminal.")]


def delete(name: Name, *, store: StoreOption = DEFAULT_STORE, yes: YesFlag = False) -> None:
    """Remove a study and its whole record."""
    from dialin.studies import Study

    with Study(store, name) as study:
        _confirm(f"Delete {name!r} and its {study.counts().asked:,} tickets?", yes)
        study.delete()


def backup(
    file: Annotated[Path, argument("FILE", "A new file.")], *, store: StoreOption = DEFAULT_STORE
) -> None:
    """Copy all of a store's studies, as of one moment, to a file that is itself a store."""
    from dialin import studies

    studies.backup(store, file)


def restore(
    source: Annotated[str, argument("FILE|URL", "A backup, or any other store.")],
    *,
    store: StoreOption = DEFAULT_STORE,
    yes: YesFlag = False,
) -> None:
    """Replace all of a store's studies with those of a backup."""
    from dialin import studies

    _confirm(f"Replace every study in {studies.store_label(store)}?", yes)
    studies.restore(store, source)


def _confirm(question: str, yes: bool) -> None:
    if sys.stdin.isatty() and not yes:
        typer.confirm(question, abort=True, err=True)
