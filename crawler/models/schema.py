"""Open the database, and see that its schema is this version's."""

from crawler.core.settings import Settings
from crawler.models.database import Database
from crawler.models.session import Session

HEAD = "0001"  # Named here so that an up-to-date database never pays for importing SQLAlchemy and Alembic.
VERSION_TABLE = "crawler_version"


def open_database(settings: Settings) -> Database:
    ensure_schema(database := Database(settings))
    return database


def ensure_schema(database: Database) -> None:
    if database.read(_version) != HEAD:
        from crawler.models.upgrading import bring_up_to_date

        database.close()  # SQLite changes its journal mode only for a sole connection.
        with database.translated():
            bring_up_to_date(database)


def _version(db: Session) -> str | None:
    return db.value(f"SELECT version_num FROM {VERSION_TABLE}") if db.has_table(VERSION_TABLE) else None
