"""The tables, as the steps that lead from each format to the next."""

import secrets

from dialin.ground.files import FilePath
from dialin.studies.errors import NotFoundError, StoreError
from dialin.studies.storage.driver import WHOLE_STORE
from dialin.studies.storage.store import Store, Transaction, store_at
from dialin.studies.tally import count_events

RARE = "action NOT IN ('ask', 'tell', 'record')"
"""A query that holds this condition, letter for letter, can use the index of the other events."""

_MIGRATIONS = (
    (
        "CREATE TABLE dialin_format (version_num VARCHAR(32) PRIMARY KEY)",
        "INSERT INTO dialin_format VALUES ('0')",
        "CREATE TABLE dialin_studies (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,"
        " kind TEXT NOT NULL, settings TEXT NOT NULL, expiry TEXT NOT NULL, warm_state TEXT)",
        "CREATE TABLE dialin_events (study INTEGER, number BIGINT, action TEXT NOT NULL,"
        " ticket BIGINT NOT NULL, time DOUBLE PRECISION NOT NULL, detail TEXT NOT NULL,"
        " PRIMARY KEY (study, number)) {clustered}",
        "CREATE INDEX dialin_events_by_ticket ON dialin_events (study, ticket, number)",
        "CREATE TABLE dialin_snapshots (study INTEGER, number BIGINT, state TEXT NOT NULL,"
        " PRIMARY KEY (study, number))",
    ),
    ("ALTER TABLE dialin_studies ADD COLUMN wall_clock BOOLEAN NOT NULL DEFAULT FALSE",),
    (
        "ALTER TABLE dialin_studies ADD COLUMN uid TEXT",
        # Restoring a dump of an earlier format leaves these behind.
        "DROP TABLE IF EXISTS dialin_tallies",
        "DROP TABLE IF EXISTS dialin_keys",
        "DROP TABLE IF EXISTS dialin_sums",
        "CREATE TABLE dialin_sums (study INTEGER, cell TEXT, held TEXT NOT NULL,"
        " PRIMARY KEY (study, cell)) {clustered}",
        "CREATE TABLE dialin_tallies (uid TEXT PRIMARY KEY, tally TEXT NOT NULL) {clustered}",
        "CREATE TABLE dialin_keys (study INTEGER, key TEXT, request TEXT NOT NULL,"
        " ticket BIGINT NOT NULL, expires DOUBLE PRECISION, PRIMARY KEY (study, key)) {clustered}",
        "CREATE INDEX dialin_keys_by_expiry ON dialin_keys (expires) WHERE expires IS NOT NULL",
        f"CREATE INDEX dialin_rare_events ON dialin_events (study, ticket, number) WHERE {RARE}",
    ),
)
FORMAT = len(_MIGRATIONS)


def open_store(address: FilePath, *, create: bool = False) -> Store:
    """Connect, and bring an older store up to date. A newer one is not written to."""
    store = store_at(address)
    store.driver.require(create=create)
    check_format(store, create=create)
    return store


def check_format(store: Store, *, create: bool = False) -> None:
    with store.reading() as transaction:
        found = format_of(transaction)
    if not (found or create):
        raise NotFoundError(f"{store.driver.label} holds no studies")
    if found < FORMAT:
        with store.writing(WHOLE_STORE) as transaction:  # A crash leaves all of it or none.
            for steps in _MIGRATIONS[format_of(transaction) :]:
                for sql in steps:
                    transaction.run(sql.format(clustered=store.driver.clustered))
            _give_identities(transaction)
            transaction.run("UPDATE dialin_format SET version_num = ?", str(FORMAT))
    store.format_checked = True


def new_uid() -> str:
    return secrets.token_hex(12)


def _give_identities(transaction: Transaction) -> None:
    for (study,) in transaction.rows("SELECT id FROM dialin_studies WHERE uid IS NULL"):
        uid = new_uid()
        transaction.run("UPDATE dialin_studies SET uid = ? WHERE id = ?", uid, study)
        transaction.insert("dialin_tallies", [(uid, count_events(transaction, study).to_json())])


def ready(store: Store) -> Store:
    """Return a store that was opened earlier, and may have been restored since."""
    if not store.format_checked:
        try:
            check_format(store)
        except NotFoundError:
            raise StoreError(f"{store.driver.label} was emptied while in use") from None
    return store


def format_of(transaction: Transaction) -> int:
    if not transaction.rows(transaction.driver.find_table, "dialin_format"):
        return 0
    versions = "".join(row[0] for row in transaction.rows("SELECT version_num FROM dialin_format"))
    if versions not in map(str, range(1, FORMAT + 1)):
        raise StoreError(
            f"{transaction.driver.label} was written by a newer dialin, in format {versions}; "
            f"this one reads up to format {FORMAT}. Upgrade dialin"
        )
    return int(versions)
