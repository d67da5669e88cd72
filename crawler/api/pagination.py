"""Read crawls, their pages and their hosts a slice at a time, for the server."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing

from typing_extensions import TypedDict

from crawler.api.cursors import Slice, cursor_for, position_in
from crawler.api.lookup import Data, find, has_database, open_crawl
from crawler.api.selection import UrlFilter
from crawler.api.status import Status, statuses_of
from crawler.core.records import UrlRow
from crawler.core.settings import Settings
from crawler.engine.pages.records import Record, look_up, records_of
from crawler.models import crawls, overview, scans
from crawler.models.schema import open_database
from crawler.models.session import Session
from crawler.rules.url_text import UrlText
from crawler.rules.urls import origin_of

_LARGEST_ID = 2**31 - 1
_SCAN_CHUNK = 1000
_SCAN_SECONDS = 2.0  # How long to look for matching URLs before giving what there is.


class HostStatus(TypedDict):
    """How one origin of a crawl stands."""

    origin: str
    pages: int
    has_more: bool
    blocked: str | None  # Why it was given up.
    waiting: str | None  # What holds it back.


def crawl_slice(cursor: str | None, limit: int, *, data: Data = None) -> Slice[Status]:
    """The statuses of the next `limit` crawls, the newest first."""
    before_id = position_in(cursor, int) if cursor else _LARGEST_ID
    before_id = min(max(before_id, 0), _LARGEST_ID)  # A forged cursor must still fit the column.

    settings = Settings.load(data)
    if not has_database(settings):
        return Slice(items=[], cursor=None)

    def read(db: Session) -> Slice[Status]:
        older = crawls.before(db, before_id, limit + 1)
        statuses = statuses_of(db, settings, [find(db, database.name, listed.name) for listed in older[:limit]])

        next_cursor = cursor_for(older[limit - 1].id) if len(older) > limit else None
        return Slice(items=statuses, cursor=next_cursor)

    with closing(open_database(settings)) as database:
        return database.read(read)


def page_slice(
    name: str,
    cursor: str | None,
    limit: int,
    *,
    state: str | None = None,
    status: str | None = None,
    reason: str | None = None,
    contains: str | None = None,
    with_content: bool = False,
    data: Data = None,
) -> Slice[Record]:
    """The next `limit` records of a crawl that match the filters.

    In a large crawl with few matches, a slice may be short or empty and still have a cursor.
    """
    choice = UrlFilter(state=state, status=status)
    text = UrlText(contains or "")

    def is_wanted(row: UrlRow) -> bool:
        if reason and row.reason != reason:
            return False
        if contains and not text.is_in(row.url):
            return False
        return choice.takes_row(row)

    after = position_in(cursor, tuple[str, bytes]) if cursor else ("", b"")
    with open_crawl(name, data) as found:
        chunks = scans.urls(found.database, found.crawl.id, _SCAN_CHUNK, after=after)
        rows, next_cursor = _first_matches(chunks, is_wanted, limit)
        lookups = found.database.read(look_up, found.crawl.id, rows, with_content=with_content)
        records = list(records_of(lookups, rows))

    if not with_content:
        for record in records:
            record["links"] = None
    return Slice(items=records, cursor=next_cursor)


def host_slice(name: str, cursor: str | None, limit: int, *, data: Data = None) -> Slice[HostStatus]:
    """The next `limit` origins of a crawl, in alphabetical order."""
    with open_crawl(name, data) as found:
        after = position_in(cursor, str) if cursor else ""
        rows = found.database.read(overview.hosts, found.crawl.id, after, limit + 1)

    hosts = []
    for origin, pages, has_more, blocked, host_wait in rows[:limit]:
        waiting = host_wait if has_more else None
        hosts.append(HostStatus(origin=origin, pages=pages, has_more=bool(has_more), blocked=blocked, waiting=waiting))

    next_cursor = cursor_for(hosts[-1]["origin"]) if len(rows) > limit else None
    return Slice(items=hosts, cursor=next_cursor)


def _first_matches(
    chunks: Iterable[list[UrlRow]], is_wanted: Callable[[UrlRow], bool], limit: int
) -> tuple[list[UrlRow], str | None]:
    """Up to `limit` wanted rows, and the cursor at which to go on if the scan stopped before its end."""
    deadline = time.monotonic() + _SCAN_SECONDS
    rows: list[UrlRow] = []
    for chunk in chunks:
        rows.extend(filter(is_wanted, chunk))
        if len(rows) > limit:
            return rows[:limit], _cursor_after(rows[limit - 1])
        if time.monotonic() > deadline:
            return rows, _cursor_after(chunk[-1])
    return rows, None


def _cursor_after(row: UrlRow) -> str:
    return cursor_for((origin_of(row.url), row.url_id.key))
