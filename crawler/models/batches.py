"""The parse queue, and the pages that wait for a browser."""

from collections.abc import Sequence

from msgspec import Struct, msgpack

from crawler.core.records import FetchResult, UrlId, UrlRow
from crawler.core.states import Job
from crawler.models.crawl_filter import SERVED, CrawlFilter
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction

LOSSES = 4  # One to split a batch, and three for a page alone.
_MOST = 200  # Entries that a parser takes at once.


class Batch(Struct, frozen=True):
    id: int
    run_id: int
    job: str
    segment: str | None
    entries: bytes
    losses: int

    def responses(self) -> list[FetchResult]:
        return msgpack.decode(self.entries, type=list[FetchResult])

    def url_ids(self) -> list[UrlId]:
        return msgpack.decode(self.entries, type=list[UrlId])

    def sites(self) -> list[int]:
        return msgpack.decode(self.entries, type=list[int])

    def singles(self) -> list[tuple[str, bool]]:
        """Each URL, and whether it is due."""
        return msgpack.decode(self.entries, type=list[tuple[str, bool]])


_COLUMNS = "batches.id, run_id, job, segment, entries, losses"
_FREE = f"lease_id IS NULL AND due <= :now AND (SELECT {SERVED} {{}} FROM runs WHERE id = run_id)"
_WAITING = "FROM batches WHERE job != 'render' AND " + _FREE.format("")
_TO_RENDER = "FROM batches WHERE job = 'render' AND " + _FREE.format("AND state != 'paused'")  # Scripts make requests.
_OF_PAGES = (Job.SEGMENT, Job.RENDER)
_ASIDE = 1e11  # A due time that never comes.


def add(transaction: RunTransaction, job: Job, entries: Sequence[object] = (), segment: str | None = None) -> None:
    """A segment's URLs are counted as under way already. Any other job keeps its run open as a chore."""
    transaction.totals.counters["chores"] += job not in _OF_PAGES
    sql = """
        INSERT INTO batches (crawl_id, run_id, job, segment, entries, size)
        VALUES (:crawl, :run, :job, :segment, :entries, :size)"""
    values = {"job": job.value, "segment": segment, "entries": msgpack.encode(entries), "size": len(entries)}
    transaction.db.rows(sql, crawl=transaction.run.crawl_id, run=transaction.run.id, **values)


def add_unasked(transaction: RunTransaction, rows: Sequence[UrlRow]) -> None:
    """For URLs that are `fetched` with no request. Their reasons say why."""
    for at in range(0, len(rows), _MOST):
        add(
            transaction,
            Job.SEGMENT,
            [FetchResult(row, transaction.db.now, 0, None, row.reason) for row in rows[at : at + _MOST]],
        )


def any_waiting(db: Session, crawl_filter: CrawlFilter) -> bool:
    return bool(db.rows(f"SELECT 1 {_WAITING} LIMIT 1", now=db.now, **crawl_filter.parameters))


def need_a_parser(db: Session) -> bool:
    """Whether no parser is at work, or those that are have fallen behind."""
    sql = """
        SELECT NOT EXISTS (SELECT 1 FROM leases WHERE stage = 'parse')
            OR EXISTS (SELECT 1 FROM batches WHERE job != 'render' AND lease_id IS NULL LIMIT 1 OFFSET 2)"""
    return bool(db.value(sql))


def take(db: Session, lease: int, crawl_filter: CrawlFilter) -> list[Batch]:
    """The oldest batch, with more segments of its run if it is a small one. One that was lost before goes alone."""
    sql = f"""
        SELECT id, run_id, job = 'segment' AND losses = 0, size {_WAITING}
        ORDER BY id LIMIT 30 FOR UPDATE SKIP LOCKED"""
    if not (waiting := db.rows(sql, now=db.now, **crawl_filter.parameters)):
        return []
    first, run_id, joinable, total = waiting[0]
    chosen = [(first,)]
    for batch, its_run, also_joinable, size in waiting[1:] if joinable else ():
        if also_joinable and its_run == run_id and total + size <= _MOST:
            chosen.append((batch,))
            total += size
    sql = f"UPDATE batches SET lease_id = :lease FROM batch WHERE batches.id = batch.id RETURNING {_COLUMNS}"
    return [Batch(*row) for row in sorted(db.bulk(sql, "id int8", chosen, lease=lease))]


def any_to_render(db: Session, crawl_filter: CrawlFilter) -> bool:
    return bool(db.rows(f"SELECT 1 {_TO_RENDER} LIMIT 1", now=db.now, **crawl_filter.parameters))


def take_to_render(db: Session, lease: int, crawl_filter: CrawlFilter) -> Batch | None:
    first = db.value(
        f"SELECT id {_TO_RENDER} ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED", now=db.now, **crawl_filter.parameters
    )
    sql = f"UPDATE batches SET lease_id = :lease WHERE id = :id RETURNING {_COLUMNS}"
    return Batch(*db.rows(sql, id=first, lease=lease)[0]) if first else None


def finish(transaction: RunTransaction, batches: Sequence[Batch]) -> None:
    sql = "DELETE FROM batches WHERE id IN (SELECT id FROM batch) RETURNING job"
    for (job,) in transaction.db.bulk(sql, "id int8", [(batch.id,) for batch in batches]):
        transaction.totals.counters["chores"] -= job not in _OF_PAGES


def restored(transaction: RunTransaction, batch: Batch, entries: Sequence[FetchResult]) -> None:
    """It keeps its place in the queue, because segments must be parsed in their first order."""
    transaction.totals.counters["chores"] -= 1
    sql = "UPDATE batches SET job = 'segment', entries = :entries, size = :size, lease_id = NULL WHERE id = :id"
    transaction.db.rows(sql, id=batch.id, entries=msgpack.encode(entries), size=len(entries))


def left(db: Session, run_id: int, job: Job | None, most: int) -> int:
    """How many of a run's batches, or of those of one job, are not done, counting no further than `most`."""
    sql = "SELECT 1 FROM batches WHERE run_id = :id AND :job IN ('', job) LIMIT :most"
    return len(db.rows(sql, id=run_id, job=job.value if job else "", most=most))


def is_waiting(db: Session, run_id: int, job: Job) -> bool:
    sql = "SELECT 1 FROM batches WHERE run_id = :id AND job = :job AND lease_id IS NULL LIMIT 1"
    return bool(db.rows(sql, id=run_id, job=job.value))


def needs(db: Session, segment: str) -> bool:
    return bool(db.rows("SELECT 1 FROM batches WHERE segment = :segment LIMIT 1", segment=segment))


def put_off(db: Session, lease: int, seconds: float) -> None:
    db.rows("UPDATE batches SET due = :due WHERE lease_id = :lease", lease=lease, due=db.now + seconds)


def set_aside(db: Session, lease: int) -> None:
    """Until their run is started again."""
    db.rows("UPDATE batches SET due = :due, lease_id = NULL WHERE lease_id = :lease", lease=lease, due=_ASIDE)


def any_aside(db: Session, run_id: int) -> bool:
    return bool(db.rows("SELECT 1 FROM batches WHERE run_id = :id AND due = :due LIMIT 1", id=run_id, due=_ASIDE))


def bring_back(db: Session, run_id: int) -> None:
    db.rows("UPDATE batches SET due = 0, losses = 0 WHERE run_id = :id AND due = :due", id=run_id, due=_ASIDE)


def drop(db: Session, run_id: int) -> None:
    db.rows("DELETE FROM batches WHERE run_id = :id", id=run_id)


def take_back(db: Session, lease: int, *, lost: bool) -> None:
    """A lost segment is split into single pages, so that one which kills its parser ends up failing alone."""
    sql = f"UPDATE batches SET lease_id = NULL, losses = losses + :lost WHERE lease_id = :lease RETURNING {_COLUMNS}"
    for batch in [Batch(*row) for row in db.rows(sql, lease=lease, lost=int(lost))]:
        if lost and batch.job != Job.SEGMENT and batch.losses >= LOSSES:  # It cannot be split, nor left out.
            db.rows("UPDATE batches SET due = :due WHERE id = :id", id=batch.id, due=db.now + 10 * batch.losses)
        if lost and batch.job == Job.SEGMENT and len(entries := batch.responses()) > 1:
            sql = """
                INSERT INTO batches (crawl_id, run_id, job, segment, entries, size, losses)
                SELECT crawl_id, run_id, job, segment, batch.entry, 1, losses FROM batches, batch WHERE id = :id"""
            db.bulk(sql, "entry bytea", [(msgpack.encode([entry]),) for entry in entries], id=batch.id)
            db.rows("DELETE FROM batches WHERE id = :id", id=batch.id)
