"""What a store holds, read without loading any learner."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from dialin.contract import Plain
from dialin.ground.files import FilePath
from dialin.studies.schema import open_store
from dialin.studies.storage.store import Transaction
from dialin.studies.tally import Tally, up_to_date

_LISTINGS = """
SELECT name, kind, uid, settings, id, tally FROM dialin_studies JOIN dialin_tallies USING (uid)
"""


@dataclass(frozen=True)
class Listing:
    name: str
    kind: str
    tickets: int
    last_used: datetime | None
    uid: str
    revision: int
    open: int
    told: int
    last_told: datetime | None
    settings: Plain

    def to_plain(self) -> Plain:
        times = {"last_used": self.last_used, "last_told": self.last_told}
        return vars(self) | {key: time and time.isoformat() for key, time in times.items()}


def list_studies(store: FilePath) -> list[Listing]:
    """Describe the studies in a store, sorted by name."""
    with open_store(store).reading() as transaction:
        return listings(transaction)


def study_names(store: FilePath) -> list[str]:
    return [listing.name for listing in list_studies(store)]


def listings(transaction: Transaction) -> list[Listing]:
    rows = sorted(transaction.rows(_LISTINGS))
    return [_listing(up_to_date(transaction, study, tally), *rest) for *rest, study, tally in rows]


def _listing(tally: Tally, name: str, kind: str, uid: str, settings: str) -> Listing:
    counts = tally.counts()
    used, told = (_moment(time) for time in (tally.mark, tally.last_told))
    numbers = (tally.position, counts.open, counts.told)
    return Listing(name, kind, counts.asked, used, uid, *numbers, told, json.loads(settings))


def _moment(time: float | None) -> datetime | None:
    return datetime.fromtimestamp(time, UTC) if time else None
