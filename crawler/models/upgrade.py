"""Create or upgrade the schema on first use, safely when many workers start at once."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, NullPool, create_engine, inspect, text

from crawler.core.errors import UsageError
from crawler.core.settings import Settings
from crawler.models import backlog
from crawler.models.database import Database
from crawler.models.schema_version import HEAD, SQLITE_SCRIPT, VERSION_TABLE, refuse_newer
from crawler.models.tables import metadata

if TYPE_CHECKING:
    from alembic.config import Config

_ADVISORY_LOCK = 0x637261776C6572
# Vacuum after a fixed number of changes: a fifth of a ten-million-row table is far too late for a queue.
VACUUM_SETTINGS = [
    f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = {changes})"
    for table, changes in (("urls", 100_000), ("sites", 10_000), ("hosts", 10_000), ("batches", 1000))
]


def bring_up_to_date(database: Database) -> None:
    with exclusive(database) as connection:
        refuse_newer(database, version := _version(connection))  # A newer worker may have got there first.
        if version is None:
            _create(connection, database)
        elif version != HEAD:
            from alembic.command import upgrade

            upgrade(alembic_config(connection), HEAD)


def connected(database: Database) -> Connection:
    dialect = "postgresql+psycopg2://" if database.postgres else "sqlite://"
    return create_engine(dialect, creator=database.connect, poolclass=NullPool).connect()


@contextmanager
def exclusive(database: Database) -> Iterator[Connection]:
    """A transaction for changing the schema, which only one process is in at a time."""
    with connected(database) as connection, nullcontext() if database.postgres else database.sqlite_turn():
        if database.postgres:
            connection.exec_driver_sql(f"BEGIN; SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
        else:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        try:
            yield connection
        except BaseException:
            connection.invalidate()
            raise
        connection.exec_driver_sql("COMMIT")


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "crawler:migrations")
    return config


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))  # type: ignore[no-any-return]


def _create(connection: Connection, database: Database) -> None:
    """The same as running every migration, which a test checks, but quicker."""
    if taken := sorted(set(inspect(connection).get_table_names()) & set(metadata.tables)):
        raise UsageError(f"{database.name} already has a table named {taken[0]}. Give the crawler an empty database.")
    metadata.create_all(connection, checkfirst=False)
    for statement in (
        *(VACUUM_SETTINGS if database.postgres else ()),
        backlog.view_sql(database.postgres),
        f"CREATE TABLE IF NOT EXISTS {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)",
        f"INSERT INTO {VERSION_TABLE} VALUES ('{HEAD}')",
    ):
        connection.exec_driver_sql(statement)


def sqlite_script() -> str:
    """What makes an empty SQLite database into one of today's."""
    with create_engine("sqlite://").connect() as connection:
        _create(connection, Database(Settings(Path())))
        sql = "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL AND name != 'sqlite_sequence'"
        sql += " ORDER BY type = 'view', tbl_name, type DESC, name"
        made = [re.sub(r"[ \t]+\n", "\n", each).strip().expandtabs(4) for each in connection.scalars(text(sql))]
    statements = ";\n".join([*made, f"INSERT INTO {VERSION_TABLE} VALUES ('{HEAD}')"])
    return f"-- Made from tables/ by: python -m crawler.models.upgrade\n{statements};\n"


if __name__ == "__main__":
    SQLITE_SCRIPT.write_text(sqlite_script())
