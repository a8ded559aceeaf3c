"""What a store holds, read without loading any learner."""

from contextlib import closing
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from dialin.contract import Plain
from dialin.ground.files import FilePath
from dialin.studies.database import Database
from dialin.studies.schema import open_store

_LISTINGS = """
SELECT name, kind,
    (SELECT MAX(ticket) FROM dialin_events WHERE study = dialin_studies.id),
    (SELECT time FROM dialin_events WHERE study = dialin_studies.id ORDER BY number DESC LIMIT 1)
FROM dialin_studies
"""


@dataclass(frozen=True)
class Listing:
    name: str
    kind: str
    tickets: int
    last_used: datetime | None

    def to_plain(self) -> Plain:
        return asdict(self) | {"last_used": self.last_used and self.last_used.isoformat()}


def list_studies(store: FilePath) -> list[Listing]:
    """Describe the studies in a store, sorted by name."""
    with closing(open_store(store)) as database, database.transaction():
        return listings(database)


def study_names(store: FilePath) -> list[str]:
    return [listing.name for listing in list_studies(store)]


def listings(database: Database) -> list[Listing]:
    return [
        Listing(name, kind, tickets or 0, time and datetime.fromtimestamp(time, UTC))
        for name, kind, tickets, time in sorted(database.rows(_LISTINGS))
    ]
