"""Rebuild one crawl in the database from the store. The parsers do the work, in the order that it was first done."""

import uuid
from collections.abc import Callable, Mapping

from msgspec.structs import asdict, replace

from crawler.core.chunks import CHUNK, chunks
from crawler.core.first_selectors import respelled_fields
from crawler.core.notes import Cause, Note
from crawler.core.options import Options
from crawler.core.records import UrlId, UrlRow
from crawler.core.runs import Run
from crawler.core.states import Job, Kind, RunState, State
from crawler.engine.downloader.scheduler import refusal_at_lease
from crawler.engine.extensions import Extensions
from crawler.engine.jobs.removal import retire_pages
from crawler.engine.kinds import KindHandler
from crawler.engine.run_context import RunContext
from crawler.engine.runs import visibility
from crawler.engine.runs.choice import begin_run
from crawler.engine.runs.configuration import budgets_in, without_run_budgets
from crawler.engine.runs.subscriptions import subscribe
from crawler.features.recovery.stored_seeds import restore_seeds
from crawler.models import batches, crawls, endings, frontier, pages, runs, scans, sites
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.robots import Robots
from crawler.rules.schedules import next_run, period_of
from crawler.rules.urls import key_of, origin_of
from crawler.store import manifests
from crawler.store.base import RENDERED, Store, segment_folder
from crawler.store.manifests import Manifest, Removal


def register(db: Session, uid: str, name: str) -> Crawl | None:
    """Create the row of a stored crawl, or give None if the database has it. One half rebuilt is begun again."""
    known = crawls.with_uid(db, uid)
    if known:
        run = runs.latest(db, known.id)
        if run and not run.is_rebuilding:
            return None
        scans.delete(db, known.id)
    return crawls.ensure(db, _free_name(db, name), uid)


def _free_name(db: Session, wanted: str) -> str:
    name = wanted
    number = 1
    while crawls.named(db, name):
        number += 1
        name = f"{wanted}-{number}"
    return name


def rebuild(
    database: Database, store: Store, crawl: Crawl, history: list[Manifest], drain: Callable[[Run], None]
) -> Run:
    """Replay each of a crawl's runs, and give the last. `drain` returns when a run's batches are done."""
    for manifest in history:
        run = _replay(database, store, crawl, manifest, drain)
        run = database.write(_close_run, run, is_last=manifest is history[-1])

    options = Options.model_validate(history[-1].options | {"sink_hook": None})  # A sink has had these pages already.
    database.write(subscribe, run, options)
    return run


def _replay(database: Database, store: Store, crawl: Crawl, manifest: Manifest, drain: Callable[[Run], None]) -> Run:
    """Take one run through its steps again. It stays paused meanwhile, so nothing is fetched."""
    has_late_drops = restore_seeds(database, store, crawl, manifest.run, with_late_drops=False)
    run = database.write(_open_run, crawl, manifest)
    drain(run)

    _queue_segments(database, store, crawl, run)
    drain(run)
    _restore_internal(database, store, crawl, manifest)
    if has_late_drops:
        restore_seeds(database, store, crawl, manifest.run, with_late_drops=True)
        database.write(_queue_drops, run)
        drain(run)

    database.write(_queue_widening, run)
    drain(run)
    if manifest.options.get("page_hook"):
        _settle_requests(database, run, drain)
    _skip_refused_urls(database, run)

    for removed in manifests.removals(store, crawl.uid, manifest.run):
        database.write(_repeat_removals, run, removed)
    database.write(_queue_sweep, run)
    drain(run)
    database.write(_queue_job, run, Job.ANNOUNCE)
    drain(run)
    return run


def _open_run(db: Session, crawl: Crawl, manifest: Manifest) -> Run:
    """Give the crawl the settings that a run began with, and create that run."""
    crawl = _as_started(crawls.get(db, crawl.id) or crawl, manifest)
    crawls.save(db, crawl, manifest.started_at)

    last_run = runs.latest(db, crawl.id)
    run = begin_run(db, crawl.id, last_run, manifest.run)
    run = runs.change(
        db,
        run.id,
        **asdict(budgets_in(manifest.options)),
        state=RunState.PAUSED.value,
        note=Note(Cause.REBUILDING),
        is_local=True,
        horizon=manifest.horizon,
        single=manifest.single,
        rechecked=True,  # Whatever it asked for is in its segments.
        epoch=uuid.uuid4().hex,
        started_at=manifest.started_at,
    )
    return _queue_job(db, run, Job.SEED)


def _as_started(crawl: Crawl, manifest: Manifest) -> Crawl:
    """The crawl as it was when the manifest was written."""
    crawl_options = without_run_budgets(manifest.options)
    if manifest.format <= 1 and "field" in crawl_options:
        crawl_options["field"] = respelled_fields(crawl_options["field"])
    options = Options.model_validate(crawl_options)
    next_at = None
    if options.every:
        next_at = next_run(manifest.started_at, manifest.started_at, period_of(options), options.at)

    declared_public = manifest.declared_public
    if manifest.format <= 1:  # The first format does not say, and a file may have said so before an `unpublish`.
        declared_public = "public" in crawl_options

    return replace(
        crawl,
        options=crawl_options,
        next_at=next_at,
        ca_pem=manifest.ca_pem,
        signed_in=manifest.signed_in,
        internal=crawl.internal or manifest.internal,
        seeds_published=manifest.seeds_published,
        declared_public=declared_public,
        closings=manifest.closings,
    )


def _queue_segments(database: Database, store: Store, crawl: Crawl, run: Run) -> None:
    folder = segment_folder(crawl.uid, run.number)
    for is_rendered in (True, False):  # DOMs first, so that their shells never become versions.
        segments = (name for name in store.names(folder) if (RENDERED in name) == is_rendered)
        for chunk in chunks(segments):
            database.write(_queue_restores, run, chunk)


def _queue_restores(db: Session, run: Run, segments: list[str]) -> None:
    transaction = RunTransaction(db, run)
    for segment in segments:
        batches.add(transaction, Job.RESTORE, segment=segment)
    transaction.close()


def _restore_internal(database: Database, store: Store, crawl: Crawl, manifest: Manifest) -> None:
    """Mark the crawl as internal if the run reached a private address.

    A manifest is written when its run starts, so only the segments show that.
    """
    crawl = database.read(crawls.get, crawl.id) or crawl
    if crawl.internal:
        return
    options = Options.model_validate(crawl.options)
    results = manifests.entries(store, crawl.uid, manifest.run)
    first = next((result for result in results if visibility.is_internal(result, options)), None)
    if first is None:
        return

    if manifest.format == 1:  # It does not say what the crawl had reached when it was published, so that stands.
        crawl = replace(crawl, internal=True)
    else:
        site_ids = database.read(sites.find, crawl.id, [origin_of(first.row.url)])
        sites_by_id = database.read(sites.get, site_ids.values())
        site = next(iter(sites_by_id.values()), None)
        crawl = visibility.reached_private(crawl, site)
    database.write(crawls.save, crawl, started_at=None)


def _queue_drops(db: Session, run: Run) -> None:
    _queue_job(db, runs.change(db, run.id, epoch=uuid.uuid4().hex), Job.SEED)


def _queue_widening(db: Session, run: Run) -> None:
    current = runs.get(db, run.id)
    if current and current.plan.widened_at:
        _queue_job(db, current, Job.WIDEN)


def _settle_requests(database: Database, run: Run, drain: Callable[[Run], None]) -> None:
    """The store has each request only as it was when it was sent, and without its secrets."""
    while True:
        database.write(_queue_job, run, Job.SETTLE)
        drain(run)
        current = database.read(runs.get, run.id)
        if not current or not current.plan.unsettled:
            return


def _skip_refused_urls(database: Database, run: Run) -> None:
    """A URL that a fetcher refused has no record, so the same rules are applied to it again."""
    run_context = database.read(RunContext, run)
    database.read(run_context.refresh, run)
    handlers = Extensions().handlers
    kinds = tuple(kind for kind in handlers if kind != Kind.ROBOTS)

    for rows in scans.urls(database, run.crawl_id, CHUNK, kinds):
        queued = [row for row in rows if row.state == State.QUEUED]
        if queued:
            database.write(_skip_if_refused, run_context, handlers, queued)


def _skip_if_refused(
    db: Session, run_context: RunContext, handlers: Mapping[Kind, KindHandler], rows: list[UrlRow]
) -> None:
    sites_by_id = sites.get(db, {row.url_id.site for row in rows})
    robots = {site_id: Robots(sites.robots(db, site_id), run_context.extraction.agent) for site_id in sites_by_id}

    moves = []
    for row in rows:
        site = sites_by_id[row.url_id.site]
        reason = refusal_at_lease(handlers[row.kind], run_context, robots[site.id], row, site.spent)
        if reason:
            moves.append((row, replace(row, state=State.SKIPPED, reason=reason)))

    transaction = RunTransaction(db, run_context.run)
    frontier.move(transaction, moves)
    transaction.close()


def _repeat_removals(db: Session, run: Run, removed: list[Removal]) -> None:
    """Remove the pages that the run removed. One that has been seen since its removal stays."""
    site_ids = sites.find(db, run.crawl_id, {origin_of(removal.url) for removal in removed})
    removals = {}
    for removal in removed:
        site_id = site_ids.get(origin_of(removal.url), 0)  # No site has the id 0.
        removals[UrlId(site_id, removal.key or key_of(removal.url))] = removal

    live = pages.live(db, removals, with_content=False)
    reasons = {
        url_id: removals[url_id].reason for url_id, page in live.items() if page.checked_at < removals[url_id].at
    }
    transaction = RunTransaction(db, run)
    retire_pages(transaction, reasons, if_pending=False)
    transaction.close()


def _queue_sweep(db: Session, run: Run) -> None:
    """Only a run that got to its end was swept."""
    current = runs.get(db, run.id)
    if current and (current.spent_budget or endings.next_due(db, current) is None):
        _queue_job(db, current, Job.SWEEP)


def _queue_job(db: Session, run: Run, job: Job) -> Run:
    transaction = RunTransaction(db, run)
    batches.add(transaction, job)
    return transaction.close()


def _close_run(db: Session, run: Run, *, is_last: bool) -> Run:
    """A run with nothing left ends as it did before. Any other is paused, so that fetching is the user's choice."""
    ended_at = scans.last_fetch(db, run) or run.times.started_at
    active = max(ended_at - run.times.started_at, 0)
    runs.change(db, run.id, state=RunState.RUNNING.value, active=active, touched_at=db.now)
    run = RunTransaction(db, run).close()  # This ends a running run that has nothing left.

    if run.state == RunState.RUNNING:
        run = runs.change(db, run.id, state=RunState.PAUSED.value, note=Note(Cause.REBUILT))
    else:
        run = runs.change(db, run.id, ended_at=ended_at)
    if not is_last:  # The crawl is only half rebuilt, so nothing may start it.
        run = runs.change(db, run.id, note=Note(Cause.REBUILDING))
    return run
