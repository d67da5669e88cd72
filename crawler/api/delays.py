"""What holds a running crawl back, and how long it has left."""

from typing_extensions import TypedDict

from crawler.core.runs import Run
from crawler.core.states import Job
from crawler.models import batches, hosts, overview
from crawler.models.session import Session

_NEARLY_FULL = 0.8  # The share of the allowed backlog of unparsed pages at which that is the limit.
_MANY_TO_RENDER = 100


class Wait(TypedDict):
    """Something that holds back a host or the whole crawl."""

    host: str | None  # None if it holds back the whole crawl.
    reason: str
    seconds: float | None


def current_waits(db: Session, run: Run) -> list[Wait]:
    """What holds back the whole run, if anything does, or else what holds back each of a few hosts."""
    if run.counts.fetched >= hosts.MOST_UNPARSED * _NEARLY_FULL:
        to_render = batches.count_left(db, run.id, Job.RENDER, _MANY_TO_RENDER)
        stage = "rendering" if to_render == _MANY_TO_RENDER else "parsing"
        return [Wait(host=None, reason=stage, seconds=None)]

    lease_ends_at = overview.silent_until(db, run.crawl_id)
    if lease_ends_at:
        lease_seconds = round(max(lease_ends_at - db.now, 0), 1)
        return [Wait(host=None, reason="the lease of a silent worker", seconds=lease_seconds)]

    waits = []
    for host, reason, until in overview.waiting(db, run.crawl_id):
        seconds = round(until - db.now, 1) if until > db.now else None
        waits.append(Wait(host=host, reason=reason, seconds=seconds))
    return waits


def seconds_left(run: Run) -> float | None:
    """How long the URLs known so far will take at the run's average rate, within its budgets."""
    counts = run.counts
    budgets = run.budgets
    if not counts.finished:
        return None

    pages_left = counts.fetching + counts.fetched + min(counts.queued, run.pages_left)
    if budgets.max_bytes and counts.bytes:
        pages_within_budget = (budgets.max_bytes / counts.bytes - 1) * counts.finished
        pages_left = min(pages_left, pages_within_budget)

    seconds = pages_left * run.times.active / counts.finished
    if budgets.max_time:
        seconds = min(seconds, budgets.max_time - run.times.active)
    return round(max(seconds, 0), 1)
