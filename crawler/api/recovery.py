"""Work from the store, with no request to any site."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from crawler.api.indexing import catch_up
from crawler.api.lookup import Data, finding
from crawler.core import logs
from crawler.core.errors import CrawlerError, UsageError
from crawler.core.records import Ref
from crawler.core.settings import Settings
from crawler.core.states import RunState
from crawler.local.runner import Runner
from crawler.models import batches, crawls, pages, runs, scans
from crawler.models.batches import Job
from crawler.models.database import Database
from crawler.models.ledger import Ledger
from crawler.models.runs import Run
from crawler.models.schema import open_database
from crawler.models.session import Session
from crawler.reports.status import Status, status_of
from crawler.stages import rebuilding
from crawler.stages.context import find_store
from crawler.stages.upkeep import missing_workers, worker_hint
from crawler.store.base import CRAWLS, crawl_folder, open_store
from crawler.store.manifests import manifests

_AHEAD = 16  # Batches to have queued at once, so that running crawls are not kept waiting.
_NO_BODIES = "it was crawled with --no-keep-bodies, so its pages are not in the store"


def rebuild(
    name: str | None = None, *, source: str | os.PathLike[str] | None = None, data: Data = None
) -> list[Status]:
    """Restore the crawls that the store has and the database lacks, or the one named, and give their statuses.

    With `source`, another store or a data folder, its crawls are first copied into this store.
    """
    settings, rebuilt = Settings.load(data), []
    with closing(open_database(settings)) as database:
        origin = store = find_store(settings, database)
        if source is not None:
            origin = open_store(os.fspath(source))
            origin = open_store(f"{origin}/store") if "store" in origin.folders("") else origin
        histories = {uid: manifests(origin, uid) for uid in origin.folders(CRAWLS)}
        chosen = {uid: history for uid, history in histories.items() if history and name in (None, history[-1].name)}
        if not chosen:
            what = f"no crawl named {name!r}" if name else "no crawls"
            raise UsageError(f"The store {origin} has {what}. Name another with --source or CRAWLER_STORE_URL.")
        for uid, history in sorted(chosen.items(), key=lambda item: item[1][0].started_at):
            if not (crawl := database.write(rebuilding.register, uid, history[-1].name)):
                continue
            for file in origin.names(crawl_folder(uid)) if str(origin) != str(store) else ():
                store.put(file, origin.get(file) or b"")
            if not all(manifest.options.get("keep_bodies", True) for manifest in history):
                logs.about(crawl.name, logging.WARNING, _NO_BODIES)
            # One parser, so that segments are taken in order.
            with _running(settings, crawl.name, 1) as runner:
                run = rebuilding.rebuild(database, store, crawl, history, partial(_drain, database, runner))
            catch_up(settings, database, run)
            crawl = database.read(crawls.get, crawl.id) or crawl  # Now with its options.
            rebuilt.append(database.read(status_of, settings, crawl, run))
    return rebuilt


def reparse(name: str | None = None, *, data: Data = None) -> int:
    """Extract every page of a crawl again from its stored body, and give their number. A cluster's workers do it."""
    with finding(name, data, only_if_sole=True) as (settings, database, crawl, run):
        if not crawl.options.get("keep_bodies", True):
            raise UsageError(f"{crawl.name!r} cannot be parsed again: {_NO_BODIES}.")
        if settings.redis_url and "parse" in database.read(missing_workers):
            raise CrawlerError(worker_hint("parse"))
        if run.is_local or run.state != RunState.RUNNING:
            # An interrupted run is paused first, or the workers would go on fetching it.
            state = database.read(status_of, settings, crawl, run)["state"]
            run = database.write(runs.change, run.id, is_local=not settings.redis_url, state=state)
        database.write(pages.forget_originals, crawl.id, run.number, run.number)
        total = 0
        with _running(settings, crawl.name, None) as runner:
            drain = partial(_drain, database, runner if run.is_local else None, run, Job.REPARSE)
            for rows in scans.urls(database, crawl.id, 200):
                refs = list(database.read(pages.latest, [row.ref for row in rows], with_content=False))
                database.write(_queue, run, refs)
                total += len(refs)
                drain(_AHEAD)
            drain()
        catch_up(settings, database, run)
        return total


@contextmanager
def _running(settings: Settings, name: str, processes: int | None) -> Iterator[Runner]:
    runner = Runner(settings, name, processes)
    try:
        yield runner
    finally:
        runner.stop()


def _queue(db: Session, run: Run, refs: list[Ref]) -> None:
    batches.add(ledger := Ledger(db, run), Job.REPARSE, refs)
    ledger.close()


def _drain(database: Database, runner: Runner | None, run: Run, job: Job | None = None, to: int = 0) -> None:
    while database.read(batches.left, run.id, job, to + 1) > to:
        if runner:
            runner.serve(run.crawl_id)
        time.sleep(0.05)
