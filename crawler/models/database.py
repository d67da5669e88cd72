"""Connections and transactions.

To stay clear of deadlocks, every transaction takes its locks in this order, and the rows of one table by key:
its lease, batches, new URLs, existing URLs, pages, hosts, sites, the run, its consumers, and last their parts.
"""

import errno
import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from crawler.core.errors import DiskFullError, UnavailableError
from crawler.core.settings import Settings
from crawler.models.driver import Driver, gist
from crawler.models.session import Rows, Session
from crawler.models.sqlite_driver import SqliteDriver

P = ParamSpec("P")
T = TypeVar("T")

_MOST_IDLE_CONNECTIONS = 2
_CONFLICT_TRIES = 50
_CONFLICT_WAIT = 0.005  # Seconds by which the longest wait grows with each try.

# Postgres's SQLSTATEs and SQLite's error names.
_CONFLICT_CODES = (
    "40001",  # serialization_failure
    "40P01",  # deadlock_detected
)
_DISK_FULL_CODES = (
    "53100",  # disk_full
    "SQLITE_FULL",
)
_OUTAGE_CODES = (
    "25P03",  # idle_in_transaction_session_timeout
    "25006",  # read_only_sql_transaction
    "42501",  # insufficient_privilege
)
_BAD_STATEMENT = "SQLITE_ERROR"


class ConflictError(Exception):
    """Another transaction got there first. This one is rolled back and run again."""


class Database:
    """Runs functions in transactions, on Postgres or SQLite.

    Make one for each process: connections do not survive a fork.
    A process that `is_supervised` waits for SQLite's lock with no timeout, which is quicker. Its supervisor has one.
    """

    def __init__(self, settings: Settings, *, is_supervised: bool = False) -> None:
        self._driver = _driver_for(settings, is_supervised=is_supervised)
        self._idle: list[Any] = []  # SQLAlchemy's pool would cost every process a quarter of a second to import.
        self.postgres = settings.database_url is not None
        self.name = self._driver.name

    def now(self) -> float:
        """The database's time, which all workers share."""
        return self._driver.now()

    def read(self, work: Callable[Concatenate[Session, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `work`, which only reads. Each statement sees the latest commits, and no snapshot is held."""
        return self._attempt(lambda db: work(db, *args, **kwargs), is_write=False)

    def query(self, sql: str, **values: Any) -> Rows:
        """Run one statement that only reads."""
        return self.read(lambda db: db.rows(sql, **values))

    def write(self, work: Callable[Concatenate[Session, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `work` in a transaction. It may be run more than once, so it must change nothing else."""
        for tries in range(_CONFLICT_TRIES):
            try:
                return self._attempt(lambda db: work(db, *args, **kwargs), is_write=True)
            except ConflictError:
                time.sleep(random.uniform(0, _CONFLICT_WAIT * tries))
        raise UnavailableError(f"Transactions in {self.name} keep conflicting with each other.")

    def close(self) -> None:
        """Close the idle connections. Any later use opens a new one."""
        with suppress(IndexError):  # Other threads may be taking them too.
            while True:
                self._idle.pop().close()

    def connect(self) -> Any:
        """A new connection of the driver's, which the caller must close."""
        return self._driver.connect()

    def begin(self, connection: Any) -> None:
        """Begin a transaction that writes, on a connection from `connect`."""
        self._driver.begin_write(self._driver.open_cursor(connection))

    def write_lock(self) -> AbstractContextManager[object]:
        """What a writer on a connection of its own must hold."""
        return self._driver.write_lock()

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise ConflictError, DiskFullError or UnavailableError in place of the driver's errors that mean those."""
        try:
            yield
        except Exception as error:
            cause = getattr(error, "orig", None) or error  # SQLAlchemy wraps the driver's error.
            code = getattr(cause, "pgcode", None) or getattr(cause, "sqlite_errorname", None)
            if code in _CONFLICT_CODES:
                raise ConflictError from error
            if code in _DISK_FULL_CODES or getattr(cause, "errno", None) == errno.ENOSPC:
                raise DiskFullError(f"The disk that holds {self.name} is full. Make room, then resume.") from error
            if self._is_outage(cause, code):
                self.close()  # The idle connections are dead too, or lead to a server that is now a standby.
                raise UnavailableError(f"Cannot use {self.name}: {gist(cause)}. {self._driver.remedy}") from error
            raise

    def _is_outage(self, error: Exception, code: str | None) -> bool:
        """Whether the database cannot be used, as against a statement being wrong."""
        dbapi = self._driver.dbapi
        if code == _BAD_STATEMENT:  # sqlite3 raises even that as an OperationalError.
            return False
        if isinstance(error, OSError | dbapi.OperationalError | dbapi.InterfaceError):
            return True
        return type(error) is dbapi.DatabaseError or code in _OUTAGE_CODES

    def _attempt(self, work: Callable[[Session], T], *, is_write: bool) -> T:
        with self.translate_errors():
            connection, cursor = self._check_out()
            try:
                lock = self._driver.write_lock() if is_write else nullcontext()
                with lock:
                    return self._transact(cursor, work, is_write=is_write)
            finally:
                self._check_in(connection)

    def _transact(self, cursor: Any, work: Callable[[Session], T], *, is_write: bool) -> T:
        try:
            if is_write:
                self._driver.begin_write(cursor)
            result = work(Session(cursor, postgres=self.postgres, now=self.now()))
            if is_write or self.postgres:  # A read of SQLite has no transaction.
                cursor.execute("COMMIT")
            return result
        except BaseException:
            with suppress(self._driver.dbapi.Error):
                cursor.execute("ROLLBACK")
            raise

    def _check_out(self) -> tuple[Any, Any]:
        """A connection, idle if there is one, and a cursor on it."""
        with suppress(IndexError):  # Testing the list first would be a race between threads.
            connection = self._idle.pop()
            try:
                return connection, self._driver.open_cursor(connection)
            except self._driver.dbapi.Error:  # The server has restarted, so the other idle ones are dead too.
                connection.close()
                self.close()

        connection = self.connect()
        return connection, self._driver.open_cursor(connection)

    def _check_in(self, connection: Any) -> None:
        is_broken = getattr(connection, "closed", False)  # Only psycopg2 says.
        if is_broken or len(self._idle) >= _MOST_IDLE_CONNECTIONS:
            connection.close()
        else:
            self._idle.append(connection)


def _driver_for(settings: Settings, *, is_supervised: bool) -> Driver:
    if not settings.database_url:
        return SqliteDriver(settings.sqlite_path, is_supervised=is_supervised)

    from crawler.models.postgres_driver import PostgresDriver

    return PostgresDriver(settings.database_url)
