"""The few hosts, sites and failures that a status names. Each query is bounded, whatever the size of the crawl."""

from typing import NamedTuple

from crawler.core.notes import read_note, worded
from crawler.core.states import HELD
from crawler.models import leases
from crawler.models.session import Session

SHOWN = 10  # The length of most lists in a status.
_BUSIEST_SHOWN = 5
_NEXT_SITES = 200  # That are looked at for hosts that wait.
_LATEST_ATTEMPTS = 5000  # Of all crawls, that are looked at for one run's failures.
_OVERDUE_SHARE = 0.75  # A lease with less than this share of its time left has missed a renewal.

# A condition on `hosts`.
_HAS_CRAWLS_SITE = "EXISTS (SELECT 1 FROM sites WHERE host_id = hosts.id AND crawl_id = :crawl_id)"


class WaitingHost(NamedTuple):
    """A host that has URLs to fetch, but is held back."""

    name: str
    reason: str
    until: float


class BusyHost(NamedTuple):
    """A host that is being fetched, and the pages that it has been asked for in this run."""

    name: str
    pages: int


class BlockedSite(NamedTuple):
    """A site that has been given up."""

    origin: str
    reason: str


class MovedSeed(NamedTuple):
    """A redirect that took a seed to another site."""

    url: str
    new_origin: str


class SiteProgress(NamedTuple):
    """How one site stands in this run."""

    origin: str
    pages: int  # That it has been asked for.
    has_more: bool
    blocked: str | None  # Why it was given up.
    waiting: str | None  # What holds its host back.


class FailedAttempt(NamedTuple):
    """A request that gave no usable answer."""

    url: str
    at: float
    reason: str
    detail: str | None


def waiting(db: Session, crawl_id: int) -> list[WaitingHost]:
    """The hosts that are held back, from among those of the crawl's next sites and those that are leased."""
    sql = f"""
        SELECT name, waiting, not_before
        FROM (
            SELECT host_id
            FROM sites
            WHERE crawl_id = :crawl_id AND due IS NOT NULL AND due < {HELD}
            ORDER BY due
            LIMIT {_NEXT_SITES}
        ) earliest
        CROSS JOIN hosts
        WHERE hosts.id = host_id AND waiting IS NOT NULL
        UNION
        SELECT name, waiting, not_before
        FROM hosts
        WHERE lease_id IS NOT NULL AND waiting IS NOT NULL AND {_HAS_CRAWLS_SITE}
        ORDER BY 1
        LIMIT {SHOWN}
    """
    rows = db.rows(sql, crawl_id=crawl_id)
    return [WaitingHost(name, str(read_note(note)), until) for name, note, until in rows]


def silent_until(db: Session, crawl_id: int) -> float | None:
    """If workers that hold the crawl's hosts have missed a renewal, when the last of their leases runs out."""
    sql = f"""
        SELECT max(expires_at)
        FROM leases
        WHERE expires_at < :overdue
            AND id IN (SELECT lease_id FROM hosts WHERE lease_id IS NOT NULL AND {_HAS_CRAWLS_SITE})
    """
    expires_at: float | None = db.value(sql, crawl_id=crawl_id, overdue=db.now + leases.DURATION * _OVERDUE_SHARE)
    return expires_at


def busiest(db: Session, crawl_id: int) -> list[BusyHost]:
    """Of the hosts being fetched now, those that have given the crawl the most pages."""
    sql = f"""
        SELECT *
        FROM (
            SELECT name, (
                SELECT CAST(sum(spent) AS integer) FROM sites WHERE host_id = hosts.id AND crawl_id = :crawl_id
            ) AS pages
            FROM hosts
            WHERE lease_id IS NOT NULL
        ) held
        WHERE pages > 0
        ORDER BY pages DESC, name
        LIMIT {_BUSIEST_SHOWN}
    """
    return [BusyHost(*row) for row in db.rows(sql, crawl_id=crawl_id)]


def blocked(db: Session, crawl_id: int) -> list[BlockedSite]:
    """The sites that have been given up, those of seeds first."""
    sql = f"""
        SELECT origin, blocked
        FROM sites
        WHERE crawl_id = :crawl_id AND blocked IS NOT NULL
        ORDER BY seeded DESC
        LIMIT {SHOWN}
    """
    return [BlockedSite(origin, str(read_note(note))) for origin, note in db.rows(sql, crawl_id=crawl_id)]


def moved(db: Session, crawl_id: int) -> list[MovedSeed]:
    """The seeds that redirect to other sites."""
    sql = f"""
        SELECT moved_from, origin
        FROM sites
        WHERE crawl_id = :crawl_id AND moved_from IS NOT NULL
        LIMIT {SHOWN}
    """
    return [MovedSeed(*row) for row in db.rows(sql, crawl_id=crawl_id)]


def hosts(db: Session, crawl_id: int, after: str, limit: int) -> list[SiteProgress]:
    """One page of a crawl's sites: those whose origins come next `after` that one."""
    sql = """
        SELECT origin, spent, due IS NOT NULL, blocked, (SELECT waiting FROM hosts WHERE id = host_id)
        FROM sites
        WHERE crawl_id = :crawl_id AND origin > :after
        ORDER BY origin
        LIMIT :limit
    """
    rows = db.rows(sql, crawl_id=crawl_id, after=after, limit=limit)
    return [
        SiteProgress(
            origin=origin,
            pages=spent,
            has_more=bool(has_more),
            blocked=worded(read_note(blocked_note)),
            waiting=worded(read_note(waiting_note)),
        )
        for origin, spent, has_more, blocked_note, waiting_note in rows
    ]


def failures(db: Session, crawl_id: int, run: int) -> list[FailedAttempt]:
    """The run's latest failed attempts, from among the latest of all crawls."""
    sql = f"""
        SELECT (SELECT url FROM urls WHERE site_id = lately.site_id AND key = lately.key), at, reason, detail
        FROM (SELECT * FROM attempts ORDER BY id DESC LIMIT {_LATEST_ATTEMPTS}) lately
        WHERE run = :run AND (SELECT crawl_id FROM sites WHERE id = site_id) = :crawl_id
        ORDER BY id DESC
        LIMIT {SHOWN}
    """
    return [FailedAttempt(*row) for row in db.rows(sql, crawl_id=crawl_id, run=run)]
