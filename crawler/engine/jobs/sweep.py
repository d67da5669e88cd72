"""At the end of a run, remove the pages that are gone, or hold their removal if they are too many."""

from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from crawler.core.chunks import CHUNK, chunks
from crawler.core.records import Event, UrlId, UrlRow
from crawler.core.runs import Run
from crawler.core.states import GIVEN_UP, Kind, RunState, State
from crawler.engine.jobs.context import JobContext
from crawler.engine.jobs.verdicts import judge_doubts
from crawler.engine.run_context import RunContext
from crawler.models import crawls, endings, frontier, pages, removals, runs, scans, sites
from crawler.models.database import Database
from crawler.models.pages import Failure, PageVersion
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.models.transaction import RunTransaction
from crawler.rules import schedules
from crawler.rules.searchable import GONE, HANDFUL, NARROWING, UNWANTED, is_too_many
from crawler.rules.urls import key_of, origin_of
from crawler.rules.walls import WALL
from crawler.store.base import Store
from crawler.store.manifests import Removal, put_removals

Commit = Callable[[Callable[[RunTransaction], object]], object]


def sweep(job: JobContext) -> None:
    database, store, run = job.context.db, job.context.store, job.run_context.run
    judge_doubts(job)
    state, _ = database.write(endings.outcome, run)
    if state != RunState.BLOCKED:  # A blocked run keeps them queued, to be resumed.
        _fail_dead_seeds(job)
    is_cut = "skipped:host_budget" in database.read(runs.tallies, run.id)
    is_whole = state == RunState.COMPLETE and not run.plan.single and not is_cut
    if not run.plan.single and run.number > 1:
        last_whole = database.read(runs.last_whole, run.crawl_id, before=run.number) if is_whole else 0
        _look_for_absent(job, last_whole)
    for site, count in database.read(removals.by_site, run.crawl_id):
        job.step()
        if state == RunState.BLOCKED or database.read(_are_too_many, run.crawl_id, site, count):
            database.write(removals.hold, run.crawl_id, site)
        else:
            remove_vanished(database, job.commit, run.crawl_id, site, held_only=False, store=store)
    if is_whole:
        database.write(pages.forget_originals, run.crawl_id, 0, run.number - 1)
    job.commit(lambda transaction: runs.change(transaction.db, run.id, swept=True, whole=is_whole))


def _are_too_many(db: Session, crawl_id: int, site: int, count: int) -> bool:
    narrowed = removals.count_for(db, crawl_id, site, NARROWING)
    if count < HANDFUL and not narrowed:  # Counting a big site's pages is slow, and could not change the answer.
        return False
    return is_too_many(count, pages.count_live(db, site), narrowed)


def _fail_dead_seeds(job: JobContext) -> None:
    """The seeds of a site that was given up without a page get its cause as their own."""

    def write(transaction: RunTransaction, some: list[Site]) -> None:
        by_id = {site.id: site for site in some}
        moves = []
        failures = []
        for row in frontier.waiting(transaction.db, by_id):
            if row.kind == Kind.PAGE and row.depth == 0:
                site = by_id[row.url_id.site]
                reason = site.read_health().fault or GIVEN_UP
                moves.append((row, replace(row, state=State.FAILED, reason=reason)))
                failures.append(
                    Failure.of(row, transaction.db.now, None, reason, f"its site was given up: {site.blocked}")
                )
        frontier.move(transaction, moves)
        pages.record_failures(transaction.db, failures)

    for some in chunks(job.context.db.read(sites.never_reached, job.run_context.crawl.id), 200):
        job.step()
        job.commit(partial(write, some=some))


def remove_vanished(
    database: Database, commit: Commit, crawl_id: int, site: int, *, held_only: bool, store: Store | None = None
) -> int:
    """Either those that are held or those that are not. The `store` is told, so that a rebuild removes them too."""
    total = 0
    while reasons := database.read(removals.some, crawl_id, site, 500, held=held_only):
        total += _remove(database, commit, store, reasons, if_pending=True)
    return total


def remove_again(db: Session, run: Run, removed: list[Removal]) -> None:
    """For a rebuild. A page that has been seen since its removal stays."""
    ids = sites.find(db, run.crawl_id, {origin_of(each.url) for each in removed})
    found = {UrlId(ids.get(origin_of(each.url), 0), key_of(each.url)): each for each in removed}
    live = pages.live(db, found, with_content=False)
    reasons = {url_id: found[url_id].reason for url_id, page in live.items() if page.checked_at < found[url_id].at}
    _retire(transaction := RunTransaction(db, run), reasons, if_pending=False)
    transaction.close()


def _remove(
    database: Database, commit: Commit, store: Store | None, reasons: Mapping[UrlId, str], *, if_pending: bool
) -> int:
    done: list[tuple[Run, list[Removal]]] = []  # A transaction may be tried more than once, and the last counts.
    commit(lambda transaction: done.append((transaction.run, _retire(transaction, reasons, if_pending=if_pending))))
    run, removed = done[-1]
    if store and removed and not run.is_rebuilding and (crawl := database.read(crawls.get, run.crawl_id)):
        put_removals(store, crawl.uid, run.number, removed)
    return len(removed)


def _retire(transaction: RunTransaction, reasons: Mapping[UrlId, str], *, if_pending: bool) -> list[Removal]:
    db, pending = transaction.db, removals.take(transaction.db, transaction.run.crawl_id, reasons)
    live = pages.live(db, pending if if_pending else reasons, with_content=False)
    rows = frontier.read(db, pages.retire(db, list(live.values()), transaction.run.number))
    transaction.events += [
        Event(row.url_id, "removed", row.url, live[row.url_id].title, reasons[row.url_id]) for row in rows
    ]
    return [Removal(row.url, reasons[row.url_id], db.now) for row in rows]


def _look_for_absent(job: JobContext, last_whole: int) -> None:
    """Find the live pages that are gone or unwanted. `last_whole` is 0 unless this run is whole too."""
    database, store, run_context = job.context.db, job.context.store, job.run_context
    run, options = run_context.run, run_context.options
    shortest = float("inf")

    def look(db: Session, rows: list[UrlRow]) -> tuple[dict[UrlId, PageVersion], dict[UrlId, PageVersion], set[str]]:
        latest = pages.latest(db, [row.url_id for row in rows], with_content=False)
        in_scope = run_context.in_scope(db, [row.url for row in rows if row.run < run.number])
        return latest, pages.standing(db, latest, with_content=False), in_scope

    def write(transaction: RunTransaction, vanished: dict[UrlId, str], walled: list[UrlId]) -> None:
        removals.add(transaction.db, run.crawl_id, vanished)
        removals.release(transaction.db, run.crawl_id, vanished)
        removals.add_held(transaction.db, run.crawl_id, walled, WALL)

    for rows in scans.urls(database, run.crawl_id, CHUNK):
        job.step()
        latest, live, in_scope = database.read(look, rows)
        reasons = {}
        for row in (row for row in rows if row.url_id in live):
            if row.run < run.number:
                reasons[row.url_id] = _refusal_now(run_context, row, is_in_scope=row.url in in_scope)
            else:
                reasons[row.url_id] = _reason_for_removal(row, latest[row.url_id], run, last_whole)
                shortest = min(shortest, schedules.period_of(options, latest[row.url_id].period))
        unwanted = {url_id: reason for url_id, reason in reasons.items() if reason and reason in UNWANTED}
        walled = [url_id for url_id, reason in reasons.items() if reason == WALL]
        vanished = {url_id: reason for url_id, reason in reasons.items() if reason and reason not in (*UNWANTED, WALL)}
        if unwanted:
            _remove(database, job.commit, store, unwanted, if_pending=False)
        if vanished or walled:
            job.commit(partial(write, vanished=vanished, walled=walled))
    if options.every == "auto" and shortest < float("inf"):
        next_at = schedules.next_run(run.times.started_at, run.times.started_at, shortest, options.at)
        database.write(crawls.set_next_run, run.crawl_id, next_at)


def _refusal_now(run_context: RunContext, row: UrlRow, *, is_in_scope: bool) -> str | None:
    """Of a page that the run did not reach."""
    if not is_in_scope and row.judged_depth != 0:
        return "scope"
    refusal = run_context.admission.judge_row(replace(row, staleness=0))
    return refusal.reason if refusal else None


def _reason_for_removal(row: UrlRow, last: PageVersion, run: Run, last_whole: int) -> str | None:
    """Of a live page that the run has reached. `last` is its last answer."""
    if row.reason in (*UNWANTED, *NARROWING, WALL, "robots", "pdf_locked"):
        return row.reason
    is_refused = row.state == State.DONE and last.until is not None and last.checked_at >= run.times.started_at
    if is_refused and last.status in GONE:
        return GONE[last.status]
    return "absent" if is_refused and last.run <= last_whole else None
