"""Read crawls a page at a time, for the server. A cursor is opaque, and None at the end."""

import time
from collections.abc import Collection
from contextlib import closing

from typing_extensions import TypedDict

from crawler.api.cursors import Slice, cursor_for, position_in
from crawler.api.lookup import Data, find, finding, has_database
from crawler.api.selection import Choice
from crawler.api.status import Status, status_of
from crawler.core.records import UrlRow
from crawler.core.settings import Settings
from crawler.core.states import Seeded, Stage
from crawler.core.times import iso_time
from crawler.engine.pages.records import Record, look_up, records_of
from crawler.models import backlog, crawls, overview, samples, scans, sites
from crawler.models.schema import open_database
from crawler.models.session import Session
from crawler.rules.rates import recent_rate
from crawler.rules.urls import origin_of

_PATIENCE = 2.0  # Seconds to look for matching URLs before giving what there is.


class HostStatus(TypedDict):
    origin: str
    pages: int
    has_more: bool
    blocked: str | None
    waiting: str | None


class Sample(TypedDict):
    seconds: float
    finished: int
    queued: int
    pages_per_second: float


class FailedAttempt(TypedDict):
    url: str
    at: str | None
    reason: str
    detail: str | None


class RunProgress(TypedDict):
    samples: list[Sample]
    failures: list[FailedAttempt]


def crawl_slice(cursor: str | None, limit: int, *, data: Data = None) -> Slice[Status]:
    """The newest first."""
    before = position_in(cursor, int) if cursor else 2**31 - 1

    def read(db: Session) -> Slice[Status]:
        found = crawls.before(db, min(max(before, 0), 2**31 - 1), limit + 1)
        items = [status_of(db, settings, *find(db, database.name, crawl.name)) for crawl in found[:limit]]
        return {"items": items, "cursor": cursor_for(found[limit - 1].id) if found[limit:] else None}

    if not has_database(settings := Settings.load(data)):
        return {"items": [], "cursor": None}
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
    """In a large crawl with few matches, a slice may be short or empty and still have a cursor."""
    choice = Choice(state, status)

    def is_wanted(row: UrlRow) -> bool:
        is_alike = choice.takes_row(row) and (not reason or row.reason == reason)
        return is_alike and (not contains or contains.lower() in row.url.lower())

    after = position_in(cursor, tuple[str, bytes]) if cursor else ("", b"")
    with finding(name, data) as found:
        rows, last, deadline = list[UrlRow](), None, time.monotonic() + _PATIENCE
        for chunk in scans.urls(found.database, found.crawl.id, 1000, after=after):
            rows += filter(is_wanted, chunk)
            if len(rows) > limit or time.monotonic() > deadline:
                rows, last = rows[:limit], rows[limit - 1] if len(rows) > limit else chunk[-1]
                break
        items = list(records_of(found.database.read(look_up, found.crawl.id, rows, with_content=with_content), rows))
    for item in () if with_content else items:
        item["links"] = None
    return {"items": items, "cursor": cursor_for((origin_of(last.url), last.url_id.key)) if last else None}


def host_slice(name: str, cursor: str | None, limit: int, *, data: Data = None) -> Slice[HostStatus]:
    with finding(name, data) as found:
        rows = found.database.read(
            overview.hosts, found.crawl.id, position_in(cursor, str) if cursor else "", limit + 1
        )
    items = [
        HostStatus(origin=origin, pages=spent, has_more=bool(more), blocked=blocked, waiting=waiting if more else None)
        for origin, spent, more, blocked, waiting in rows[:limit]
    ]
    return {"items": items, "cursor": cursor_for(items[-1]["origin"]) if rows[limit:] else None}


def progress(name: str, *, data: Data = None) -> RunProgress:
    """Of the latest run: its counts over time, and its latest failed attempts."""
    with finding(name, data) as found:
        counts = found.database.read(samples.of_run, found.run)
        failed = found.database.read(overview.failures, found.crawl.id, found.run.number)
    points = []
    for at, (seconds, finished, queued) in enumerate(counts):
        rate = recent_rate([each[:2] for each in counts[max(at - 25, 0) : at + 1]])
        points.append(
            Sample(seconds=round(seconds, 2), finished=finished, queued=queued, pages_per_second=round(rate, 2))
        )
    attempts = [FailedAttempt(url=url, at=iso_time(at), reason=reason, detail=text) for url, at, reason, text in failed]
    return {"samples": points, "failures": attempts}


def cluster_backlog(*, data: Data = None) -> dict[str, int]:
    if not has_database(settings := Settings.load(data)):
        return {stage.value: 0 for stage in Stage}
    with closing(open_database(settings)) as database:
        return database.read(backlog.figures)


def seeded_origins(name: str, origins: Collection[str], *, data: Data = None) -> set[str]:
    """Those of `origins` that the crawl has had seeds on."""

    def read(db: Session) -> set[str]:
        known = sites.get(db, sites.find(db, found.crawl.id, origins).values())
        return {site.origin for site in known.values() if site.seeded == Seeded.GIVEN}

    with finding(name, data) as found:
        return found.database.read(read)
