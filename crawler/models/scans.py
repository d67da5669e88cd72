"""Statements that go over a whole crawl: for exports, changed options, a new run and deletion."""

from collections.abc import Iterator

from crawler.core.records import UrlRow
from crawler.core.runs import Run
from crawler.core.states import Kind, State
from crawler.models import runs
from crawler.models.database import Database
from crawler.models.frontier import COLUMNS, row_from
from crawler.models.session import Session

_SITES = 200
_OF_CRAWL = "site_id IN (SELECT id FROM sites WHERE crawl_id = :id)"


def urls(
    database: Database,
    crawl_id: int,
    size: int,
    kinds: tuple[Kind, ...] = (Kind.PAGE,),
    after: tuple[str, bytes] = ("", b""),
) -> Iterator[list[UrlRow]]:
    """A crawl's pages in chunks, by origin and key.

    Each is a query of its own, because an open snapshot would slow the queue down.
    """
    sites_sql = f"SELECT id, origin FROM sites WHERE crawl_id = :id AND origin >= :first ORDER BY origin LIMIT {_SITES}"
    urls_sql = f"SELECT {COLUMNS} FROM urls WHERE site_id = :site AND key > :after ORDER BY key LIMIT :size"
    chunk: list[UrlRow] = []
    first, done = after[0], ""
    while sites := [row for row in database.query(sites_sql, id=crawl_id, first=first) if row[1] != done]:
        for site, origin in sites:
            key: bytes | None = after[1] if origin == after[0] else b""
            while key is not None:
                rows = [row_from(values) for values in database.query(urls_sql, site=site, after=key, size=size)]
                key = rows[-1].url_id.key if len(rows) == size else None
                chunk += [row for row in rows if row.kind in kinds]
                if len(chunk) >= size:
                    yield chunk
                    chunk = []
        first = done = sites[-1][1]
    if chunk:
        yield chunk


def last_fetch(db: Session, run: Run) -> float | None:
    sql = f"SELECT max(checked_at) FROM pages WHERE {_OF_CRAWL} AND checked_at >= :since"
    return db.value(sql, id=run.crawl_id, since=run.times.started_at)  # type: ignore[no-any-return]


def sitemaps(db: Session, crawl_id: int) -> list[UrlRow]:
    return [
        row_from(each) for each in db.rows(f"SELECT {COLUMNS} FROM urls WHERE kind = 2 AND {_OF_CRAWL}", id=crawl_id)
    ]


def deadlines(db: Session, crawl_id: int, period: float, is_own: bool, horizon: float, most: int) -> tuple[int, int]:
    """Of up to `most` of a crawl's pages, how many are due and how many are not."""
    deadline = "checked_at + coalesce(period, :period)" if is_own else "checked_at + :period"
    sql = f"""
        SELECT count(*), count(CASE WHEN deadline > :horizon THEN 1 END)
        FROM (SELECT {deadline} AS deadline FROM pages WHERE {_OF_CRAWL} AND until IS NULL LIMIT :most) some_pages"""
    known, later = db.rows(sql, id=crawl_id, period=period, horizon=horizon, most=most)[0]
    return known - later, later


def retire(db: Session, run: Run) -> None:
    """Before a new run, give every URL that the last one left unfinished a final state.

    The run is locked first, against the usual order, so that no worker of it can commit behind the sweep.
    """
    if not (now := runs.lock(db, run.id)):
        return
    sql = f"UPDATE urls SET state = :skipped, reason = 'unreached', lease_id = NULL WHERE {_OF_CRAWL} AND "
    # The two can use indexes, and the one is seldom needed.
    for unfinished in ["state < 3"] if now.counts.under_way else ["state = 0 AND kind != 1", "state = 0 AND kind = 1"]:
        db.rows(sql + unfinished, id=run.crawl_id, skipped=State.SKIPPED.value)
    left = {name: -getattr(now.counts, name) for name in ("queued", "fetching", "fetched")}
    total = -sum(left.values())
    runs.count(db, run.id, {**left, "skipped": total, "chores": -now.counts.chores}, {"skipped:unreached": total})


def delete(db: Session, crawl_id: int) -> None:
    db.rows("DELETE FROM batches WHERE crawl_id = :id", id=crawl_id)
    db.rows("DELETE FROM watches WHERE (SELECT crawl_id FROM sites WHERE id = site_id) = :id", id=crawl_id)
    for table in ("urls", "pages", "attempts"):
        db.rows(f"DELETE FROM {table} WHERE {_OF_CRAWL}", id=crawl_id)
    for table in ("originals", "patterns", "tallies", "samples"):
        db.rows(f"DELETE FROM {table} WHERE run_id IN (SELECT id FROM runs WHERE crawl_id = :id)", id=crawl_id)
    of_findings = ("events", "consumers", "removals", "doubts", "calls")
    for table in ("cookies", "seeds", "roots", "sites", "runs", *of_findings):
        db.rows(f"DELETE FROM {table} WHERE crawl_id = :id", id=crawl_id)
    db.rows("DELETE FROM crawls WHERE id = :id", id=crawl_id)
