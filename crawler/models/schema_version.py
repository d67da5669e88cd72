"""Which version of the schema this release has, and the refusal of a newer one."""

from pathlib import Path

from crawler.core.errors import UsageError
from crawler.models.database import Database

# The last migration. It is named here so that an up-to-date database never pays for importing SQLAlchemy and Alembic.
HEAD = "0002"
VERSION_TABLE = "crawler_version"
SQLITE_SCRIPT = Path(__file__).with_name("sqlite.sql")


def refuse_newer(database: Database, version: str | None) -> None:
    """Close the database and raise UsageError, if its `version` is later than this release's."""
    if version and version > HEAD:
        database.close()
        raise UsageError(
            f"{database.name} was written by a newer crawler-cluster, and is left as it is. Upgrade this one."
        )
