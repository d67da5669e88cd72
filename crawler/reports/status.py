"""How a crawl's latest run stands. The cost does not grow with the size of the crawl."""

from typing import Any

from typing_extensions import TypedDict

from crawler.core.credentials import masked
from crawler.core.settings import Settings
from crawler.core.states import RunState, State
from crawler.local.lock import RunnerLock
from crawler.models import backlog, hosts, indexes, overview, patterns, runs
from crawler.models.crawls import Crawl
from crawler.models.runs import Run
from crawler.models.session import Session
from crawler.reports import why
from crawler.reports.times import iso_time
from crawler.stages.upkeep import missing_workers

INTERRUPTED = "It was interrupted."


class Wait(TypedDict):
    host: str | None  # None if it holds back the whole crawl.
    reason: str
    seconds: float | None


class IndexStatus(TypedDict):
    pages: int
    public: bool
    up_to_date: bool
    fault: str | None


class Status(TypedDict):
    name: str
    state: str
    note: str | None
    run: int
    counts: dict[str, int]
    discovered: int
    statuses: dict[str, int]
    failed: dict[str, int]
    skipped: dict[str, int]
    bytes: int
    stored_bytes: int
    seconds: float
    seconds_left: float | None
    pages_per_second: float
    started_at: str | None
    ended_at: str | None
    backlog: dict[str, int] | None  # Of the whole cluster, by queue.
    busiest_hosts: dict[str, int]
    waiting: list[Wait]
    missing_workers: list[str]
    blocked_sites: dict[str, str]
    moved_seeds: dict[str, str]
    traps: list[str]
    index: IndexStatus | None
    dedup: str
    options: dict[str, Any]


def status_of(db: Session, settings: Settings, crawl: Crawl, run: Run) -> Status:
    state, note = run.state, run.note
    if state == RunState.RUNNING and run.is_local and not _has_runner(db, settings, crawl, run):
        state, note = RunState.PAUSED.value, INTERRUPTED
    elif note == runs.NO_GOOD_SEED:
        note = f"{note} {why.seed_outcome(db, crawl)}"
    is_running, tallies = state == RunState.RUNNING, runs.tallies(db, run.id)
    counts = {each.word: getattr(run, each.word) for each in State}

    def tallied(word: str) -> dict[str, int]:
        found = {label.partition(":")[2]: count for label, count in tallies.items() if label.startswith(word)}
        return dict(sorted(found.items(), key=lambda item: (-item[1], item[0])))

    return Status(
        name=crawl.name,
        state=state,
        note=note,
        run=run.number,
        counts=counts,
        discovered=sum(counts.values()),
        statuses=tallied("done"),
        failed=tallied("failed"),
        skipped=tallied("skipped"),
        bytes=run.bytes,
        stored_bytes=run.stored if crawl.options.get("keep_bodies", True) else 0,
        seconds=round(run.active, 2),
        seconds_left=_seconds_left(run) if is_running else None,
        pages_per_second=round((run.done + run.failed) / run.active, 1) if run.active else 0.0,
        started_at=iso_time(run.started_at),
        ended_at=iso_time(run.ended_at),
        backlog=backlog.figures(db) if is_running and not run.is_local else None,
        busiest_hosts=dict(overview.busiest(db, crawl.id)) if is_running else {},
        waiting=_waiting(db, run) if is_running else [],
        missing_workers=missing_workers(db) if is_running and not run.is_local else [],
        blocked_sites=dict(overview.blocked(db, crawl.id)),
        moved_seeds=dict(overview.moved(db, crawl.id)),
        traps=patterns.named(db, run.id, overview.SHOWN) if "skipped:trap" in tallies else [],
        index=_index(db, crawl),
        dedup="exact" if run.is_local else crawl.options.get("dedup", "exact"),
        options=masked(crawl.options) | run.budgets,
    )


def _index(db: Session, crawl: Crawl) -> IndexStatus | None:
    if not (found := indexes.get(db, crawl.id)):
        return None
    return IndexStatus(pages=found.pages, public=crawl.is_public, up_to_date=found.is_current, fault=found.fault)


def _has_runner(db: Session, settings: Settings, crawl: Crawl, run: Run) -> bool:
    is_held = RunnerLock(settings, crawl.name).is_held()
    return run.touched_at > db.now - runs.RUNNER_GONE if is_held is None else is_held


def _seconds_left(run: Run) -> float | None:
    """For the URLs known so far, at the run's average rate, within its budgets."""
    if not (finished := run.done + run.failed):
        return None
    pages = run.fetching + run.fetched + min(run.queued, run.room)
    if run.max_bytes and run.bytes:
        pages = min(pages, (run.max_bytes / run.bytes - 1) * finished)
    return round(max(min(pages * run.active / finished, (run.max_time or float("inf")) - run.active), 0), 1)


def _waiting(db: Session, run: Run) -> list[Wait]:
    if run.fetched >= hosts.BACKLOG * 0.8:
        return [Wait(host=None, reason="parsing", seconds=None)]
    return [
        Wait(host=host, reason=reason, seconds=round(until - db.now, 1) if until > db.now else None)
        for host, reason, until in overview.waiting(db, run.crawl_id)
    ]
