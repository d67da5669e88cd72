"""One live row in Flower for each crawl. Flower shows only task events, so a run is made to look like a task."""

import logging
import uuid
from contextlib import suppress
from typing import Any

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

_EVERY = 2.0
_ENDED_LATELY = 10.0  # An ending is announced for this long, so that a change of announcer cannot miss it.


class FlowerEvents:
    def __init__(self, context: WorkerContext, worker: str) -> None:
        self._context, self._worker = context, worker
        self._before: dict[str, tuple[list[tuple[float, int]], bool]] = {}
        self._updated_at = 0.0

    def update(self) -> None:
        now = self._context.db.now()
        if now - self._updated_at < _EVERY:
            return
        self._updated_at, events = now, self._context.db.read(self._events)
        if not events:
            return
        name = self._worker.rpartition("/")[0]
        with suppress(KombuError, RedisError, OSError), app.events.default_dispatcher(hostname=name) as dispatcher:
            for kind, fields in events:
                dispatcher.send(kind, **fields)

    def _events(self, db: Session) -> list[tuple[str, dict[str, Any]]]:
        shown = runs.on_cluster(db, ended_since=db.now - _ENDED_LATELY)
        before, self._before = self._before, {}
        if not shown or cluster.first_worker(db) != self._worker:
            return []
        hints, events = [worker_hint(queue) for queue in missing_workers(db)], list[tuple[str, dict[str, Any]]]()
        for run in shown:
            if not (crawl := crawls.get(db, run.crawl_id)):
                continue
            row, finished = str(uuid.uuid5(uuid.UUID(crawl.uid), str(run.number))), run.counts.done + run.counts.failed
            counts, had_ended = before.get(row, ([(db.now - run.times.active, 0)], False))
            self._before[row] = (counts := [*counts[-12:], (db.now, finished)], run.state not in LIVE)
            if had_ended and run.state not in LIVE:
                continue
            rate = recent_rate(counts) if run.state in LIVE else finished / (run.times.active or 1)
            result = _describe(run, rate, hints)
            if run.state == RunState.FAILED and (fault := runs.commonest_fault(db, run.id)):
                result += f" The commonest fault: {fault}"
            # Naming the row each time lets a Flower that started late show it too.
            fields = {"uuid": row, "name": "crawl", "args": crawl.name, "kwargs": f"run {run.number}", "result": result}
            if row not in before or had_ended:
                events += [("task-received", fields), ("task-started", fields)]
            if run.state in LIVE:
                events.append((f"task-{run.state}", fields))
            else:
                is_bad = run.state in (RunState.BLOCKED, RunState.FAILED)
                logs.about(crawl.name, logging.WARNING if is_bad else logging.INFO, result)
                is_good = run.state in (RunState.COMPLETE, RunState.LIMITED)
                events.append(("task-succeeded" if is_good else "task-failed", fields | {"runtime": run.times.active}))
        return events


def _describe(run: Run, rate: float, hints: list[str]) -> str:
    """Flower's list shows only the first few words."""
    counts = f"{run.counts.done:,} done, {rate:,.1f} pages/s, {run.counts.queued:,} queued, "
    counts += f"{run.counts.failed:,} failed, {run.counts.skipped:,} skipped"
    notes = [str(run.note)] if run.note else hints if run.state == RunState.RUNNING else []
    return " ".join([f"{run.state}:", *(note.rstrip(".") + "." for note in notes), f"{counts}."])
