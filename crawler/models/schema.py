"""Open the database, and see that its schema is this version's."""

from contextlib import closing

from crawler.core.settings import Settings
from crawler.models.database import Database
from crawler.models.schema_version import HEAD, SQLITE_SCRIPT, VERSION_TABLE, refuse_newer
from crawler.models.session import Session


def open_database(settings: Settings) -> Database:
    ensure_schema(database := Database(settings))
    return database


def ensure_schema(database: Database) -> None:
    version = database.read(_version)
    if version is None and not database.postgres:
        database.close()  # SQLite changes its journal mode only for a sole connection.
        _make_sqlite(database)
        version = database.read(_version)
    if version != HEAD:
        refuse_newer(database, version)
        from crawler.models.upgrade import bring_up_to_date

        database.close()
        with database.translated():
            bring_up_to_date(database)


def _make_sqlite(database: Database) -> None:
    """From a script, because importing SQLAlchemy would be a third of a small crawl's time."""
    with database.translated(), closing(database.connect()) as connection, database.sqlite_turn():
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            connection.executescript(f"BEGIN IMMEDIATE; {SQLITE_SCRIPT.read_text()} COMMIT")


def _version(db: Session) -> str | None:
    return db.value(f"SELECT version_num FROM {VERSION_TABLE}") if db.has_table(VERSION_TABLE) else None
