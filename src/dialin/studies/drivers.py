"""All that differs between SQLite and PostgreSQL.

Queries go straight to each driver, as importing SQLAlchemy would add a quarter of a second to
every `dialin ask`. It is loaded only to migrate.
"""

import os
import re
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from dialin.errors import InputError, refusal, require_extra
from dialin.ground.files import FilePath
from dialin.studies.errors import NotFoundError

WAIT_SECONDS = 60
"""How long a call waits for other processes before it gives up."""


class Driver(Protocol):
    address: str
    """What opens the same store from any folder. It may hold a password."""
    label: str
    """The store's name in messages, which never holds a password."""
    dialect: str
    marker: str
    error: type[Exception]
    find_table: str
    begin_reading: str

    def connect(self, create: bool) -> Any: ...

    def begin_writing(self, study: int) -> str:
        """Return SQL that starts a transaction once this study has no other writer."""

    def insert(self, cursor: Any, table: str, rows: Sequence[Sequence[object]]) -> None: ...

    def adopt(self, connection: Any) -> None:
        """Make the lasting settings of a store that dialin is about to set up."""


class SQLite:
    dialect = "sqlite://"
    marker = "?"
    error: type[Exception] = sqlite3.Error
    find_table = "SELECT 1 FROM sqlite_master WHERE name = ?"
    begin_reading = "BEGIN"

    def __init__(self, path: str) -> None:
        self.label = path
        self.address = str(Path(path).expanduser().absolute())

    def connect(self, create: bool) -> sqlite3.Connection:
        path = Path(self.address)
        if not (path.parent if create else path).exists():
            missing = f"folder {path.parent}" if create else f"store {self.label}"
            raise NotFoundError(f"the {missing} does not exist")
        connection = sqlite3.connect(
            path, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        return connection

    def begin_writing(self, study: int) -> str:
        return "BEGIN IMMEDIATE"

    def insert(self, cursor: Any, table: str, rows: Sequence[Sequence[object]]) -> None:
        cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def adopt(self, connection: sqlite3.Connection) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while True:  # SQLite does not wait its turn for this one statement.
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if (
                    not error.sqlite_errorname.startswith("SQLITE_BUSY")
                    or time.monotonic() > deadline
                ):
                    raise
                time.sleep(0.01)


class PostgreSQL:
    dialect = "postgresql+psycopg://"
    marker = "%s"
    find_table = "SELECT 1 WHERE to_regclass(%s) IS NOT NULL"
    begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    _LOCKS = int.from_bytes(b"dial")  # Keeps these advisory locks apart from other programs'.

    def __init__(self, url: str) -> None:
        require_extra("psycopg", "postgres")
        import psycopg

        self.address = url
        self.error: type[Exception] = psycopg.Error
        patience: dict[str, Any] = {"connect_timeout": 10, "tcp_user_timeout": 30_000}
        self._parameters = patience | _parse_url(url)
        host, database = (self._parameters.get(key, "") for key in ("host", "dbname"))
        self.label = f"postgresql://{host}/{database}"

    def connect(self, create: bool) -> Any:
        import psycopg

        connection = psycopg.connect(autocommit=True, **self._parameters)
        connection.execute(f"SET synchronous_commit = on; SET lock_timeout = '{WAIT_SECONDS}s'")
        return connection

    def begin_writing(self, study: int) -> str:
        lock = f"SELECT pg_advisory_xact_lock({self._LOCKS}, {study:d})"
        return f"BEGIN ISOLATION LEVEL READ COMMITTED; {lock}"

    def insert(self, cursor: Any, table: str, rows: Sequence[Sequence[object]]) -> None:
        with cursor.copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def adopt(self, connection: Any) -> None:
        pass


def _parse_url(url: str) -> dict[str, Any]:
    """Refuse without quoting: in a malformed URL, any part may be a piece of the password."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    credentials = url.partition("://")[2].rpartition("@")[0]
    try:
        if not re.search("[@/]", credentials):
            return dict(conninfo_to_dict(url))
    except ProgrammingError:
        pass
    raise InputError(
        "the store's URL must look like postgresql://user:password@host:port/database, "
        "with any @, / or % inside a part written as %40, %2F or %25"
    )


def driver_for(store: FilePath) -> Driver:
    """Choose by the store's spelling: a path, or a URL as libpq or SQLAlchemy writes it."""
    if not isinstance(store, str | os.PathLike) or os.fspath(store) in ("", ":memory:"):
        raise refusal("store", store, "a file's path or a postgresql:// URL")
    text = os.fspath(store).removeprefix("sqlite:///")
    if url := re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?://(.*)", text, re.DOTALL):
        return PostgreSQL(f"postgresql://{url[1]}")
    if re.match(r"[\w+]{2,}://|postgres(ql)?:/", text):
        raise InputError("a store's URL must be text that starts with postgresql://")
    return SQLite(text)
