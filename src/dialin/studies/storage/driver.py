"""What a database must offer, and which one a store's spelling means."""

import os
import re
from collections.abc import Sequence
from typing import Any, Protocol

from dialin.errors import InputError, refusal, require_extra
from dialin.ground.files import FilePath

WHOLE_STORE = 0
"""Stands for a study's id when a transaction creates or removes tables or studies."""

_SERVER_SETTINGS = r"(?i)(^|[\s;&?])(host|hostaddr|dbname|user|password|pwd|service|sslmode)\s*="
_MISSPELT_URL = r"[\w+:]{2,}://|postgres(ql)?:/|[^/\\:]{2,}:[^\\]*@"


class Driver(Protocol):
    address: str
    """What opens the same store from any folder. It may hold a password."""
    label: str
    """The store's name in messages, which never holds a password."""
    marker: str
    error: type[Exception]
    max_connections: int
    find_table: str
    exclude_all: str
    """SQL that, in a turn of the whole store, keeps every study's turn from straddling it."""
    by_ticket: str
    """Follows `FROM dialin_events`, to look tickets up by their index."""
    clustered: str
    """Ends the definition of a table whose rows are read in the order of their key."""

    def require(self, *, create: bool) -> None:
        """Raise `NotFoundError` if there is plainly no such store, or no place for it."""

    def connect(self) -> Any:
        """Return a cursor on a new connection."""

    def is_current(self, cursor: Any) -> bool:
        """Whether the connection still leads to what the address names."""

    def disconnect(self, cursor: Any) -> None: ...

    def release(self) -> None:
        """Let go of what the connections shared, now that the last is closed."""

    def begin_reading(self, cursor: Any) -> None: ...

    def begin_turn(self, cursor: Any, study: int) -> None:
        """Become the study's only writer."""

    def begin_changes(self, cursor: Any) -> None:
        """Within a turn, prepare to change rows."""

    def commit(self, cursor: Any) -> None:
        """Make the turn's changes durable."""

    def end(self, cursor: Any) -> None:
        """Roll back whatever is not committed, and give up all locks."""

    def insert(self, cursor: Any, table: str, rows: Sequence[Sequence[object]]) -> None: ...

    def explain(self, error: Exception) -> Exception:
        """Turn one of the database's errors into one of ours."""


def driver_for(store: FilePath) -> Driver:
    """Take a path, a URL as libpq or SQLAlchemy writes it, or libpq's `host=... dbname=...`."""
    if not isinstance(store, str | os.PathLike) or os.fspath(store) in ("", ":memory:"):
        raise refusal("store", store, "a file's path or a postgresql:// URL")
    text = os.fspath(store).removeprefix("sqlite:///")
    url = re.fullmatch(r"\s*postgres(?:ql)?(?:\+\w+)?://(.*)", text, re.DOTALL)
    if not url and re.match(_MISSPELT_URL, text.strip()) and "=" not in text.partition(":")[0]:
        raise InputError("a store's URL must be text that starts with postgresql://")
    if url or re.search(_SERVER_SETTINGS, text):
        require_extra("psycopg", "postgres")
        from dialin.studies.storage.postgres import PostgreSQL

        return PostgreSQL(f"postgresql://{url[1]}" if url else text)
    from dialin.studies.storage.sqlite import SQLite

    return SQLite(text)


def store_label(store: FilePath) -> str:
    """Name a store without its password."""
    return driver_for(store).label
