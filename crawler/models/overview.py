"""The few sites that a status names. Each query is bounded, whatever the size of the crawl."""

from crawler.core.notes import read_note, worded
from crawler.core.states import HELD
from crawler.models import leases
from crawler.models.session import Session

SHOWN = 10


def waiting(db: Session, crawl_id: int) -> list[tuple[str, str, float]]:
    """Hosts that have URLs due, what holds each back, and until when."""
    sql = f"""
        SELECT name, waiting, not_before FROM
            (SELECT host_id FROM sites WHERE crawl_id = :id AND due IS NOT NULL AND due < {HELD}
                ORDER BY due LIMIT 200) earliest
            CROSS JOIN hosts WHERE hosts.id = host_id AND waiting IS NOT NULL
        UNION SELECT name, waiting, not_before FROM hosts WHERE lease_id IS NOT NULL AND waiting IS NOT NULL
            AND EXISTS (SELECT 1 FROM sites WHERE host_id = hosts.id AND crawl_id = :id)
        ORDER BY 1 LIMIT {SHOWN}"""
    return [(name, str(read_note(note)), until) for name, note, until in db.rows(sql, id=crawl_id)]


def silent_until(db: Session, crawl_id: int) -> float | None:
    """When the last of the leases runs out that hold the crawl's hosts and have missed their renewal."""
    sql = """
        SELECT max(expires_at) FROM leases WHERE expires_at < :overdue AND id IN
            (SELECT lease_id FROM hosts WHERE lease_id IS NOT NULL
                AND EXISTS (SELECT 1 FROM sites WHERE host_id = hosts.id AND crawl_id = :id))"""
    return db.value(sql, id=crawl_id, overdue=db.now + leases.SECONDS * 0.75)  # type: ignore[no-any-return]


def busiest(db: Session, crawl_id: int) -> list[tuple[str, int]]:
    """Of the hosts being fetched now, those that have given the most pages."""
    sql = """
        SELECT name,
            (SELECT CAST(sum(spent) AS integer) FROM sites WHERE host_id = hosts.id AND crawl_id = :id) AS pages
        FROM hosts WHERE lease_id IS NOT NULL"""
    return db.rows(f"SELECT * FROM ({sql}) held WHERE pages > 0 ORDER BY pages DESC, name LIMIT 5", id=crawl_id)


def blocked(db: Session, crawl_id: int) -> list[tuple[str, str]]:
    sql = f"""
        SELECT origin, blocked FROM sites WHERE crawl_id = :id AND blocked IS NOT NULL
        ORDER BY seeded DESC LIMIT {SHOWN}"""
    return [(origin, str(read_note(note))) for origin, note in db.rows(sql, id=crawl_id)]


def moved(db: Session, crawl_id: int) -> list[tuple[str, str]]:
    sql = f"SELECT moved_from, origin FROM sites WHERE crawl_id = :id AND moved_from IS NOT NULL LIMIT {SHOWN}"
    return db.rows(sql, id=crawl_id)


def hosts(db: Session, crawl_id: int, after: str, limit: int) -> list[tuple[str, int, bool, str | None, str | None]]:
    """Each origin, its pages in this run, whether it has more, why it was given up, and what holds it back."""
    sql = """
        SELECT origin, spent, due IS NOT NULL, blocked, (SELECT waiting FROM hosts WHERE id = host_id) FROM sites
        WHERE crawl_id = :id AND origin > :after ORDER BY origin LIMIT :limit"""
    return [
        (origin, spent, has_more, worded(read_note(blocked)), worded(read_note(waiting)))
        for origin, spent, has_more, blocked, waiting in db.rows(sql, id=crawl_id, after=after, limit=limit)
    ]


def failures(db: Session, crawl_id: int, run: int) -> list[tuple[str, float, str, str | None]]:
    """The run's latest failed attempts, from among the latest of all crawls."""
    sql = f"""
        SELECT (SELECT url FROM urls WHERE site_id = lately.site_id AND key = lately.key), at, reason, detail
        FROM (SELECT * FROM attempts ORDER BY id DESC LIMIT 5000) lately
        WHERE run = :run AND (SELECT crawl_id FROM sites WHERE id = site_id) = :id ORDER BY id DESC LIMIT {SHOWN}"""
    return db.rows(sql, id=crawl_id, run=run)
