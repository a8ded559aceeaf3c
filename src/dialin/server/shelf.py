"""The server's open studies, and the limits on how many there are and how large they grow."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

from dialin.contract import Learner
from dialin.errors import LimitError
from dialin.ground.files import FilePath
from dialin.studies import Listing, StoreError, Study
from dialin.studies.definition import Lifetime
from dialin.studies.listing import listings
from dialin.studies.schema import open_store

KEPT_OPEN = 64
"""Each holds a learner and a connection, of which PostgreSQL allows 100 by default."""

_EVENTS_A_TICKET = 3  # An ask, a tell and, on average, far less than one amendment.


class Shelf:
    def __init__(self, store: FilePath, max_studies: int, max_tickets: int) -> None:
        self._database = open_store(store, create=True)
        self._store = store
        self._max_studies = max_studies
        self._max_tickets = max_tickets
        self._creating = threading.Lock()
        self.open = lru_cache(KEPT_OPEN)(partial(Study, store))

    def listings(self) -> list[Listing]:
        with self._database.transaction():
            return listings(self._database)

    def is_readable(self) -> bool:
        try:
            with self._database.transaction():
                self._database.rows("SELECT 1 FROM dialin_studies LIMIT 1")
        except StoreError:
            return False
        return True

    def create(
        self, name: str, learner: Learner[Any], expire_after: Lifetime | None, default_outcome: Any
    ) -> None:
        with self._creating:
            names = [listing.name for listing in self.listings()]
            if name not in names and len(names) >= self._max_studies:
                raise LimitError(f"this server holds at most {self._max_studies:,} studies")
            Study(
                self._store,
                name,
                learner,
                expire_after=expire_after,
                default_outcome=default_outcome,
                wall_clock=learner.kind == "chooser",
            ).close()

    @contextmanager
    def growing(self, name: str, tickets: int = 0) -> Iterator[Study]:
        """Yield a study, inside a batch, if it has room for so many more tickets."""
        study = self.open(name)
        with study.batch():
            self.require_room(study, tickets)
            yield study

    def require_room(self, study: Study, tickets: int) -> None:
        most = self._max_tickets
        if study.counts().asked + tickets > most or study.revision >= _EVENTS_A_TICKET * most:
            raise LimitError(f"study {study.name!r} is at this server's limit of {most:,} tickets")
