"""PostgreSQL. Nothing outlasts a transaction, so a pooler may hand each to another backend."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from dialin.errors import InputError
from dialin.studies.errors import StoreError
from dialin.studies.storage.waiting import seconds_left, too_busy

_LOCKS = int.from_bytes(b"dial")  # Keeps these advisory locks apart from other programs'.


class PostgreSQL:
    marker = "%s"
    error: type[Exception] = psycopg.Error
    max_connections = 8
    find_table = "SELECT 1 FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)"
    exclude_all = "LOCK TABLE dialin_events"
    by_ticket = clustered = ""

    def __init__(self, address: str) -> None:
        self.address = address
        defaults = {"connect_timeout": 10, "tcp_user_timeout": 30_000}
        self._parameters: dict[str, Any] = defaults | _parse(address) | {"client_encoding": "UTF8"}
        host, database = (self._parameters.get(key, "") for key in ("host", "dbname"))
        self.label = f"postgresql://{host}/{database}"

    def require(self, *, create: bool) -> None:
        pass

    def connect(self) -> Any:
        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._parameters).cursor()

    def is_current(self, cursor: Any) -> bool:
        return True

    def disconnect(self, cursor: Any) -> None:
        cursor.connection.close()

    def release(self) -> None:
        pass

    def begin_reading(self, cursor: Any) -> None:
        cursor.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_local_settings()}")

    def begin_turn(self, cursor: Any, study: int) -> None:
        try:
            cursor.execute(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
                f"{_local_settings()}; SELECT pg_advisory_xact_lock({_LOCKS}, {study:d})"
            )
        except psycopg.errors.LockNotAvailable:
            raise too_busy(self.label) from None

    def begin_changes(self, cursor: Any) -> None:
        pass

    def commit(self, cursor: Any) -> None:
        cursor.execute("COMMIT")

    def end(self, cursor: Any) -> None:
        cursor.connection.rollback()

    def insert(self, cursor: Any, table: str, rows: Sequence[Sequence[object]]) -> None:
        with cursor.copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def explain(self, error: Exception) -> Exception:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return too_busy(self.label)
        if isinstance(error, psycopg.errors.UntranslatableCharacter):
            return InputError(
                f"the encoding of {self.label} cannot hold this name; choose another name, "
                "or a database in UTF8"
            )
        return StoreError(f"{self.label}: {' '.join(str(error).split())}")


def _local_settings() -> str:
    """Every query has an index in the order it needs, which a planner without statistics misses."""
    return (
        f"SET LOCAL lock_timeout = {1 + int(1000 * seconds_left())}; "
        "SET LOCAL enable_sort = off; SET LOCAL jit = off"
    )


def _parse(address: str) -> dict[str, Any]:
    """Refuse without quoting: in a malformed address, any part may be a piece of the password."""
    is_url = address.startswith("postgresql://")
    credentials = address.partition("://")[2].rpartition("@")[0]
    with suppress(psycopg.ProgrammingError):
        parameters = conninfo_to_dict(address)
        shown = " ".join(str(parameters.get(key, "")) for key in ("host", "dbname", "user", "port"))
        if not (is_url and re.search("[@/]", credentials)) and "=" not in shown:
            return dict(parameters)
    raise InputError(
        "the store's URL must look like postgresql://user:password@host:port/database, "
        "with any @, / or % inside a part written as %40, %2F or %25"
        if is_url
        else "the store's settings must look like host=... dbname=... user=..., with spaces "
        "between them; for a file of such a name, start its path with ./"
    )
