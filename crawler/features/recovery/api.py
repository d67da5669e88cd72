"""Work from the store, with no request to any site."""

import logging
import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

from crawler.api.local_runner import Runner
from crawler.api.lookup import Data, finding
from crawler.api.status import Status, status_of
from crawler.core import hooks, logs
from crawler.core.errors import CrawlerError, HookError, UsageError
from crawler.core.options import REPARSING, flag
from crawler.core.records import UrlId
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.core.states import Job, Kind, RunState
from crawler.engine.context import find_store
from crawler.engine.lost_bodies import Losses, StoredResponse, find_losses, stored_responses
from crawler.engine.runs.configuration import configure
from crawler.engine.runs.start import record_start
from crawler.engine.runs.submission import Submission, submit
from crawler.engine.runs.subscriptions import subscribe
from crawler.engine.workers import missing_workers, worker_hint
from crawler.features.recovery import rebuilder
from crawler.features.search.publication import await_indexing
from crawler.models import batches, consumers, crawls, pages, runs, scans, segments
from crawler.models.consumers import ConsumerName
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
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
            if not (crawl := database.write(rebuilder.register, uid, history[-1].name)):
                continue
            for file in origin.names(crawl_folder(uid)) if str(origin) != str(store) else ():
                store.put(file, origin.get(file) or b"")
            if not all(manifest.options.get("keep_bodies", True) for manifest in history):
                logs.about(crawl.name, logging.WARNING, _NO_BODIES)
            # One parser, so that segments are taken in order.
            with _running(settings, crawl.name, 1) as runner:
                run = rebuilder.rebuild(database, store, crawl, history, partial(_drain, database, runner))
            await_indexing(settings, database, run)
            crawl = database.read(crawls.get, crawl.id) or crawl  # Now with its options.
            rebuilt.append(database.read(status_of, settings, crawl, run))
    return rebuilt


def reparse(name: str | None = None, *, reset: Iterable[str] = (), data: Data = None, **options: Any) -> int:
    """Extract every page of a crawl again from its stored body, and give their number. A cluster's workers do it.

    Takes the options of extraction, such as `extract` or `field`, which the crawl then keeps.
    If the store has lost some bodies, the rest are extracted, and then a CrawlerError names what is missing.
    """
    with finding(name, data, only_if_sole=True) as (settings, database, crawl, run):
        submission = submit(None, {**options, "name": crawl.name, "reset": reset})
        for other in {*submission.options, *submission.reset} - set(REPARSING):
            raise UsageError(f"{flag(other)} makes no difference to stored pages. Give it to `crawler crawl`.")
        if not crawl.options.get("keep_bodies", True):
            raise UsageError(f"{crawl.name!r} cannot be parsed again: {_NO_BODIES}.")
        if settings.redis_url and "parse" in database.read(missing_workers):
            raise CrawlerError(worker_hint("parse"))
        crawl, run = _reconfigure(settings, database, crawl, submission)
        if run.is_local or run.state != RunState.RUNNING:
            # An interrupted run is paused first, or the workers would go on fetching it.
            state = database.read(status_of, settings, crawl, run)["state"]
            run = database.write(runs.change, run.id, is_local=not settings.redis_url, state=state)
        database.write(pages.forget_originals, crawl.id, run.number, run.number)
        total = 0
        with _running(settings, crawl.name, None) as runner:
            drain = partial(_drain, database, runner if run.is_local else None, run, Job.REPARSE)
            for rows in scans.urls(database, crawl.id, 200):
                url_ids = list(database.read(pages.latest, [row.url_id for row in rows], with_content=False))
                database.write(_queue, run, url_ids)
                total += len(url_ids)
                drain(_AHEAD)
            drain()
            _await_sink(database, runner if run.is_local else None, run)
        await_indexing(settings, database, run)
        _lost_pages(settings, database, crawl).raise_if_any("Some pages could not be parsed again.", data)
        return total


def _lost_pages(settings: Settings, database: Database, crawl: Crawl) -> Losses:
    """The parsers have marked each segment in which they could not read a page."""
    marked = database.read(segments.damaged, crawl_folder(crawl.uid))
    if not marked:
        return Losses(None, crawl)
    with suppress(UsageError):
        return find_losses(database, find_store(settings, database), crawl, _is_parsed)
    # This machine does not see the workers' store, so it cannot tell which pages of those segments are readable.
    losses = Losses(None, crawl)
    for responses in stored_responses(database, crawl):
        for each in filter(_is_parsed, responses):
            if each.is_current and each.page.segment in marked:
                losses.add(each.row.url, each.page.segment)
    return losses


def _is_parsed(response: StoredResponse) -> bool:
    return response.row.kind == Kind.PAGE and not response.page.redirect_to


def _reconfigure(settings: Settings, database: Database, crawl: Crawl, submission: Submission) -> tuple[Crawl, Run]:
    def write(db: Session) -> tuple[Crawl, Run]:
        change = configure(db, crawl.id, submission)
        assert change.last
        crawls.save(db, change.crawl, None)
        batches.bring_back(db, change.last.id)
        run = runs.change(db, change.last.id, epoch=uuid.uuid4().hex)  # Workers load the hooks afresh too.
        subscribe(db, run, change.options, change.names)
        return change.crawl, run

    changed, run = database.write(write)
    if changed != crawl and run.state != RunState.SCHEDULED:
        record_start(find_store(settings, database), changed, run, database.now())
    return changed, run


def _await_sink(database: Database, runner: Runner | None, run: Run) -> None:
    first = sink = database.read(consumers.get, run.crawl_id, ConsumerName.SINK)
    while first and sink and sink.position < first.logged:
        if sink.is_stuck:
            raise CrawlerError(f"The pages are parsed, but the sink hook keeps failing: {sink.fault}.")
        if runner:
            runner.serve(run.crawl_id)
        time.sleep(0.05)
        sink = database.read(consumers.get, run.crawl_id, ConsumerName.SINK)


@contextmanager
def _running(settings: Settings, name: str, processes: int | None) -> Iterator[Runner]:
    runner = Runner(settings, name, processes)
    try:
        yield runner
    finally:
        runner.stop()


def _queue(db: Session, run: Run, url_ids: list[UrlId]) -> None:
    batches.add(transaction := RunTransaction(db, run), Job.REPARSE, url_ids)
    transaction.close()


def _drain(database: Database, runner: Runner | None, run: Run, job: Job | None = None, to: int = 0) -> None:
    while database.read(batches.left, run.id, job, to + 1) > to:
        if database.read(batches.any_aside, run.id) and (crawl := database.read(crawls.get, run.crawl_id)):
            for option in crawl.options.keys() & set(hooks.HOOKS):  # This raises, if the cause is here too.
                hooks.load(crawl.options[option], crawl.options.get("hook_path", ()))
            raise HookError("A worker cannot load one of the crawl's hooks. Put its file where the workers find it.")
        if runner:
            runner.serve(run.crawl_id)
        time.sleep(0.05)
