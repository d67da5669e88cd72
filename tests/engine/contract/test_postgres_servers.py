"""Postgres as people run it: behind a proxy that may hang, behind a pooler, and set up in ways that will not do."""

import os
import signal
import threading
from contextlib import closing

import psycopg2
import pytest

from crawler.core.errors import UnavailableError, UsageError
from crawler.core.settings import Settings
from crawler.models import cluster, postgres_driver, postgres_watch
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.tasks import periodic
from tests.support.deployment import one_line
from tests.support.relay import PgBouncer, Relay

pytestmark = pytest.mark.no_tables


@pytest.fixture(autouse=True, scope="module")
def impatience():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(postgres_watch, "LOOK_EVERY", 0.1)
        patch.setattr(postgres_watch, "PATIENCE", 0.6)
        patch.setattr(postgres_watch, "_unstarted", threading.Lock())  # An earlier thread may be in a long sleep.
        yield


@pytest.fixture
def relay(postgres_url):
    with closing(Relay(postgres_url)) as relay:
        yield relay


def test_a_hang_fails_the_statement_and_is_logged_with_its_end(relay, tmp_path, caplog):
    def hang(db):
        relay.is_hanging = True
        db.value("SELECT 1")

    with closing(Database(Settings(tmp_path, relay.url + "?connect_timeout=1"))) as database:
        with pytest.raises(UnavailableError, match="has not answered"):
            database.read(hang)
        relay.is_hanging = False
        assert database.query("SELECT 1") == [(1,)]

    lost, back = caplog.messages
    assert lost.startswith(f"Lost {database.name}") and back.startswith(f"{database.name} is back")


def test_one_connection_that_hangs_in_a_copy_is_left_with_no_locks(relay, tmp_path):
    with closing(Database(Settings(tmp_path, relay.url))) as database:
        database.write(lambda db: db.execute("CREATE TABLE numbers (id int)"))
        relay.hangs_after = b"COPY numbers"
        with pytest.raises(UnavailableError, match="has not answered"):
            database.write(lambda db: db.copy("numbers", "id int", [(number,) for number in range(10)]))

        database.write(lambda db: db.execute("SET LOCAL lock_timeout = '30s'; DROP TABLE numbers"))


def test_a_long_wait_for_a_lock_goes_on_even_when_the_server_is_full(postgres_url, tmp_path):
    with closing(psycopg2.connect(postgres_url)) as rival:
        rival.autocommit = True
        role = rival.info.dbname
        rival.cursor().execute(f"CREATE ROLE {role} LOGIN CONNECTION LIMIT 1; SELECT pg_advisory_lock(1)")
        with closing(Database(Settings(tmp_path, postgres_url.replace("postgres@", f"{role}@")))) as database:
            threading.Timer(1.2, rival.close).start()
            assert database.query("SELECT 1 FROM pg_advisory_xact_lock(1)") == [(1,)]
            assert rival.closed


def test_transaction_pooling_has_our_settings_and_leaves_none_behind(postgres_url, tmp_path):
    with PgBouncer(postgres_url) as pooler, closing(open_database(Settings(tmp_path, pooler.url))) as database:
        with closing(psycopg2.connect(pooler.url)) as other_program:
            cursor = other_program.cursor()
            cursor.execute("SHOW enable_seqscan")  # This takes our session, so we are given a new one.
            assert cursor.fetchall() == [("on",)]
            assert database.query("SHOW enable_seqscan") == [("off",)]
        assert database.query("SELECT 1 FROM pg_sleep(1.2)") == [(1,)]


def test_statement_pooling_is_refused(postgres_url, tmp_path):
    with PgBouncer(postgres_url, mode="statement") as pooler, pytest.raises(UnavailableError, match="pool_mode"):
        open_database(Settings(tmp_path, pooler.url))


def test_a_pooler_that_is_frozen_fails_the_statement(postgres_url, tmp_path):
    with (
        PgBouncer(postgres_url) as pooler,
        closing(open_database(Settings(tmp_path, pooler.url + "?connect_timeout=1"))) as database,
    ):
        pooler.process.send_signal(signal.SIGSTOP)
        with pytest.raises(UnavailableError):
            database.write(cluster.identity)


def test_a_thread_that_waits_for_postgres_does_not_hold_up_a_fork(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setattr(periodic, "_FORK_PATIENCE", 0.1)
    has_begun, has_forked = threading.Event(), threading.Event()

    def work(db):
        has_begun.set()
        has_forked.wait(60)
        answers.append(db.value("SELECT :has_forked", has_forked=has_forked.is_set()))

    answers = []
    with closing(Database(Settings(tmp_path, postgres_url))) as database:
        thread = periodic.PeriodicThread("test", 60, lambda: database.read(work), database)
        thread.start()
        has_begun.wait()
        child = os.fork()
        if not child:
            os._exit(0)
        has_forked.set()
        os.waitpid(child, 0)
        assert thread.stop()
    assert answers == [True]


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_cannot_hold_any_text_is_refused(postgres, laptop, encoding):
    postgres._execute(f"CREATE DATABASE in_{encoding} ENCODING {encoding} TEMPLATE template0")
    url = postgres._url_of(f"in_{encoding.lower()}")
    assert f"encoding {encoding}" in one_line(laptop.cli("list", status=2, CRAWLER_DATABASE_URL=url))


def test_the_clients_own_encoding_is_overruled(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    with closing(Database(Settings(tmp_path, postgres_url))) as database:
        assert database.query("SELECT length(:text)", text="it\u2019s") == [(4,)]


def test_an_old_server_is_refused(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setattr(postgres_driver, "_OLDEST_VERSION", 99)
    with pytest.raises(UsageError, match=r"is version \d+.*99 or later"):
        open_database(Settings(tmp_path, postgres_url))


@pytest.mark.parametrize(
    ("rest", "advice"),
    [
        ("me:secret@127.0.0.1/db?sslmode=require&pgbouncer=true", "no connection parameter 'pgbouncer'"),
        ("me:secret@127.0.0.1/db?sslmode", "parameter 'sslmode' a valid value"),
        ("me:1/a?secret=b@127.0.0.1/db", "Percent-encode the password"),
        ("127.0.0.1/db?password=a&secret=b", "Percent-encode the password"),
        ("me:a@secret@127.0.0.1/db", "Percent-encode the password"),
        ("127.0.0.1:port/db", "host and port"),
    ],
)
def test_a_bad_url_gets_advice_that_fits_and_quotes_no_password(tmp_path, rest, advice):
    with pytest.raises(UsageError, match=advice) as refusal:
        Database(Settings(tmp_path, f"postgresql://{rest}"))
    assert "secret" not in str(refusal.value)
