"""One part of a crawl's URLs in a true order, with their total. Each call reads them all, and keeps only that part."""

import heapq
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from crawler.api.cursors import cursor_for, position_in
from crawler.api.lookup import Data, open_crawl
from crawler.api.selection import UrlFilter
from crawler.core.records import UrlId
from crawler.core.states import NOT_DUE, State
from crawler.engine.pages.records import Record, look_up, records_of
from crawler.models import frontier, url_listing
from crawler.models.session import Row, Rows, Session
from crawler.rules.url_text import UrlText

Order = Literal["url", "status", "depth"]
Runs = Literal["latest", "earlier", "all"]  # By the last run that reached a URL.

# What comes before the URL in each order. Those that have no status or no depth go last.
_RANKS: dict[Order, str] = {"url": "0", "status": "coalesce(status, 1000)", "depth": "coalesce(depth, 2000000000)"}


class UrlQuery(NamedTuple):
    """Which URLs to list, and how. By default they are those that the latest run's status counts."""

    state: str = ""
    status: str = ""
    reason: str = ""
    contains: str = ""
    runs: Runs = "latest"
    order: Order = "url"


class ListedUrl(NamedTuple):
    """A record, with what the list shows beside it."""

    record: Record
    was_not_due: bool


class UrlList(NamedTuple):
    """Some of the URLs that a query matches, and the cursors for those on either side."""

    items: list[ListedUrl]
    skipped: int  # How many come before these.
    total: int
    previous: str | None
    next: str | None


class _Place(NamedTuple):
    """What a cursor holds."""

    is_backward: bool
    row: tuple[int, str, bytes, int]  # The list goes on from this one, which is left out.


class _Window(NamedTuple):
    rows: Rows
    skipped: int
    total: int


def list_urls(name: str, query: UrlQuery, cursor: str | None, limit: int, *, data: Data = None) -> UrlList:
    """The first `limit` URLs that match, or those to which a cursor leads."""
    choice = UrlFilter(state=query.state, status=query.status)
    place = position_in(cursor, _Place) if cursor else None
    text = UrlText(query.contains)

    with open_crawl(name, data) as (_, database, crawl, run):
        conditions = url_listing.Conditions(
            runs=_run_numbers(query.runs, run.number),
            states=[State[word.upper()] for word in choice.states],
            statuses=choice.statuses,
            reason=query.reason.replace("\0", " "),  # Postgres takes no NUL.
            text=text.folded,
        )
        chunks = url_listing.matching(database, crawl.id, conditions, _RANKS[query.order])
        if query.contains:
            chunks = _containing(text, chunks)
        rows, skipped, total = _window(chunks, place, limit)
        items = database.read(_items, crawl.id, rows)

    has_more = skipped + len(rows) < total
    return UrlList(
        items=items,
        skipped=skipped,
        total=total,
        previous=cursor_for(_Place(is_backward=True, row=rows[0])) if rows and skipped else None,
        next=cursor_for(_Place(is_backward=False, row=rows[-1])) if rows and has_more else None,
    )


def _run_numbers(runs: Runs, latest: int) -> range:
    if runs == "latest":
        return range(latest, latest + 1)
    if runs == "earlier":
        return range(latest)
    return range(latest + 1)


def _containing(text: UrlText, chunks: Iterable[Rows]) -> Iterator[Rows]:
    for chunk in chunks:
        yield [row for row in chunk if text.is_in(row[1])]


def _window(chunks: Iterable[Rows], place: _Place | None, limit: int) -> _Window:
    """The rows that are nearest to a place on one side of it, in order. It holds only those and one chunk at a time."""
    is_backward = place is not None and place.is_backward
    nearest = heapq.nlargest if is_backward else heapq.nsmallest
    rows: Rows = []
    total = 0
    on_that_side = 0
    for chunk in chunks:
        candidates = _beyond(place, chunk)
        rows = nearest(limit, rows + candidates)
        total += len(chunk)
        on_that_side += len(candidates)

    skipped = on_that_side - len(rows) if is_backward else total - on_that_side
    return _Window(sorted(rows), skipped, total)


def _beyond(place: _Place | None, rows: Rows) -> Rows:
    if not place:
        return rows
    edge: Row = place.row
    if place.is_backward:
        return [row for row in rows if row < edge]
    return [row for row in rows if row > edge]


def _items(db: Session, crawl_id: int, listed: Rows) -> list[ListedUrl]:
    url_ids = [UrlId(site_id, key) for _, _, key, site_id in listed]
    rows = sorted(frontier.read(db, url_ids), key=lambda row: url_ids.index(row.url_id))
    records = records_of(look_up(db, crawl_id, rows, with_content=False), rows)
    return [ListedUrl(record, was_not_due=row.reason == NOT_DUE) for row, record in zip(rows, records, strict=True)]
