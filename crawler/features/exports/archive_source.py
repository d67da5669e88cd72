"""A crawl's stored records in order, checked against those that the database points to."""

import logging
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from crawler.api.selection import UrlFilter
from crawler.core import logs
from crawler.core.records import FetchResult
from crawler.core.states import Kind
from crawler.engine.lost_bodies import Losses, stored_responses
from crawler.engine.pages.segment_check import note_damage
from crawler.models import segments
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.store import warc
from crawler.store.base import Store, crawl_folder, run_numbers, segment_folder


class _StoredRecord(NamedTuple):
    start: int  # Its offset in its segment.
    result: FetchResult
    data: bytes


class ArchiveSource:
    """Reads a crawl's WARC records from the store, and finds out which of them have been lost.

    The records that the database points to are listed in a scratch table, and struck off as they are read. So `losses`
    is complete only once `records` has been read to its end.
    """

    def __init__(self, database: Database, store: Store, crawl: Crawl, latest_run: int, choice: UrlFilter) -> None:
        self.crawl = crawl
        self.choice = choice
        self.losses = Losses(store, crawl)
        self._database = database
        self._store = store
        self._latest_run = latest_run

    def records(self, scratch: sqlite3.Connection) -> Iterator[tuple[FetchResult, bytes]]:
        """Each fetch's result and its compressed record, run by run. Link checks are left out."""
        # The database goes first. A segment is stored before any page points to it, so a running crawl shows no holes.
        self._list_expected(scratch)
        for segment in self._segment_names():
            for record in self._read_segment(scratch, segment):
                scratch.execute("DELETE FROM expected WHERE segment = ? AND start = ?", [segment, record.start])
                if record.result.row.kind != Kind.CHECK:
                    yield record.result, record.data
        self._count_losses(scratch)

    def _list_expected(self, scratch: sqlite3.Connection) -> None:
        scratch.execute("CREATE TABLE expected (segment TEXT, start INTEGER, length INTEGER, url TEXT, is_current)")
        for responses in stored_responses(self._database, self.crawl):
            chosen = [
                (page.segment, page.start, page.length, row.url, is_current)
                for row, page, is_current in responses
                if row.kind == Kind.ASSET or self.choice.takes(row.url, page.status)
            ]
            scratch.executemany("INSERT INTO expected VALUES (?, ?, ?, ?, ?)", chosen)
        scratch.execute("CREATE INDEX expected_place ON expected (segment, start)")

    def _segment_names(self) -> Iterator[str]:
        for run in run_numbers(self._store, self.crawl.uid):
            yield from self._store.names(segment_folder(self.crawl.uid, run))

    def _read_segment(self, scratch: sqlite3.Connection, segment: str) -> Iterator[_StoredRecord]:
        data = self._store.get(segment) or b""
        results, sound_bytes = warc.read_entries(data)
        for result in results:
            yield _StoredRecord(result.offset, result, data[result.offset : result.offset + result.length])
        if sound_bytes == len(data):
            return

        logs.about(self.crawl.name, logging.WARNING, f"{segment} is damaged after byte {sound_bytes}")
        # Past the damage, only the database knows where records begin.
        sql = "SELECT start, length FROM expected WHERE segment = ? AND start > ? ORDER BY start"
        for start, length in scratch.execute(sql, [segment, sound_bytes]).fetchall():
            record = data[start : start + length]
            results, _ = warc.read_entries(record)
            for result in results:
                yield _StoredRecord(start, result, record)

    def _count_losses(self, scratch: sqlite3.Connection) -> None:
        """Count the records that were expected and never read.

        No crawl can bring an old version back, so its loss fails exports only until the next run.
        """
        damaged_in_run = self._database.read(segments.damaged, crawl_folder(self.crawl.uid))
        given_up = Losses(self._store, self.crawl)
        for url, segment, is_current in scratch.execute("SELECT url, segment, is_current FROM expected"):
            has_been_crawled_since = damaged_in_run.get(segment, self._latest_run) < self._latest_run
            if has_been_crawled_since and not is_current:
                given_up.add(url, segment)
            else:
                self.losses.add(url, segment, is_current=bool(is_current))

        note_damage(self._database, self.losses.segments, self._latest_run)
        if given_up.count:
            message = f"old versions that the store has lost are left out: {given_up.count:,}"
            logs.about(self.crawl.name, logging.WARNING, message)
