"""Scratch space on disk."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager

from crawler.core.errors import CrawlerError

_SETUP = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -40000;  -- In KiB.
    PRAGMA temp_store = FILE;
    BEGIN
"""


@contextmanager
def scratch() -> Iterator[sqlite3.Connection]:
    """A private database that spills to a temporary file, for sorting and joining what may not fit in memory."""
    with closing(sqlite3.connect("", isolation_level=None, check_same_thread=False)) as db:
        db.executescript(_SETUP)
        try:
            yield db
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname == "SQLITE_ERROR":  # The fault is in the SQL, not the disk.
                raise
            folder = tempfile.gettempdir()
            raise CrawlerError(f"Cannot use {folder} to sort in: {error}. Set TMPDIR to another.") from None
