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

_URLS_PER_CHUNK = 500


class Retention(NamedTuple):
    """Which versions to keep: a URL's newest `versions`, its live one, and any that was seen at `since` or later."""

    versions: int
    since: float

    def drops(self, page: PageVersion, newest_version: int) -> bool:
        is_surplus = page.version <= newest_version - self.versions
        is_live = page.until is None
        return is_surplus and not is_live and page.checked_at < self.since


class _NeededRecord(NamedTuple):
    result: FetchResult
    body_of: PageVersion | None  # The version that points to it, unless it only dates one.


def drop_versions(database: Database, crawl: Crawl, retention: Retention, *, dry_run: bool) -> int:
    """Delete from the database the versions that are not to be kept, and give their number."""
    total = 0
    for rows in scans.urls(database, crawl.id, _URLS_PER_CHUNK):
        newest = database.read(pages.latest, [row.url_id for row in rows], with_content=False)
        with_surplus = [url_id for url_id, page in newest.items() if page.version > retention.versions]
        versions = database.read(pages.versions, with_surplus, with_content=False)
        dropped = [page for page in versions if retention.drops(page, newest[page.url_id].version)]
        if not dry_run:
            database.write(pages.drop, dropped)
        total += len(dropped)
    return total


def compact(
    database: Database, store: Store, crawl: Crawl, latest_run: int, retention: Retention, *, dry_run: bool
) -> int:
    """Rewrite the segments of earlier runs with only the records still needed, and give the bytes freed.

    The copy is stored first, then pointed to, and the old segment goes last. So it can be interrupted and run again.
    """
    pending = retention if dry_run else None  # A dry run has left in the database the versions that would go.
    freed = 0
    for name in _earlier_segments(store, crawl, latest_run):
        segment = store.get(name) or b""
        results, sound_bytes = warc.read_entries(segment)
        if sound_bytes < len(segment) or not results:  # What cannot be read is left for whoever can.
            continue
        needed = database.read(_needed_records, crawl, name, results, pending)
        if len(needed) == len(results):
            continue

        freed += len(segment)
        if needed:
            header = segment[: results[0].offset]
            freed -= len(header) + sum(record.result.length for record in needed)
            if not dry_run:
                _store_copy(database, store, name, segment, header=header, needed=needed)
        if not dry_run:
            store.remove(name)
    return freed


def _earlier_segments(store: Store, crawl: Crawl, latest_run: int) -> Iterator[str]:
    for run in run_numbers(store, crawl.uid):
        if run < latest_run:
            yield from list(store.names(segment_folder(crawl.uid, run)))  # Listed before any copy is added.


def _needed_records(
    db: Session, crawl: Crawl, segment_name: str, results: list[FetchResult], pending: Retention | None
) -> list[_NeededRecord]:
    """The records of a segment that some version needs: its body, and its last revisit, which dates it.

    The versions that a `pending` retention would drop count as gone.
    """
    results = [result for result in results if result.row.kind in (Kind.PAGE, Kind.ASSET)]
    url_ids = _url_ids(db, crawl, results)
    kept = _kept_versions(db, set(url_ids), pending)

    bodies = {(page.url_id, page.start): page for page in kept if page.segment == segment_name}
    dates = {(page.url_id, page.checked_at) for page in kept if page.checked_at > page.fetched_at}
    # The body of a rendered page is its DOM, but a replay begins from the response.
    dates |= {(page.url_id, page.fetched_at) for page in kept if page.read_meta().rendered}

    needed = []
    for url_id, result in zip(url_ids, results, strict=True):
        body_of = bodies.get((url_id, result.offset))
        if body_of or (url_id, result.at) in dates:
            needed.append(_NeededRecord(result, body_of))
    return needed


def _url_ids(db: Session, crawl: Crawl, results: list[FetchResult]) -> list[UrlId]:
    """Their ids in this database, whose sites may have been renumbered by a rebuild. No site has the id 0."""
    site_ids = sites.find(db, crawl.id, {origin_of(result.row.url) for result in results})
    return [UrlId(site_ids.get(origin_of(result.row.url), 0), result.row.url_id.key) for result in results]


def _kept_versions(db: Session, url_ids: set[UrlId], pending: Retention | None) -> list[PageVersion]:
    versions = pages.versions(db, url_ids, with_content=False)
    if not pending:
        return versions
    newest = pages.latest(db, url_ids, with_content=False)
    return [page for page in versions if not pending.drops(page, newest[page.url_id].version)]


def _store_copy(
    database: Database, store: Store, name: str, segment: bytes, *, header: bytes, needed: list[_NeededRecord]
) -> None:
    """Store a segment's needed records under a new name, and point their versions there."""
    # It sorts where the old name did, because a rebuild takes segments in order.
    prefix, _, _ = name.rpartition("-")
    copy_name = f"{prefix}-{os.urandom(6).hex()}.warc.gz"

    copy = bytearray(header)
    moved = []
    for result, body_of in needed:
        if body_of:
            moved.append(body_of._replace(segment=copy_name, start=len(copy)))
        copy += segment[result.offset : result.offset + result.length]

    store.put(copy_name, bytes(copy))
    database.write(pages.move, moved)
