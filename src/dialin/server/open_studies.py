"""The server's open studies, and the limits on how many there are and how large they grow."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar

from dialin.contract import Learner
from dialin.errors import DialinError, LimitError
from dialin.ground.files import FilePath
from dialin.learners import TOOLS
from dialin.studies import Listing, NotFoundError, Study
from dialin.studies.definition import Lifetime, rehearse
from dialin.studies.errors import GoneError
from dialin.studies.listing import listings
from dialin.studies.schema import open_store, ready
from dialin.studies.storage.waiting import Patience

KEPT_OPEN = 64
"""Each holds a learner in memory. They share a few connections."""

_EVENTS_A_TICKET = 3  # An ask, a tell and, on average, far less than one amendment.
_PROBE_SECONDS = 2

T = TypeVar("T")


class OpenStudies:
    def __init__(self, store: FilePath, max_studies: int, max_tickets: int) -> None:
        self._store = open_store(store, create=True)
        self._address = store
        self.label = self._store.driver.label
        self._max_studies = max_studies
        self._max_tickets = max_tickets
        self._creating = threading.Lock()
        self._finding = threading.Lock()
        self._open: OrderedDict[str, Study] = OrderedDict()

    def open(self, name: str) -> Study:
        """Return the study that has this name now."""
        return self.use(name, lambda study: (study.revision, study)[1])

    def use(self, name: str, call: Callable[[Study], T]) -> T:
        try:
            return call(self._find(name))
        except GoneError:
            with self._finding:
                self._open.pop(name, None)
            return call(self._find(name))

    def _find(self, name: str) -> Study:
        with self._finding:
            if study := self._open.get(name):
                self._open.move_to_end(name)
                return study
        with ready(self._store).reading():
            pass  # A store that has gone is an outage, where a study that has gone is not.
        study = Study(self._address, name)
        with self._finding:
            study = self._open.setdefault(name, study)
            if len(self._open) > KEPT_OPEN:
                self._open.popitem(last=False)
        return study

    def listings(self) -> list[Listing]:
        with ready(self._store).reading() as transaction:
            return listings(transaction)

    def is_readable(self) -> bool:
        try:
            with Patience(_PROBE_SECONDS), self._store.reading(probe=True) as transaction:
                transaction.rows("SELECT 1 FROM dialin_studies LIMIT 1")
        except DialinError:
            return False
        return True

    def create(
        self, name: str, learner: Learner[Any], expire_after: Lifetime | None, default_outcome: Any
    ) -> None:
        wall_clock = TOOLS[learner.kind].wall_clock
        rehearse(learner, wall_clock=wall_clock)
        with self._creating:
            names = [listing.name for listing in self.listings()]
            if name not in names and len(names) >= self._max_studies:
                raise LimitError(f"this server holds at most {self._max_studies:,} studies")
            Study(
                self._address,
                name,
                learner,
                expire_after=expire_after,
                default_outcome=default_outcome,
                wall_clock=wall_clock,
            )

    def require_room(self, study: Study, tickets: int = 0) -> None:
        most = self._max_tickets
        if (events := study.revision) + tickets <= most:
            return  # There are never more tickets than events.
        held = study.counts().asked  # Imports may have taken it past the limit.
        if (tickets and held + tickets > most) or events >= _EVENTS_A_TICKET * max(most, held):
            raise LimitError(f"study {study.name!r} is at this server's limit of {most:,} tickets")


def require_uid(study: Study, uid: str | None) -> Study:
    """Keep a request that was meant for a deleted study from reaching its namesake."""
    if uid not in (None, study.uid):
        raise NotFoundError(f"study {study.name!r} was deleted, and another has its name now")
    return study
