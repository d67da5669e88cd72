"""Lend hosts to fetchers. A host has one fetcher at a time, so its rate and slots need no more agreement than that."""

import random
from collections.abc import Collection

from msgspec import Struct

from crawler.core.notes import Cause, Note, read_note, stored
from crawler.models.crawl_filter import SERVED, CrawlFilter
from crawler.models.runs import RUNNER_GONE
from crawler.models.session import Session

BACKLOG = 3000  # Pages of one run awaiting their parse. Beyond this, fetching waits.
_OPEN = f"""
    runs.state = 'running' AND {SERVED} AND fetched < {BACKLOG} AND (max_time IS NULL OR active < max_time)
    AND (max_pages IS NULL OR fetching + fetched + done + failed - not_due < max_pages)
    AND (max_bytes IS NULL OR bytes < max_bytes)
"""
_FREE = """
    FROM sites WHERE sites.crawl_id = {crawl} AND sites.due IS NOT NULL AND sites.due <= :soon
    AND (SELECT lease_id IS NULL AND not_before <= :soon FROM hosts WHERE id = sites.host_id)
"""
_RESERVED_AHEAD = 2.0
SOON = 0.25  # A host is lent a little early, so that its next request can start on time.


class Host(Struct, frozen=True):
    id: int
    last_start: float
    not_before: float
    gap: float
    waiting: Note | None


def crawls_with_work(db: Session, crawl_filter: CrawlFilter) -> list[int]:
    """Crawls with a host that nobody holds and that politeness allows to be asked now."""
    sql = f"""
        SELECT crawl_id FROM runs WHERE {_OPEN}
        AND (SELECT 1 {_FREE.format(crawl="runs.crawl_id")} ORDER BY sites.due LIMIT 1) IS NOT NULL"""
    return [row[0] for row in db.rows(sql, soon=db.now + SOON, **crawl_filter.parameters)]


def claim(db: Session, lease: int, crawl_ids: list[int], limit: int, avoid: Collection[int]) -> list[Host]:
    """Crawls get equal shares, and within a crawl the host that has waited longest goes first."""
    chosen = random.sample(crawl_ids, min(len(crawl_ids), limit))
    share = -(-limit // len(chosen))
    sql = f"SELECT host_id {_FREE.format(crawl='batch.id')} ORDER BY sites.due LIMIT :share"
    found = db.each(sql, "id int", [(each,) for each in chosen], soon=db.now + SOON, share=share + len(avoid))
    wanted = [row for row in dict.fromkeys(found) if row[0] not in avoid][:limit]
    sql = "SELECT id FROM hosts WHERE id = batch.id AND lease_id IS NULL FOR UPDATE SKIP LOCKED"
    free = db.each(sql, "id int", wanted)
    sql = """
        UPDATE hosts SET lease_id = :lease FROM batch WHERE hosts.id = batch.id
        RETURNING hosts.id, last_start, not_before, gap, waiting"""
    return [
        Host(host_id, last_start, not_before, gap, read_note(waiting))
        for host_id, last_start, not_before, gap, waiting in db.bulk(sql, "id int", free, lease=lease)
    ]


def save(db: Session, lease: int, hosts: Collection[Host], *, release: bool = False) -> None:
    """A longer rest, which a scrape has called for meanwhile, stands."""
    stands = "hosts.not_before > batch.not_before AND hosts.not_before > :now"
    sql = f"""
        UPDATE hosts SET last_start = batch.last_start, gap = batch.gap, lease_id = {"NULL" if release else "lease_id"},
            not_before = CASE WHEN {stands} THEN hosts.not_before ELSE batch.not_before END,
            waiting = CASE WHEN {stands} THEN hosts.waiting ELSE batch.waiting END
        FROM batch WHERE hosts.id = batch.id AND lease_id = :lease"""
    rows = sorted((host.id, host.last_start, host.not_before, host.gap, stored(host.waiting)) for host in hosts)
    columns = "id int, last_start float8, not_before float8, gap float8, waiting text"
    db.bulk(sql, columns, rows, lease=lease, now=db.now)


def take_back(db: Session, lease: int) -> None:
    """When its fetcher last asked a host is unknown, so take it to have been just now."""
    sql = "UPDATE hosts SET lease_id = NULL, last_start = :now WHERE lease_id IS NOT NULL AND lease_id = :lease"
    db.rows(sql, lease=lease, now=db.now)


def any_held(db: Session, crawl_id: int) -> bool:
    sql = """
        SELECT 1 FROM hosts WHERE lease_id IS NOT NULL
        AND EXISTS (SELECT 1 FROM sites WHERE host_id = hosts.id AND crawl_id = :id) LIMIT 1"""
    return bool(db.rows(sql, id=crawl_id))


def end_cooldowns(db: Session, crawl_id: int) -> None:
    """Whoever resumes a crawl is saying that its sites are worth a try. A Retry-After still stands."""
    sql = "SELECT DISTINCT host_id FROM sites WHERE crawl_id = :id AND due IS NOT NULL AND due > :now"
    resting = sorted(db.rows(sql, id=crawl_id, now=db.now))
    sql = """
        UPDATE hosts SET not_before = 0, waiting = NULL FROM batch
        WHERE hosts.id = batch.id AND lease_id IS NULL AND not_before > :now AND waiting != :asked RETURNING hosts.id"""
    ended = db.bulk(sql, "id int", resting, now=db.now, asked=Cause.RETRY_AFTER.value)
    sql = "UPDATE sites SET due = :now, health = NULL FROM batch WHERE host_id = batch.id AND crawl_id = :id"
    db.bulk(sql, "id int", ended, id=crawl_id, now=db.now)


def asked_to_wait(db: Session, crawl_id: int) -> list[tuple[int, float]]:
    """Of a crawl's next few sites, those whose hosts have sent a Retry-After, each with the end of it."""
    sql = """
        SELECT next.id, not_before FROM
            (SELECT id, host_id FROM sites WHERE crawl_id = :id AND due IS NOT NULL ORDER BY due LIMIT 200) next
        CROSS JOIN hosts WHERE hosts.id = host_id AND waiting = :asked AND not_before > :now"""
    return db.rows(sql, id=crawl_id, asked=Cause.RETRY_AFTER.value, now=db.now)


def reserve(
    db: Session, name: str, interval: float, patience: float, most: float, books: bool
) -> tuple[float, Note | None]:
    """The wait for one start, for a caller that holds no host.

    With a cause, nothing was reserved: the host rests for longer than `patience`, or is booked for longer than `most`.
    """
    db.rows("INSERT INTO hosts (name) VALUES (:name) ON CONFLICT DO NOTHING", name=name)
    sql = "SELECT last_start, not_before, waiting FROM hosts WHERE name = :name FOR UPDATE"
    last_start, not_before, waiting = db.rows(sql, name=name)[0]
    if not_before - db.now > patience:
        return not_before - db.now, read_note(waiting) or Note(Cause.RATE)
    if (wait := max(last_start + interval, not_before, db.now) - db.now) > most:
        return wait, Note(Cause.RATE)
    if books:
        db.rows("UPDATE hosts SET last_start = :at WHERE name = :name", name=name, at=db.now + wait)
    return wait, None


def resting(db: Session, name: str, patience: float) -> tuple[float, Note | None]:
    """What is left of its rest, with the cause if that is longer than `patience`."""
    for not_before, waiting in db.rows("SELECT not_before, waiting FROM hosts WHERE name = :name", name=name):
        return not_before - db.now, (read_note(waiting) or Note(Cause.RATE)) if not_before - db.now > patience else None
    return 0, None


def rest(db: Session, name: str, seconds: float, note: Note) -> None:
    sql = "UPDATE hosts SET not_before = :until, waiting = :cause WHERE name = :name AND not_before < :until"
    db.rows(sql, name=name, until=db.now + seconds, cause=stored(note))


def global_limit(db: Session) -> tuple[float, int] | None:
    """The strictest global rate and burst among running crawls. A local run counts only while its runner lives."""
    sql = """
        SELECT min(global_rate), min(global_burst) FROM runs
        WHERE state = 'running' AND global_rate > 0 AND (NOT is_local OR touched_at > :lately)"""
    rate, burst = db.rows(sql, lately=db.now - RUNNER_GONE)[0]
    return (rate, burst) if rate else None


def reserve_starts(db: Session, count: int, rate: float, burst: int) -> list[float]:
    """Up to `count` start times under the global rate (the generic cell rate algorithm), which no other fetcher gets.

    None is given far ahead, so that a changed rate takes effect at once.
    """
    db.rows("INSERT INTO pace VALUES ('global', 0) ON CONFLICT DO NOTHING")
    last = db.value("SELECT last_at FROM pace WHERE name = 'global' FOR UPDATE")
    first = max(last + 1 / rate, db.now - (burst - 1) / rate)
    if starts := [at for number in range(count) if (at := first + number / rate) <= db.now + _RESERVED_AHEAD]:
        db.rows("UPDATE pace SET last_at = :at WHERE name = 'global'", at=starts[-1])
    return [max(at, db.now) for at in starts]
