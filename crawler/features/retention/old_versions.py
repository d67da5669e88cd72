"""Drop old versions of pages, and the stored records that only they needed."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from crawler.core.records import FetchResult, UrlId
from crawler.core.states import Kind
from crawler.models import pages, scans, sites
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.rules.urls import origin_of
from crawler.store import warc
from crawler.store.base import Store, run_numbers, segment_folder


class Retention(NamedTuple):
    """A URL keeps its newest `versions`, its live one, and any that was seen at `since` or later."""

    versions: int
    since: float

    def drops(self, page: PageVersion, newest_version: int) -> bool:
        is_surplus = page.version <= newest_version - self.versions
        return is_surplus and page.until is not None and page.checked_at < self.since


def drop_versions(database: Database, crawl: Crawl, retention: Retention, *, dry_run: bool) -> int:
    total = 0
    for rows in scans.urls(database, crawl.id, 500):
        newest = database.read(pages.latest, [row.url_id for row in rows], with_content=False)
        many = [url_id for url_id, page in newest.items() if page.version > retention.versions]
        old = [
            page
            for page in database.read(pages.versions, many, with_content=False)
            if retention.drops(page, newest[page.url_id].version)
        ]
        if not dry_run:
            database.write(pages.drop, old)
        total += len(old)
    return total


def compact(
    database: Database, store: Store, crawl: Crawl, latest_run: int, retention: Retention, *, dry_run: bool
) -> int:
    """Rewrite the segments of earlier runs with only the records still needed, and give the bytes freed.

    The copy is stored first, then pointed to, and the old segment goes last. So it can be interrupted and run again.
    """
    freed = 0
    for name in _segments(store, crawl, latest_run):
        data = store.get(name) or b""
        entries, sound = warc.read_entries(data)
        if sound < len(data) or not entries:  # What cannot be read is left for whoever can.
            continue
        needed = database.read(_needed, crawl, name, entries, retention if dry_run else None)
        if len(needed) == len(entries):
            continue
        # Its name sorts where the old one did, because a rebuild takes segments in order.
        copy, records = f"{name.rpartition('-')[0]}-{os.urandom(6).hex()}.warc.gz", [data[: entries[0].offset]]
        moved, size = [], len(records[0])
        for entry, page in needed:
            moved += [page._replace(segment=copy, start=size)] if page else []
            records.append(data[entry.offset : entry.offset + entry.length])
            size += entry.length
        freed += len(data) - size if needed else len(data)
        if dry_run:
            continue
        if needed:
            store.put(copy, b"".join(records))
            database.write(pages.move, moved)
        store.remove(name)
    return freed


def _segments(store: Store, crawl: Crawl, latest_run: int) -> Iterator[str]:
    for run in run_numbers(store, crawl.uid):
        if run < latest_run:
            yield from list(store.names(segment_folder(crawl.uid, run)))


def _needed(
    db: Session, crawl: Crawl, name: str, entries: list[FetchResult], pending: Retention | None
) -> list[tuple[FetchResult, PageVersion | None]]:
    """The body of each version, which later revisits point to, and its last revisit, which dates it.

    The versions that a `pending` retention would drop count as gone.
    """
    entries = [entry for entry in entries if entry.row.kind in (Kind.PAGE, Kind.ASSET)]
    ids = sites.find(db, crawl.id, {origin_of(entry.row.url) for entry in entries})
    url_ids = [UrlId(ids.get(origin_of(entry.row.url), 0), entry.row.url_id.key) for entry in entries]
    kept = pages.versions(db, set(url_ids), with_content=False)
    if pending:
        newest = pages.latest(db, set(url_ids), with_content=False)
        kept = [page for page in kept if not pending.drops(page, newest[page.url_id].version)]
    bodies = {(page.url_id, page.start): page for page in kept if page.segment == name}
    dates = {(page.url_id, page.checked_at) for page in kept if page.checked_at > page.fetched_at}
    # The body of a rendered page is its DOM, but a replay begins from the response.
    dates |= {(page.url_id, page.fetched_at) for page in kept if page.read_meta().rendered}
    return [
        (entry, bodies.get((url_id, entry.offset)))
        for url_id, entry in zip(url_ids, entries, strict=True)
        if (url_id, entry.offset) in bodies or (url_id, entry.at) in dates
    ]
