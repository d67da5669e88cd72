"""How a crawl's latest run stands. The cost does not grow with the size of the crawl."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from crawler.api import why
from crawler.api.runner_lock import RunnerLock
from crawler.core.credentials import masked
from crawler.core.notes import Cause, Note, has_cause, worded
from crawler.core.results import Start
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.core.states import Job, RunState, Stage, State
from crawler.core.times import iso_time
from crawler.engine.workers import missing_workers
from crawler.models import (
    backlog,
    batches,
    cluster,
    consumers,
    hosts,
    overview,
    patterns,
    removals,
    runs,
    schedules,
    webhook_calls,
)
from crawler.models.consumers import ConsumerName
from crawler.models.crawls import Crawl
from crawler.models.session import Session


class Wait(TypedDict):
    host: str | None  # None if it holds back the whole crawl.
    reason: str
    seconds: float | None


class IndexStatus(TypedDict):
    pages: int
    public: bool
    up_to_date: bool
    fault: str | None


class WebhookStatus(TypedDict):
    waiting: int
    given_up: int
    fault: str | None


class SinkStatus(TypedDict):
    up_to_date: bool
    fault: str | None


class Status(TypedDict):
    name: str
    state: str
    note: str | None
    cause: str | None  # A code for what the note says.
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
    not_due: int
    changes: dict[str, int]
    held_removals: int
    next_run_at: str | None
    has_scheduler: bool | None  # Whether anything is running that would start it.
    schedule_fault: str | None  # Why the run that is due could not be started.
    webhook: WebhookStatus | None
    index: IndexStatus | None
    sink: SinkStatus | None
    fill_rates: dict[str, float]  # For each field, the share of the pages that have it.
    thin: int
    rendered: int
    page_errors: int
    commonest_error: str | None  # Of a hook or an extractor, with its place.
    dedup: str
    options: dict[str, Any]
    start: NotRequired[Start]  # Only in the answer to a start.


def status_of(db: Session, settings: Settings, crawl: Crawl, run: Run) -> Status:
    state, note = run.state, run.note
    if state == RunState.RUNNING and run.is_local and not _has_runner(db, settings, crawl, run):
        state, note = RunState.PAUSED.value, Note(Cause.INTERRUPTED)
    sentence = worded(note)
    if has_cause(note, Cause.NO_GOOD_SEED):
        sentence = f"{note} {why.seed_outcome(db, crawl)}"
    is_running, tallies = state == RunState.RUNNING, runs.tallies(db, run.id)
    missing = missing_workers(db) if is_running and not run.is_local else []
    is_moving = is_running and not {Stage.FETCH, Stage.PARSE} & set(missing)
    counts = {each.word: getattr(run.counts, each.word) for each in State}

    def tallied(word: str) -> dict[str, int]:
        found = {label.partition(":")[2]: count for label, count in tallies.items() if label.startswith(f"{word}:")}
        return dict(sorted(found.items(), key=lambda item: (-item[1], item[0])))

    return Status(
        name=crawl.name,
        state=state,
        note=sentence,
        cause=note.cause.value if note else None,
        run=run.number,
        counts=counts,
        discovered=sum(counts.values()),
        statuses=tallied("done"),
        failed=tallied("failed"),
        skipped=tallied("skipped"),
        bytes=run.counts.bytes,
        stored_bytes=run.counts.stored if crawl.options.get("keep_bodies", True) else 0,
        seconds=round(run.times.active, 2),
        seconds_left=_seconds_left(run) if is_moving else None,
        pages_per_second=round(run.counts.finished / run.times.active, 1) if run.times.active else 0.0,
        started_at=iso_time(run.times.started_at),
        ended_at=iso_time(run.times.ended_at),
        backlog=backlog.figures(db) if is_running and not run.is_local else None,
        busiest_hosts=dict(overview.busiest(db, crawl.id)) if is_running else {},
        waiting=_waiting(db, run) if is_moving else [],
        missing_workers=missing,
        blocked_sites=dict(overview.blocked(db, crawl.id)),
        moved_seeds=dict(overview.moved(db, crawl.id)),
        traps=patterns.named(db, run.id, overview.SHOWN) if "skipped:trap" in tallies else [],
        not_due=run.counts.not_due,
        changes={"added": run.counts.added, "changed": run.counts.changed, "removed": run.counts.removed},
        held_removals=removals.count_held(db, crawl.id),
        next_run_at=iso_time(crawl.next_at),
        has_scheduler=cluster.is_anyone_up(db) if crawl.next_at else None,
        schedule_fault=schedules.fault(db, crawl.id) if crawl.next_at else None,
        webhook=_webhook(db, crawl),
        index=_index(db, crawl),
        sink=_sink(db, crawl),
        fill_rates=_fill_rates(crawl, tallies),
        thin=tallies.get("page:thin", 0),
        rendered=tallies.get("page:rendered", 0),
        page_errors=tallies.get("page:error", 0),
        commonest_error=runs.commonest_fault(db, run.id),
        dedup="exact" if run.is_local else crawl.options.get("dedup", "exact"),
        options=masked(crawl.options) | run.budgets.as_options(),
    )


def _fill_rates(crawl: Crawl, tallies: dict[str, int]) -> dict[str, float]:
    names = (field.partition("=")[0] for field in crawl.options.get("field", ()))
    return {name: round(tallies.get(f"filled:{name}", 0) / tallies.get(f"asked:{name}", 1), 4) for name in names}


def _webhook(db: Session, crawl: Crawl) -> WebhookStatus | None:
    if not crawl.options.get("webhook"):
        return None
    _, waiting, given_up, fault = webhook_calls.summary(db, crawl.id)
    return WebhookStatus(waiting=waiting, given_up=given_up, fault=fault)


def _index(db: Session, crawl: Crawl) -> IndexStatus | None:
    cursor = consumers.get(db, crawl.id, ConsumerName.INDEX)
    if not cursor:
        return None
    fault = cursor.fault if cursor.is_stuck else None
    return IndexStatus(pages=cursor.pages, public=crawl.is_public, up_to_date=cursor.is_current, fault=fault)


def _sink(db: Session, crawl: Crawl) -> SinkStatus | None:
    cursor = consumers.get(db, crawl.id, ConsumerName.SINK)
    if not cursor or not crawl.options.get("sink_hook"):
        return None
    return SinkStatus(up_to_date=cursor.is_current, fault=cursor.fault)


def _has_runner(db: Session, settings: Settings, crawl: Crawl, run: Run) -> bool:
    is_held = RunnerLock(settings, crawl.name).is_held()
    return run.times.touched_at > db.now - runs.RUNNER_GONE if is_held is None else is_held


def _seconds_left(run: Run) -> float | None:
    """For the URLs known so far, at the run's average rate, within its budgets."""
    if not (finished := run.counts.finished):
        return None
    pages = run.counts.fetching + run.counts.fetched + min(run.counts.queued, run.room)
    if run.budgets.max_bytes and run.counts.bytes:
        pages = min(pages, (run.budgets.max_bytes / run.counts.bytes - 1) * finished)
    return round(
        max(min(pages * run.times.active / finished, (run.budgets.max_time or float("inf")) - run.times.active), 0), 1
    )


def _waiting(db: Session, run: Run) -> list[Wait]:
    if run.counts.fetched >= hosts.BACKLOG * 0.8:
        is_rendering = batches.left(db, run.id, Job.RENDER, 100) == 100
        return [Wait(host=None, reason="rendering" if is_rendering else "parsing", seconds=None)]
    if until := overview.silent_until(db, run.crawl_id):
        return [Wait(host=None, reason="the lease of a silent worker", seconds=round(max(until - db.now, 0), 1))]
    return [
        Wait(host=host, reason=reason, seconds=round(until - db.now, 1) if until > db.now else None)
        for host, reason, until in overview.waiting(db, run.crawl_id)
    ]
