"""Connections and transactions.

To stay clear of deadlocks, every transaction takes its locks in this order, and the rows of one table by key:
its lease, batches, new URLs, existing URLs, pages, hosts, sites, the run, and last its index and sink.
"""

import fcntl
import random
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from crawler.core.errors import DiskFullError, UnavailableError, UsageError
from crawler.core.settings import Settings, without_password
from crawler.models.session import Rows, Session

P = ParamSpec("P")
T = TypeVar("T")

_POSTGRES_SETUP = """
    SET jit = off;
    SET client_encoding = 'UTF8';
    -- A frozen worker must not hold its locks for longer than its lease.
    SET idle_in_transaction_session_timeout = '20s';
    -- Queue tables change size faster than their statistics do, and every statement here has an index to use.
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
"""
_SQLITE_SETUP = ("synchronous = NORMAL", "cache_size = -32000", "wal_autocheckpoint = 4000", "temp_store = MEMORY")
_CONFLICT_CODES = ("40001", "40P01")
_CONFLICT_TRIES = 50
_IDLE = 2  # Connections to keep.


class ConflictError(Exception):
    """Another transaction got there first. This one is rolled back and run again."""


class Database:
    """Make one for each process: connections do not survive a fork."""

    def __init__(self, settings: Settings) -> None:
        self.postgres = settings.database_url is not None
        self._path = settings.sqlite_path
        self._offset: float | None = None
        self._driver: Any = sqlite3
        if settings.database_url:
            import psycopg2

            self._driver, self.name = psycopg2, f"Postgres at {without_password(settings.database_url)}"
            self._url = re.sub(r"^[\w+]+", "postgresql", settings.database_url)
            try:
                parts = psycopg2.extensions.parse_dsn(self._url)
            except (psycopg2.Error, ValueError):
                parts = None
            # libpq would take the rest of such a password for the host or port, and quote it in its error.
            if parts is None or "@" in parts.get("host", "") or not re.fullmatch(r"[\d,]*", parts.get("port", "")):
                raise UsageError("CRAWLER_DATABASE_URL cannot be read. Percent-encode the password in it.")
        else:
            self.name = f"SQLite at {self._path}"
        self._idle: list[Any] = []  # SQLAlchemy's pool would cost every process a quarter of a second to import.

    def connect(self) -> Any:
        """A new connection of the driver's."""
        return self._open_postgres() if self.postgres else self._open_sqlite()

    def now(self) -> float:
        """The database's time, which all workers share."""
        return time.monotonic() + self._offset if self._offset is not None else time.time()

    def read(self, work: Callable[Concatenate[Session, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Each statement sees the latest commits, and no snapshot is held between them."""
        return self._attempt(lambda db: work(db, *args, **kwargs), writing=False)

    def query(self, sql: str, **values: Any) -> Rows:
        return self.read(lambda db: db.rows(sql, **values))

    def write(self, work: Callable[Concatenate[Session, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `work` in a transaction. It may be run more than once, so it must change nothing else."""
        for tries in range(_CONFLICT_TRIES):
            with suppress(ConflictError):
                return self._attempt(lambda db: work(db, *args, **kwargs), writing=True)
            time.sleep(random.uniform(0, 0.005 * tries))
        raise UnavailableError(f"Transactions in {self.name} keep conflicting with each other.")

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = getattr(error, "orig", None) or error
            code = getattr(cause, "pgcode", None) or getattr(cause, "sqlite_errorname", None) or ""
            if code in _CONFLICT_CODES:
                raise ConflictError from error
            if code in ("53100", "SQLITE_FULL") or getattr(cause, "errno", None) == 28:
                raise DiskFullError(f"The disk that holds {self.name} is full. Make room, then resume.") from error
            outage = isinstance(cause, OSError | self._driver.OperationalError | self._driver.InterfaceError)
            outage |= type(cause) is self._driver.DatabaseError or code in ("25P03", "25006", "42501")
            if not outage or code == "SQLITE_ERROR":
                raise
            text = getattr(cause, "strerror", None) or str(cause).strip().partition("\n")[0].rpartition("failed: ")[2]
            fix = "Start it, or correct CRAWLER_DATABASE_URL." if self.postgres else "Name another folder with --data."
            raise UnavailableError(f"Cannot use {self.name}: {text.rstrip('.')}. {fix}") from error

    @contextmanager
    def sqlite_turn(self) -> Iterator[None]:
        """SQLite's busy handler sleeps and polls, while a file lock wakes the next writer at once."""
        with self._path.with_suffix(".lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # Closing would not do, if another thread forked meanwhile.

    def _attempt(self, work: Callable[[Session], T], *, writing: bool) -> T:
        with self.translated():
            connection, cursor = self._cursor()
            try:
                with self.sqlite_turn() if writing and not self.postgres else nullcontext():
                    try:
                        if writing and not self.postgres:
                            cursor.execute("BEGIN IMMEDIATE")
                        result = work(Session(cursor, self.postgres, self.now()))
                        cursor.execute("COMMIT" if writing or self.postgres else "")
                        return result
                    except BaseException:
                        with suppress(self._driver.Error):
                            cursor.execute("ROLLBACK")
                        raise
            finally:
                if len(self._idle) < _IDLE and not getattr(connection, "closed", False):
                    self._idle.append(connection)
                else:
                    connection.close()

    def _cursor(self) -> tuple[Any, Any]:
        with suppress(IndexError):
            connection = self._idle.pop()
            try:
                return connection, self._begin(connection) if self.postgres else connection.cursor()
            except self._driver.Error:  # The server has restarted since this connection was last used.
                connection.close()
                self.close()
        connection = self.connect()
        return connection, self._begin(connection) if self.postgres else connection.cursor()

    def _begin(self, connection: Any) -> Any:
        """The same round trip sets the clock, if it is out by more than the trip can account for."""
        cursor, sent = connection.cursor(), time.monotonic()
        cursor.execute("BEGIN; SELECT extract(epoch FROM clock_timestamp())::float8")
        theirs, received = cursor.fetchone()[0], time.monotonic()
        least, most = theirs - received, theirs - sent
        self._offset = least if self._offset is None else min(max(self._offset, least), most)
        return cursor

    def _open_sqlite(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
        for pragma in _SQLITE_SETUP:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _open_postgres(self) -> Any:
        extensions = self._driver.extensions
        connection = self._driver.connect(self._url, connect_timeout=5, keepalives_idle=30, application_name="crawler")
        connection.autocommit = True  # Transactions are begun by hand.

        def as_bytes(value: str | None, cursor: object) -> bytes | None:
            return None if value is None else bytes(self._driver.BINARY(value, cursor))

        extensions.register_type(extensions.new_type(self._driver.BINARY.values, "BYTES", as_bytes), connection)
        with connection.cursor() as cursor:
            cursor.execute(_POSTGRES_SETUP)
        return connection
