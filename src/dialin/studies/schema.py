"""The format's version. The tables themselves are described by the files in `migrations`."""

import threading

from dialin.ground.files import FilePath
from dialin.studies.database import WHOLE_STORE, Database
from dialin.studies.drivers import Driver
from dialin.studies.errors import NotFoundError, StoreError

FORMAT = 2
"""The newest migration. Revisions are whole numbers, so that a later one can be told as such."""

VERSION_TABLE = "dialin_format"

_MIGRATING = threading.Lock()  # Alembic keeps its context in a global.


def open_store(store: FilePath, *, create: bool = False) -> Database:
    """Connect, and bring an older store up to date. A newer one is not written to."""
    database = Database(store, create=create)
    with database.transaction():
        found = _version(database)
    if not (found or create):
        raise NotFoundError(f"{database.driver.label} holds no studies")
    if found < FORMAT:
        with database.cursor() as cursor:
            database.driver.adopt(cursor.connection)
        _migrate(database.driver)
    return database


def _version(database: Database) -> int:
    if not database.rows(database.driver.find_table, VERSION_TABLE):
        return 0
    versions = "".join(row[0] for row in database.rows(f"SELECT version_num FROM {VERSION_TABLE}"))
    if versions not in map(str, range(1, FORMAT + 1)):
        raise StoreError(
            f"{database.driver.label} was written by a newer dialin, in format {versions}; "
            f"this one reads up to format {FORMAT}. Upgrade dialin"
        )
    return int(versions)


def _migrate(driver: Driver) -> None:
    """Upgrade in one locked transaction: a crash or a rival process finds all of it or none."""
    from alembic import command
    from alembic.config import Config
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import DBAPIError

    config = Config()
    config.set_main_option("script_location", "dialin.studies:migrations")
    engine = create_engine(
        driver.dialect, creator=lambda: driver.connect(False), poolclass=NullPool
    )
    try:
        with _MIGRATING, engine.begin() as connection:
            connection.exec_driver_sql(driver.begin_writing(WHOLE_STORE))
            config.attributes.update(connection=connection, version_table=VERSION_TABLE)
            command.upgrade(config, "head")
    except DBAPIError as error:
        raise StoreError(f"cannot set up {driver.label}: {error.orig}") from None
