"""One live row in Flower for each crawl. Flower shows only task events, so a run is made to look like a task."""

import logging
import uuid
from contextlib import suppress
from typing import NamedTuple, NotRequired, TypedDict

from kombu.exceptions import KombuError
from redis import RedisError

from crawler.bus.celery_app import app
from crawler.core import logs
from crawler.core.runs import Run
from crawler.core.states import LIVE, RunState
from crawler.engine.context import WorkerContext
from crawler.engine.workers import missing_workers, worker_hint
from crawler.models import cluster, crawls, runs
from crawler.models.session import Session
from crawler.rules.rates import recent_rate

_UPDATE_INTERVAL = 2.0
_ENDING_SHOWN_FOR = 10.0  # Seconds, so that an ending is not missed when another worker takes over the sending.
_EARLIER_SAMPLES = 12


class _TaskFields(TypedDict):
    uuid: str
    name: str
    args: str
    kwargs: str
    result: str
    runtime: NotRequired[float]


class _TaskEvent(NamedTuple):
    kind: str
    fields: _TaskFields


class _Progress(NamedTuple):
    """What is remembered of a run from one update to the next."""

    samples: list[tuple[float, int]]  # Times, each with the number of pages that were finished by then.
    has_ended: bool


class FlowerEvents:
    """Sends the runs' progress as task events. Every worker has one, but only the cluster's first worker sends."""

    def __init__(self, context: WorkerContext, worker_name: str) -> None:
        self._context = context
        self._worker_name = worker_name
        self._progress: dict[str, _Progress] = {}  # By task id.
        self._updated_at = 0.0

    def update(self) -> None:
        """Send the events that are due. It may be called at any rate."""
        now = self._context.db.now()
        if now - self._updated_at < _UPDATE_INTERVAL:
            return
        events = self._context.db.read(self._collect_events)
        self._updated_at = now
        if not events:
            return

        hostname = self._worker_name.rpartition("/")[0]
        with suppress(KombuError, RedisError, OSError), app.events.default_dispatcher(hostname=hostname) as dispatcher:
            for event in events:
                dispatcher.send(event.kind, **event.fields)

    def _collect_events(self, db: Session) -> list[_TaskEvent]:
        shown_runs = runs.on_cluster(db, ended_since=db.now - _ENDING_SHOWN_FOR)
        earlier_progress = self._progress
        self._progress = {}
        if not shown_runs or cluster.first_worker(db) != self._worker_name:
            return []

        hints = [worker_hint(queue) for queue in missing_workers(db)]
        events = []
        for run in shown_runs:
            crawl = crawls.get(db, run.crawl_id)
            if not crawl:
                continue
            task_id = str(uuid.uuid5(uuid.UUID(crawl.uid), str(run.number)))
            earlier = earlier_progress.get(task_id)
            progress = _progress_of(run, earlier, db.now)
            self._progress[task_id] = progress
            if earlier and earlier.has_ended and progress.has_ended:
                continue

            # Naming the task each time lets a Flower that started late show it too.
            result = _describe(db, run, progress, hints)
            fields = _TaskFields(uuid=task_id, name="crawl", args=crawl.name, kwargs=f"run {run.number}", result=result)
            if not earlier or earlier.has_ended:
                events.append(_TaskEvent("task-received", fields))
                events.append(_TaskEvent("task-started", fields))
            if progress.has_ended:
                _log_ending(crawl.name, run, result)
                events.append(_ending_event(run, fields))
            else:
                events.append(_TaskEvent(f"task-{run.state}", fields))
        return events


def _finished_pages(run: Run) -> int:
    return run.counts.done + run.counts.failed


def _progress_of(run: Run, earlier: _Progress | None, now: float) -> _Progress:
    if earlier:
        samples = earlier.samples[-_EARLIER_SAMPLES:]
    else:
        began = now - run.times.active
        samples = [(began, 0)]
    samples.append((now, _finished_pages(run)))
    return _Progress(samples, has_ended=run.state not in LIVE)


def _describe(db: Session, run: Run, progress: _Progress, hints: list[str]) -> str:
    """The text for the result column. What matters most comes first, as Flower's list shows only a few words."""
    notes = []
    if run.note:
        notes = [str(run.note)]
    elif run.state == RunState.RUNNING:
        notes = hints

    counts = run.counts
    parts = [f"{run.state}:"]
    parts += [note.rstrip(".") + "." for note in notes]
    parts.append(f"{counts.done:,} done, {_rate(run, progress):,.1f} pages/s, {counts.queued:,} queued,")
    parts.append(f"{counts.failed:,} failed, {counts.skipped:,} skipped.")
    if run.state == RunState.FAILED:
        fault = runs.commonest_fault(db, run.id)
        if fault:
            parts.append(f"The commonest fault: {fault}")
    return " ".join(parts)


def _rate(run: Run, progress: _Progress) -> float:
    """Pages a second: lately, or over the whole run once it has ended."""
    if progress.has_ended:
        return _finished_pages(run) / (run.times.active or 1)
    return recent_rate(progress.samples)


def _log_ending(crawl_name: str, run: Run, description: str) -> None:
    went_wrong = run.state in (RunState.BLOCKED, RunState.FAILED)
    level = logging.WARNING if went_wrong else logging.INFO
    logs.about(crawl_name, level, description)


def _ending_event(run: Run, fields: _TaskFields) -> _TaskEvent:
    succeeded = run.state in (RunState.COMPLETE, RunState.LIMITED)
    kind = "task-succeeded" if succeeded else "task-failed"
    return _TaskEvent(kind, {**fields, "runtime": run.times.active})
