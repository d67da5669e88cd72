"""The schema makes itself, and the migrations and the tables describe the same one."""

import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.command import upgrade
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from crawler.core.errors import UsageError
from crawler.models import schema
from crawler.models import upgrade as upgrading
from crawler.models.database import Database
from crawler.models.schema_version import SQLITE_SCRIPT
from crawler.models.tables import metadata
from crawler.models.upgrade import sqlite_script

# Imports once and then forks, so that the ten really arrive together.
TEN_WORKERS = """
import multiprocessing, pathlib, sys
import psycopg2, sqlalchemy.dialects.postgresql, sqlalchemy.dialects.sqlite
from crawler.core.settings import Settings
from crawler.models import cluster, schema, upgrade

def work(number):
    barrier.wait()
    database = schema.open_database(Settings(pathlib.Path(sys.argv[1]), sys.argv[2] or None))
    database.write(cluster.beat, f"worker {number}", ["fetch"])

forking = multiprocessing.get_context("fork")
barrier = forking.Barrier(10)
for number in range(10):
    forking.Process(target=work, args=(number,)).start()
"""
POSTGRES_CATALOGUE = (
    """SELECT table_name, column_name, rank() OVER (PARTITION BY table_name ORDER BY ordinal_position),
        data_type, is_nullable, column_default
        FROM information_schema.columns WHERE table_schema = 'public' AND table_name != :version""",
    "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename != :version",
    """SELECT relname, reloptions::text FROM pg_class
        WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relname != :version""",
)
SQLITE_CATALOGUE = ("SELECT name, sql FROM sqlite_master WHERE tbl_name != :version",)


def catalogue(database):
    queries = POSTGRES_CATALOGUE if database.postgres else SQLITE_CATALOGUE
    rows = [row for sql in queries for row in database.query(sql, version=schema.VERSION_TABLE)]
    lines = (" ".join(" ".join(map(str, row)).split()) for row in rows)
    lines = (line.replace(" ,", ",").replace(" )", ")") for line in lines)  # SQLite spaces an added column its own way.
    return {line.replace("(false)", "false") for line in lines}  # Alembic brackets a default.


def migrated(settings):
    with upgrading.exclusive(database := Database(settings)) as connection:
        upgrade(upgrading.alembic_config(connection), "head")
    return database


def test_ten_processes_may_create_it_at_once(settings):
    command = [sys.executable, "-c", TEN_WORKERS, settings.data, settings.database_url or ""]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    with closing(Database(settings)) as database:
        assert database.query("SELECT count(*) FROM workers") == [(10,)]
        assert database.query(f"SELECT * FROM {schema.VERSION_TABLE}") == [(schema.HEAD,)]


def test_a_newer_schema_is_refused(rig):
    rig.db.write(lambda db: db.rows(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(UsageError, match=r"newer.*Upgrade"):
        schema.ensure_schema(rig.db)


def test_somebody_elses_table_is_left_alone(settings):
    with closing(Database(settings)) as database:
        database.write(lambda db: db.rows("CREATE TABLE pages (title text)"))
        before = catalogue(database)
        with pytest.raises(UsageError, match="table named pages"):
            schema.ensure_schema(database)
        assert catalogue(database) == before


def test_head_is_alembics_only_head():
    assert ScriptDirectory.from_config(upgrading.alembic_config(None)).get_heads() == [schema.HEAD]


def test_the_migrations_have_not_drifted_from_the_tables(settings):
    options = {"version_table": schema.VERSION_TABLE, "compare_type": True}
    with closing(migrated(settings)) as database, upgrading.connected(database) as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []


def test_creating_and_migrating_give_the_same_schema(rig, request, tmp_path):
    """Alembic's own comparison sees neither a partial index's condition nor a table's options."""
    with ExitStack() as stack:
        other = replace(rig.settings, data=tmp_path / "other")
        if other.database_url:
            server = request.getfixturevalue("postgres")
            other = replace(other, database_url=server.create_database())
            stack.callback(server.drop_database, other.database_url)
        created = catalogue(rig.db)
        assert catalogue(stack.enter_context(closing(migrated(other)))) == created
    assert any("urls_pages" in line and "WHERE" in line for line in created)


def test_the_script_for_a_new_sqlite_database_is_todays():
    assert SQLITE_SCRIPT.read_text() == sqlite_script()
