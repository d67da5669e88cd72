"""The status of a run. The cost of reading it does not grow with the size of the crawl."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NotRequired

from typing_extensions import TypedDict

from crawler.api import why
from crawler.api.delays import Wait, current_waits, seconds_left
from crawler.api.runner_lock import RunnerLock
from crawler.core.credentials import masked
from crawler.core.fields import parse_field
from crawler.core.notes import Cause, Note, has_cause, worded
from crawler.core.results import Start
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.core.states import RunState, Stage, State
from crawler.core.times import iso_time
from crawler.engine.workers import missing_workers
from crawler.models import (
    backlog,
    cluster,
    consumers,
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
from crawler.rules.run_verdicts import request_outcomes


class IndexStatus(TypedDict):
    """How a crawl's search index stands."""

    pages: int
    public: bool
    up_to_date: bool
    fault: str | None


class WebhookStatus(TypedDict):
    """How the calls to a crawl's webhook stand."""

    waiting: int
    given_up: int
    fault: str | None


class SinkStatus(TypedDict):
    """Whether a crawl's sink hook has been given every page."""

    up_to_date: bool
    fault: str | None


class Status(TypedDict):
    """How a crawl's latest run stands."""

    name: str
    state: str
    note: str | None
    cause: str | None  # A code for what the note says.
    run: int
    counts: dict[str, int]  # URLs by state.
    discovered: int
    statuses: dict[str, int]  # Done URLs by HTTP status.
    failed: dict[str, int]  # By reason.
    skipped: dict[str, int]  # By reason.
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
    content_missed: int  # Pages on which the selector of --content matches no text.
    page_errors: int
    commonest_error: str | None  # Of a hook or an extractor, with its place.
    missed_requests: dict[str, dict[str, int]]  # Hooks' requests that gave nothing, by purpose, then status or reason.
    dedup: str
    options: dict[str, Any]
    start: NotRequired[Start]  # Only in the answer to a start.


class _ClusterFigures:
    """What is the same for every crawl on the cluster. Each is read when it is first wanted."""

    def __init__(self, db: Session) -> None:
        self._db = db

    @cached_property
    def backlog(self) -> dict[str, int]:
        return backlog.figures(self._db)

    @cached_property
    def unserved_queues(self) -> list[str]:
        return missing_workers(self._db)


def status_of(db: Session, settings: Settings, crawl: Crawl, run: Run) -> Status:
    """Gather a run's status. The figures that mean something only while it runs are empty otherwise."""
    return _status(db, settings, crawl, run, _ClusterFigures(db))


def statuses_of(db: Session, settings: Settings, crawls: Iterable[tuple[Crawl, Run]]) -> list[Status]:
    """The same for many runs, with one reading of the cluster's backlog and workers."""
    figures = _ClusterFigures(db)
    return [_status(db, settings, crawl, run, figures) for crawl, run in crawls]


def _status(db: Session, settings: Settings, crawl: Crawl, run: Run, figures: _ClusterFigures) -> Status:
    state, note = _actual_state(db, settings, crawl, run)
    sentence = worded(note)
    if has_cause(note, Cause.NO_GOOD_SEED):
        sentence = f"{note} {why.seed_outcome(db, crawl)}"

    tallies = runs.tallies(db, run.id)
    counts = {url_state.word: getattr(run.counts, url_state.word) for url_state in State}
    keeps_bodies = crawl.options.get("keep_bodies", True)

    is_running = state == RunState.RUNNING
    is_on_cluster = is_running and not run.is_local
    unserved_queues = figures.unserved_queues if is_on_cluster else []
    is_moving = is_running and {Stage.FETCH, Stage.PARSE}.isdisjoint(unserved_queues)

    return Status(
        name=crawl.name,
        state=state,
        note=sentence,
        cause=note.cause.value if note else None,
        run=run.number,
        counts=counts,
        discovered=sum(counts.values()),
        statuses=_breakdown(tallies, State.DONE),
        failed=_breakdown(tallies, State.FAILED),
        skipped=_breakdown(tallies, State.SKIPPED),
        bytes=run.counts.bytes,
        stored_bytes=run.counts.stored if keeps_bodies else 0,
        seconds=round(run.times.active, 2),
        seconds_left=seconds_left(run) if is_moving else None,
        pages_per_second=_average_rate(run),
        started_at=iso_time(run.times.started_at),
        ended_at=iso_time(run.times.ended_at),
        backlog=figures.backlog if is_on_cluster else None,
        busiest_hosts=dict(overview.busiest(db, crawl.id)) if is_running else {},
        waiting=current_waits(db, run) if is_moving else [],
        missing_workers=unserved_queues,
        blocked_sites=dict(overview.blocked(db, crawl.id)),
        moved_seeds=dict(overview.moved(db, crawl.id)),
        traps=_traps(db, run, tallies),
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
        content_missed=tallies.get("missed:content", 0),
        page_errors=tallies.get("page:error", 0),
        commonest_error=runs.commonest_fault(db, run.id),
        missed_requests={name: dict(each.misses) for name, each in request_outcomes(tallies).items() if each.misses},
        dedup=_dedup(crawl, run),
        options=masked(crawl.options) | run.budgets.as_options(),
    )


def _actual_state(db: Session, settings: Settings, crawl: Crawl, run: Run) -> tuple[str, Note | None]:
    """A run's state and note. A local run whose runner has gone is still stored as running, but counts as paused."""
    if run.state == RunState.RUNNING and run.is_local and not _has_runner(db, settings, crawl, run):
        return RunState.PAUSED.value, Note(Cause.INTERRUPTED)
    return run.state, run.note


def _has_runner(db: Session, settings: Settings, crawl: Crawl, run: Run) -> bool:
    is_held = RunnerLock(settings, crawl.name).is_held()
    if is_held is None:  # It runs from another folder, so only its last commit can tell.
        return run.times.touched_at > db.now - runs.RUNNER_GONE
    return is_held


def _breakdown(tallies: dict[str, int], state: State) -> dict[str, int]:
    """The counts of the URLs in one state, by HTTP status or reason, with the largest first."""
    prefix = f"{state.word}:"
    counts = {label.removeprefix(prefix): count for label, count in tallies.items() if label.startswith(prefix)}
    labels = sorted(counts, key=lambda label: (-counts[label], label))
    return {label: counts[label] for label in labels}


def _average_rate(run: Run) -> float:
    if not run.times.active:
        return 0.0
    return round(run.counts.finished / run.times.active, 1)


def _traps(db: Session, run: Run, tallies: dict[str, int]) -> list[str]:
    if "skipped:trap" not in tallies:
        return []
    return patterns.traps(db, run.id, overview.SHOWN)


def _dedup(crawl: Crawl, run: Run) -> str:
    if run.is_local:  # Only a cluster has a seen filter.
        return "exact"
    return str(crawl.options.get("dedup", "exact"))


def _fill_rates(crawl: Crawl, tallies: dict[str, int]) -> dict[str, float]:
    rates = {}
    for definition in crawl.options.get("field", ()):
        name = parse_field(definition).name
        filled = tallies.get(f"filled:{name}", 0)
        asked = tallies.get(f"asked:{name}", 1)
        rates[name] = round(filled / asked, 4)
    return rates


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
