"""A crawl's stored records in order, checked against those that the database points to."""

import logging
import sqlite3
from collections.abc import Iterator

from crawler.api.selection import Choice
from crawler.core import logs
from crawler.core.records import FetchResult
from crawler.core.states import Kind
from crawler.engine.lost_bodies import Losses, note_damage, stored_responses
from crawler.models import segments
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.store import warc
from crawler.store.base import Store, crawl_folder, run_numbers, segment_folder


class ArchiveSource:
    """`losses` is complete once `records` has been read to its end."""

    def __init__(self, database: Database, store: Store, crawl: Crawl, latest_run: int, choice: Choice) -> None:
        self.crawl = crawl
        self.choice = choice
        self.losses = Losses(store, crawl)
        self._database = database
        self._store = store
        self._latest_run = latest_run

    def records(self, scratch: sqlite3.Connection) -> Iterator[tuple[FetchResult, bytes]]:
        # The database goes first. A segment is stored before any page points to it, so a running crawl shows no holes.
        self._expect(scratch)
        for run in run_numbers(self._store, self.crawl.uid):
            for name in self._store.names(segment_folder(self.crawl.uid, run)):
                for start, entry, record in self._read(scratch, name):
                    scratch.execute("DELETE FROM expected WHERE segment = ? AND start = ?", [name, start])
                    if entry.row.kind != Kind.CHECK:
                        yield entry, record
        self._count_losses(scratch)

    def _count_losses(self, scratch: sqlite3.Connection) -> None:
        """No crawl can bring an old version back, so its loss fails exports only until the next one."""
        marked = self._database.read(segments.damaged, crawl_folder(self.crawl.uid))
        given_up = Losses(self._store, self.crawl)
        for url, segment, is_current in scratch.execute("SELECT url, segment, is_current FROM expected"):
            has_been_crawled_since = marked.get(segment, self._latest_run) < self._latest_run
            if has_been_crawled_since and not is_current:
                given_up.add(url, segment)
            else:
                self.losses.add(url, segment, is_current=bool(is_current))
        note_damage(self._database, self.losses.segments, self._latest_run)
        if given_up.count:
            message = f"old versions that the store has lost are left out: {given_up.count:,}"
            logs.about(self.crawl.name, logging.WARNING, message)

    def _expect(self, scratch: sqlite3.Connection) -> None:
        scratch.execute("CREATE TABLE expected (segment TEXT, start INTEGER, length INTEGER, url TEXT, is_current)")
        for responses in stored_responses(self._database, self.crawl):
            chosen = [
                (page.segment, page.start, page.length, row.url, is_current)
                for row, page, is_current in responses
                if row.kind == Kind.ASSET or self.choice.takes(row.url, page.status)
            ]
            scratch.executemany("INSERT INTO expected VALUES (?, ?, ?, ?, ?)", chosen)
        scratch.execute("CREATE INDEX expected_place ON expected (segment, start)")

    def _read(self, scratch: sqlite3.Connection, name: str) -> Iterator[tuple[int, FetchResult, bytes]]:
        data = self._store.get(name) or b""
        entries, sound = warc.read_entries(data)
        for entry in entries:
            yield entry.offset, entry, data[entry.offset : entry.offset + entry.length]
        if sound == len(data):
            return
        logs.about(self.crawl.name, logging.WARNING, f"{name} is damaged after byte {sound}")
        # Past the damage, only the database knows where records begin.
        sql = "SELECT start, length FROM expected WHERE segment = ? AND start > ? ORDER BY start"
        for start, length in scratch.execute(sql, [name, sound]).fetchall():
            record = data[start : start + length]
            for entry in warc.read_entries(record)[0]:
                yield start, entry, record
