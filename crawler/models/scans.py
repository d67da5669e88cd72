"""Statements that go over a whole crawl: for exports, changed options, a new run and deletion."""

from collections.abc import Iterator
from typing import NamedTuple

from crawler.core.records import UrlRow
from crawler.core.runs import Run
from crawler.core.states import Kind, State
from crawler.models import runs
from crawler.models.conditions import IS_QUEUED_ROBOTS, IS_SITEMAP, QUEUED_PAGES
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.url_rows import COLUMNS, from_row

_SITES_PER_QUERY = 200
_UNREACHED = "unreached"  # The reason of a URL that its run left unfinished.
_ON_CRAWLS_SITES = "site_id IN (SELECT id FROM sites WHERE crawl_id = :crawl_id)"

# The tables that hold a crawl's rows, by the column that leads to it. Deletion takes its locks in this order.
_TABLES_BY_SITE = ("urls", "pages", "attempts", "chunk_pages", "chunk_entries")
_TABLES_BY_RUN = ("originals", "patterns", "trials", "tallies", "samples")
_TABLES_BY_CRAWL = (
    *("edits", "cookies", "seeds", "roots", "sites", "runs"),
    *("events", "consumers", "consumer_parts", "removals", "doubts", "calls"),
)


class DueCounts(NamedTuple):
    """How many of a crawl's pages are to be fetched again, and how many can wait."""

    due: int
    not_due: int


def urls(
    database: Database,
    crawl_id: int,
    size: int,
    kinds: tuple[Kind, ...] = (Kind.PAGE,),
    after: tuple[str, bytes] = ("", b""),
) -> Iterator[list[UrlRow]]:
    """A crawl's URLs of these kinds in chunks of about `size`, by origin and key, starting `after` such a pair.

    They come from many short queries, because an open snapshot would slow the queue down.
    """
    first_origin, first_key = after
    chunk: list[UrlRow] = []
    for site_id, origin in sites_from(database, crawl_id, first_origin):
        after_key = first_key if origin == first_origin else b""
        for rows in _urls_of_site(database, site_id, after_key, size):
            chunk += [row for row in rows if row.kind in kinds]
            if len(chunk) >= size:
                yield chunk
                chunk = []
    if chunk:
        yield chunk


def sites_from(database: Database, crawl_id: int, first_origin: str) -> Iterator[tuple[int, str]]:
    """The id and origin of each site, from that origin on."""
    sql = f"""
        SELECT id, origin
        FROM sites
        WHERE crawl_id = :crawl_id AND origin >= :first_origin
        ORDER BY origin
        LIMIT {_SITES_PER_QUERY}
    """
    last_origin = None  # Each later query begins with the site that the one before ended with.
    while True:
        rows = database.query(sql, crawl_id=crawl_id, first_origin=last_origin or first_origin)
        sites = [(site_id, origin) for site_id, origin in rows if origin != last_origin]
        if not sites:
            return
        yield from sites
        _, last_origin = sites[-1]


def _urls_of_site(database: Database, site_id: int, after_key: bytes, size: int) -> Iterator[list[UrlRow]]:
    sql = f"""
        SELECT {COLUMNS}
        FROM urls
        WHERE site_id = :site_id AND key > :after_key
        ORDER BY key
        LIMIT :size
    """
    while True:
        rows = [from_row(row) for row in database.query(sql, site_id=site_id, after_key=after_key, size=size)]
        yield rows
        if len(rows) < size:
            return
        after_key = rows[-1].url_id.key


def last_fetch(db: Session, run: Run) -> float | None:
    """When a page of the crawl was last seen, if any has been since this run began."""
    sql = f"""
        SELECT max(checked_at)
        FROM pages
        WHERE {_ON_CRAWLS_SITES} AND checked_at >= :since
    """
    checked_at: float | None = db.value(sql, crawl_id=run.crawl_id, since=run.times.started_at)
    return checked_at


def sitemaps(db: Session, crawl_id: int) -> list[UrlRow]:
    """All the sitemaps that a crawl knows, in any state."""
    sql = f"""
        SELECT {COLUMNS}
        FROM urls
        WHERE {IS_SITEMAP} AND {_ON_CRAWLS_SITES}
    """
    return [from_row(row) for row in db.rows(sql, crawl_id=crawl_id)]


def deadlines(db: Session, crawl_id: int, period: float, is_own: bool, horizon: float, most: int) -> DueCounts:
    """Of up to `most` of a crawl's live pages, count those that fall due by `horizon` and those that do not.

    A page falls due `period` after it was last seen. With `is_own`, one that has a period of its own goes by that.
    """
    page_period = "coalesce(period, :period)" if is_own else ":period"
    sql = f"""
        SELECT count(*), count(CASE WHEN deadline > :horizon THEN 1 END)
        FROM (
            SELECT checked_at + {page_period} AS deadline
            FROM pages
            WHERE {_ON_CRAWLS_SITES} AND until IS NULL
            LIMIT :most
        ) some_pages
    """
    total, not_due = db.rows(sql, crawl_id=crawl_id, period=period, horizon=horizon, most=most)[0]
    return DueCounts(due=total - not_due, not_due=not_due)


def skip_unfinished(db: Session, run: Run) -> None:
    """Before a new run, skip every URL that the last one left unfinished.

    The run is locked first, against the usual order, so that no worker of it can commit behind this.
    """
    locked = runs.lock(db, run.id)
    if not locked:
        return
    counts = locked.counts

    if counts.under_way:  # No index helps with this, but it is seldom needed.
        _skip_unreached(db, run.crawl_id, where=f"state < {State.DONE.value}")
    else:
        for condition in (*QUEUED_PAGES, IS_QUEUED_ROBOTS):
            _skip_unreached(db, run.crawl_id, where=condition)

    unreached = counts.queued + counts.fetching + counts.fetched
    counters = {
        "queued": -counts.queued,
        "fetching": -counts.fetching,
        "fetched": -counts.fetched,
        "chores": -counts.chores,
        "skipped": unreached,
    }
    runs.count(db, run.id, counters=counters, tallies={f"skipped:{_UNREACHED}": unreached})


def _skip_unreached(db: Session, crawl_id: int, *, where: str) -> None:
    sql = f"""
        UPDATE urls
        SET state = :skipped, reason = '{_UNREACHED}', lease_id = NULL
        WHERE {_ON_CRAWLS_SITES} AND {where}
    """
    db.execute(sql, crawl_id=crawl_id, skipped=State.SKIPPED.value)


def delete(db: Session, crawl_id: int) -> None:
    """Delete a crawl from every table. Its hosts stay, because crawls share them."""
    for table in ("chunk_ledgers", "chunk_checkpoints", "batches"):  # Without its ledger, no reader notes more chunks.
        db.execute(f"DELETE FROM {table} WHERE crawl_id = :crawl_id", crawl_id=crawl_id)
    sql = """
        DELETE FROM watches
        WHERE (SELECT crawl_id FROM sites WHERE id = site_id) = :crawl_id
    """
    db.execute(sql, crawl_id=crawl_id)

    for table in _TABLES_BY_SITE:
        db.execute(f"DELETE FROM {table} WHERE {_ON_CRAWLS_SITES}", crawl_id=crawl_id)
    for table in _TABLES_BY_RUN:
        sql = f"DELETE FROM {table} WHERE run_id IN (SELECT id FROM runs WHERE crawl_id = :crawl_id)"
        db.execute(sql, crawl_id=crawl_id)
    for table in _TABLES_BY_CRAWL:
        db.execute(f"DELETE FROM {table} WHERE crawl_id = :crawl_id", crawl_id=crawl_id)
    db.execute("DELETE FROM crawls WHERE id = :crawl_id", crawl_id=crawl_id)
