"""SQLite, for one machine."""

import fcntl
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_PRAGMAS = ("synchronous = NORMAL", "cache_size = -32000", "wal_autocheckpoint = 4000", "temp_store = MEMORY")
_BUSY_TIMEOUT = 60


class SqliteDriver:
    """A database file, which one process at a time may write to. Reads need no transaction."""

    remedy = "Name another folder with --data."
    dbapi: Any = sqlite3

    def __init__(self, path: Path) -> None:
        self.name = f"SQLite at {path}"
        self._path = path

    def connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self._path, timeout=_BUSY_TIMEOUT, isolation_level=None, check_same_thread=False)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def now(self) -> float:
        return time.time()

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        """A file lock, which wakes the next writer at once. SQLite's own busy handler sleeps and polls."""
        with self._path.with_suffix(".lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # Closing would not do, if another thread forked meanwhile.

    def open_cursor(self, connection: sqlite3.Connection) -> sqlite3.Cursor:
        return connection.cursor()

    def begin_write(self, cursor: sqlite3.Cursor) -> None:
        cursor.execute("BEGIN IMMEDIATE")
