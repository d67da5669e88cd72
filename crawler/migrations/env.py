"""Alembic's entry point, for `ensure_schema` and for `alembic revision --autogenerate`."""

from alembic import context
from sqlalchemy import Connection

from crawler.core.settings import Settings
from crawler.models.database import Database
from crawler.models.schema_version import VERSION_TABLE
from crawler.models.tables import metadata
from crawler.models.upgrade import exclusive


def migrate(connection: Connection) -> None:
    context.configure(connection, target_metadata=metadata, version_table=VERSION_TABLE, render_as_batch=True)
    context.run_migrations()


callers_connection = context.config.attributes.get("connection")
if callers_connection:
    migrate(callers_connection)
else:  # The `alembic` command is running.
    with exclusive(Database(Settings.load())) as own_connection:
        migrate(own_connection)
