"""Rebuild one crawl in the database from the store. The parsers do the work, in the order that it was first done."""

import uuid
from collections.abc import Callable
from itertools import count

from msgspec.structs import replace

from crawler.core.chunks import CHUNK, chunks
from crawler.core.notes import Cause, Note
from crawler.core.options import BUDGETS, Options
from crawler.core.records import UrlRow
from crawler.core.runs import Run
from crawler.core.states import Job, Kind, RunState, State
from crawler.engine.downloader.scheduler import refusal_at_lease
from crawler.engine.extensions import Extensions
from crawler.engine.jobs.sweep import remove_again
from crawler.engine.run_context import RunContext
from crawler.engine.runs import visibility
from crawler.engine.runs.start import begin
from crawler.engine.runs.subscriptions import subscribe
from crawler.models import batches, crawls, endings, frontier, runs, scans, sites
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.robots import Robots
from crawler.rules.schedules import next_run, period_of
from crawler.rules.urls import origin_of
from crawler.store import manifests
from crawler.store.base import RENDERED, Store, segment_folder
from crawler.store.manifests import Manifest


def register(db: Session, uid: str, name: str) -> Crawl | None:
    """A row for the crawl, or None if the database has it already. One that was half rebuilt is begun again."""
    if known := crawls.with_uid(db, uid):
        if (run := runs.latest(db, known.id)) and not run.is_rebuilding:
            return None
        scans.delete(db, known.id)
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return crawls.ensure(db, next(each for each in names if not crawls.named(db, each)), uid)


def rebuild(
    database: Database, store: Store, crawl: Crawl, history: list[Manifest], drain: Callable[[Run], None]
) -> Run:
    """`drain` returns when a run's batches are done. The run stays paused meanwhile, so nothing is fetched."""
    for manifest in history:
        for urls in manifests.seeds(store, crawl.uid, manifest.run):
            database.write(crawls.add_seeds, crawl.id, urls)
        run = database.write(_open, crawl, manifest)
        for is_rendered in (True, False):  # DOMs first, so that their shells never become versions.
            stored = store.names(segment_folder(crawl.uid, manifest.run))
            for names in chunks(name for name in stored if (RENDERED in name) == is_rendered):
                database.write(_queue, run, names)
        drain(run)
        _restore_internal(database, store, crawl, manifest)
        database.write(_widen, run)
        drain(run)
        _judge_leftovers(database, run)
        for removed in manifests.removals(store, crawl.uid, manifest.run):
            database.write(remove_again, run, removed)
        database.write(_sweep, run)
        drain(run)
        run = database.write(_close, run, is_last=manifest is history[-1])
    # A sink has had these pages already.
    database.write(subscribe, run, Options.model_validate(history[-1].options | {"sink_hook": None}))
    return run


def _open(db: Session, crawl: Crawl, manifest: Manifest) -> Run:
    options = {
        name: value for name, value in manifest.options.items() if name not in BUDGETS or "every" in manifest.options
    }
    read, at = Options.model_validate(options), manifest.started_at
    next_at = next_run(at, at, period_of(read), read.at) if read.every else None
    crawl = crawls.get(db, crawl.id) or crawl
    # The first format does not say, and a file may have said so before an `unpublish`.
    declared_public = manifest.declared_public if manifest.format > 1 else "public" in options
    crawl = replace(
        crawl,
        options=options,
        next_at=next_at,
        ca_pem=manifest.ca_pem,
        signed_in=manifest.signed_in,
        internal=crawl.internal or manifest.internal,
        seeds_published=manifest.seeds_published,
        declared_public=declared_public,
        closings=manifest.closings,
    )
    crawls.save(db, crawl, manifest.started_at)
    run = runs.change(
        db,
        begin(db, crawl.id, runs.latest(db, crawl.id), manifest.run).id,
        **{name: manifest.options.get(name) for name in BUDGETS},
        state=RunState.PAUSED.value,
        note=Note(Cause.REBUILDING),
        is_local=True,
        horizon=manifest.horizon,
        single=manifest.single,
        rechecked=True,  # Whatever it asked for is in its segments.
        epoch=uuid.uuid4().hex,
        started_at=manifest.started_at,
    )
    batches.add(transaction := RunTransaction(db, run), Job.SEED)
    return transaction.close()


def _restore_internal(database: Database, store: Store, crawl: Crawl, manifest: Manifest) -> None:
    """A manifest is written when its run starts, so only the segments show that the run reached a private address."""
    crawl = database.read(crawls.get, crawl.id) or crawl
    if crawl.internal:
        return
    options = Options.model_validate(crawl.options)
    entries = manifests.entries(store, crawl.uid, manifest.run)
    first = next((entry for entry in entries if visibility.is_internal(entry, options)), None)
    if first is None:
        return
    if manifest.format == 1:  # It does not say what the crawl had reached when it was published, so that stands.
        crawl = replace(crawl, internal=True)
    else:
        ids = database.read(sites.find, crawl.id, [origin_of(first.row.url)])
        found = database.read(sites.get, ids.values())
        crawl = visibility.reached_private(crawl, next(iter(found.values()), None))
    database.write(crawls.save, crawl, None)


def _queue(db: Session, run: Run, segments: list[str]) -> None:
    transaction = RunTransaction(db, run)
    for segment in segments:
        batches.add(transaction, Job.RESTORE, segment=segment)
    transaction.close()


def _widen(db: Session, run: Run) -> None:
    if (now := runs.get(db, run.id)) and now.plan.widened_at:
        batches.add(transaction := RunTransaction(db, now), Job.WIDEN)
        transaction.close()


def _sweep(db: Session, run: Run) -> None:
    now = runs.get(db, run.id)
    if now and (now.spent_budget or endings.next_due(db, now) is None):
        batches.add(transaction := RunTransaction(db, now), Job.SWEEP)
        transaction.close()


def _judge_leftovers(database: Database, run: Run) -> None:
    """A URL that a fetcher refused has no record, so the same rules are applied to it again."""
    run_context = database.read(RunContext, run)
    database.read(run_context.refresh, run)
    handlers = Extensions().handlers

    def judge(db: Session, rows: list[UrlRow]) -> None:
        transaction, found = RunTransaction(db, run), sites.get(db, {row.url_id.site for row in rows})
        rules = {site: Robots(sites.robots(db, site), run_context.extraction.agent) for site in found}
        reasons = [
            (
                row,
                refusal_at_lease(
                    handlers[row.kind], run_context, rules[row.url_id.site], row, found[row.url_id.site].spent
                ),
            )
            for row in rows
        ]
        frontier.move(
            transaction, [(row, replace(row, state=State.SKIPPED, reason=reason)) for row, reason in reasons if reason]
        )
        transaction.close()

    for chunk in scans.urls(database, run.crawl_id, CHUNK, tuple(kind for kind in handlers if kind != Kind.ROBOTS)):
        if queued := [row for row in chunk if row.state == State.QUEUED]:
            database.write(judge, queued)


def _close(db: Session, run: Run, *, is_last: bool) -> Run:
    """A run with nothing left ends as it did before. Any other is paused, so that fetching is the user's choice."""
    ended_at = scans.last_fetch(db, run) or run.times.started_at
    runs.change(
        db, run.id, state=RunState.RUNNING.value, active=max(ended_at - run.times.started_at, 0), touched_at=db.now
    )
    run = RunTransaction(db, run).close()
    if run.state == RunState.RUNNING:
        run = runs.change(db, run.id, state=RunState.PAUSED.value, note=Note(Cause.REBUILT))
    else:
        run = runs.change(db, run.id, ended_at=ended_at)
    return run if is_last else runs.change(db, run.id, note=Note(Cause.REBUILDING))
