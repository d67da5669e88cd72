"""Postgres, for a cluster."""

import re
import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import psycopg2
from psycopg2 import extensions

from crawler.core.errors import UsageError
from crawler.core.settings import without_password

_SESSION_SETTINGS = """
    SET jit = off;
    SET client_encoding = 'UTF8';
    -- A frozen worker must not hold its locks for longer than its lease.
    SET idle_in_transaction_session_timeout = '20s';
    -- Queue tables change size faster than their statistics do, and every statement here has an index to use.
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
"""


class PostgresDriver:
    """A server whose clock all workers go by. Reads have a transaction too, and writers lock only rows."""

    remedy = "Start it, or correct CRAWLER_DATABASE_URL."
    dbapi: Any = psycopg2

    def __init__(self, url: str) -> None:
        self.name = f"Postgres at {without_password(url)}"
        self._url = re.sub(r"^[\w+]+", "postgresql", url)  # libpq knows no scheme such as postgresql+psycopg2.
        self._clock_offset: float | None = None  # The server's time less `time.monotonic()`.
        if not _is_readable(self._url):
            raise UsageError("CRAWLER_DATABASE_URL cannot be read. Percent-encode the password in it.")

    def connect(self) -> extensions.connection:
        connection = psycopg2.connect(self._url, connect_timeout=5, keepalives_idle=30, application_name="crawler")
        connection.autocommit = True  # Transactions are begun by hand.
        extensions.register_type(extensions.new_type(psycopg2.BINARY.values, "BYTES", _as_bytes), connection)
        with connection.cursor() as cursor:
            cursor.execute(_SESSION_SETTINGS)
        return connection

    def now(self) -> float:
        if self._clock_offset is None:
            return time.time()
        return time.monotonic() + self._clock_offset

    def write_lock(self) -> AbstractContextManager[object]:
        return nullcontext()

    def open_cursor(self, connection: Any) -> Any:
        """Begin a transaction, and read the server's clock in the same round trip."""
        cursor = connection.cursor()
        sent_at = time.monotonic()
        cursor.execute("BEGIN; SELECT extract(epoch FROM clock_timestamp())::float8")
        (server_time,) = cursor.fetchone()
        received_at = time.monotonic()
        self._adjust_clock(least_offset=server_time - received_at, most_offset=server_time - sent_at)
        return cursor

    def begin_write(self, cursor: Any) -> None:
        """The cursor's transaction has begun already."""

    def _adjust_clock(self, *, least_offset: float, most_offset: float) -> None:
        """Move the clock only if it is out by more than the round trip can account for."""
        if self._clock_offset is None:
            self._clock_offset = least_offset
        else:
            self._clock_offset = min(max(self._clock_offset, least_offset), most_offset)


def _is_readable(url: str) -> bool:
    """Whether libpq will read the URL as it is meant.

    It would take the rest of a password that is not percent-encoded for the host or port, and quote that in its error.
    """
    try:
        parts = extensions.parse_dsn(url)
    except (psycopg2.Error, ValueError):
        return False
    has_numeric_ports = re.fullmatch(r"[\d,]*", parts.get("port", "")) is not None
    return has_numeric_ports and "@" not in parts.get("host", "")


def _as_bytes(value: str | bytes | None, cursor: extensions.cursor) -> bytes | None:
    """Read bytea as bytes, as SQLite gives it, and not as a memoryview."""
    if value is None:
        return None
    return bytes(psycopg2.BINARY(value, cursor))
