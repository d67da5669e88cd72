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
from crawler.models.database import Database
from crawler.models.schema import ensure_schema
from crawler.models.schema_version import HEAD, SQLITE_SCRIPT, VERSION_TABLE
from crawler.models.tables import metadata
from crawler.models.upgrade import alembic_config, connect, exclusive, sqlite_script

pytestmark = pytest.mark.no_tables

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
    """One line for each thing in the database's schema."""
    queries = POSTGRES_CATALOGUE if database.postgres else SQLITE_CATALOGUE
    lines = set()
    for sql in queries:
        lines.update(normalised(row) for row in database.query(sql, version=VERSION_TABLE))
    return lines


def normalised(row):
    words = " ".join(map(str, row)).split()
    line = " ".join(words)
    line = line.replace(" ,", ",").replace(" )", ")")  # SQLite spaces an added column its own way.
    return line.replace("(false)", "false")  # Alembic brackets a default.


def migrated(settings):
    """A database that was made by running every migration."""
    database = Database(settings)
    with exclusive(database) as connection:
        upgrade(alembic_config(connection), "head")
    return database


def test_ten_processes_may_create_it_at_once(settings):
    command = [sys.executable, "-c", TEN_WORKERS, settings.data, settings.database_url or ""]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    with closing(Database(settings)) as database:
        assert database.query("SELECT count(*) FROM workers") == [(10,)]
        assert database.query(f"SELECT * FROM {VERSION_TABLE}") == [(HEAD,)]


def test_a_newer_schema_is_refused(rig):
    rig.db.write(lambda db: db.rows(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(UsageError, match=r"newer.*Upgrade"):
        ensure_schema(rig.db)


def test_somebody_elses_table_is_left_alone(settings):
    with closing(Database(settings)) as database:
        database.write(lambda db: db.rows("CREATE TABLE pages (title text)"))
        before = catalogue(database)
        with pytest.raises(UsageError, match="table named pages"):
            ensure_schema(database)
        assert catalogue(database) == before


def test_head_is_alembics_only_head():
    assert ScriptDirectory.from_config(alembic_config(connection=None)).get_heads() == [HEAD]


def test_the_migrations_have_not_drifted_from_the_tables(settings):
    options = {"version_table": VERSION_TABLE, "compare_type": True}
    with closing(migrated(settings)) as database, connect(database) as connection:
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
