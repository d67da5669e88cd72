"""At the end of a run, remove the pages that are gone, or hold their removal if they are too many."""

from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from crawler.core.records import Event, Ref, Row
from crawler.core.states import GIVEN_UP, Kind, RunState, State
from crawler.models import crawls, endings, frontier, pages, removals, runs, scans, sites
from crawler.models.database import Database
from crawler.models.ledger import Ledger
from crawler.models.pages import Failure, Page
from crawler.models.runs import REBUILDING, Run
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules import schedules
from crawler.rules.listing import GONE, HANDFUL, NARROWING, UNWANTED, is_too_many
from crawler.rules.urls import key_of, origin_of
from crawler.rules.walls import WALL
from crawler.stages.chunks import CHUNK, chunks
from crawler.stages.parse.jobs import Jobs
from crawler.stages.parse.verdicts import judge_doubts
from crawler.stages.view import View
from crawler.store.base import Store
from crawler.store.manifests import Removal, put_removals

Commit = Callable[[Callable[[Ledger], object]], object]


def sweep(jobs: Jobs) -> None:
    database, store, run = jobs.context.db, jobs.context.store, jobs.view.run
    judge_doubts(jobs)
    state, _ = database.write(endings.outcome, run)
    if state != RunState.BLOCKED:  # A blocked run keeps them queued, to be resumed.
        _fail_dead_seeds(jobs)
    is_cut = "skipped:host_budget" in database.read(runs.tallies, run.id)
    is_whole = state == RunState.COMPLETE and not run.single and not is_cut
    if not run.single and run.number > 1:
        last_whole = database.read(runs.last_whole, run.crawl_id, before=run.number) if is_whole else 0
        _look_for_absent(jobs, last_whole)
    for site, count in database.read(removals.by_site, run.crawl_id):
        jobs.step()
        if state == RunState.BLOCKED or database.read(_are_too_many, run.crawl_id, site, count):
            database.write(removals.hold, run.crawl_id, site)
        else:
            remove_vanished(database, jobs.commit, run.crawl_id, site, held_only=False, store=store)
    if is_whole:
        database.write(pages.forget_originals, run.crawl_id, 0, run.number - 1)
    jobs.commit(lambda ledger: runs.change(ledger.db, run.id, swept=True, whole=is_whole))


def _are_too_many(db: Session, crawl_id: int, site: int, count: int) -> bool:
    narrowed = removals.count_for(db, crawl_id, site, NARROWING)
    if count < HANDFUL and not narrowed:  # Counting a big site's pages is slow, and could not change the answer.
        return False
    return is_too_many(count, pages.count_live(db, site), narrowed)


def _fail_dead_seeds(jobs: Jobs) -> None:
    """The seeds of a site that was given up without a page get its cause as their own."""

    def write(ledger: Ledger, some: list[Site]) -> None:
        by_id = {site.id: site for site in some}
        moves = []
        failures = []
        for row in frontier.waiting(ledger.db, by_id):
            if row.kind == Kind.PAGE and row.depth == 0:
                site = by_id[row.ref.site]
                reason = site.read_health().fault or GIVEN_UP
                moves.append((row, replace(row, state=State.FAILED, reason=reason)))
                failures.append(Failure.of(row, ledger.db.now, None, reason, f"its site was given up: {site.blocked}"))
        frontier.move(ledger, moves)
        pages.record_failures(ledger.db, failures)

    for some in chunks(jobs.context.db.read(sites.never_reached, jobs.view.crawl.id), 200):
        jobs.step()
        jobs.commit(partial(write, some=some))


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
    found = {Ref(ids.get(origin_of(each.url), 0), key_of(each.url)): each for each in removed}
    live = pages.live(db, found, with_content=False)
    reasons = {ref: found[ref].reason for ref, page in live.items() if page.checked_at < found[ref].at}
    _retire(ledger := Ledger(db, run), reasons, if_pending=False)
    ledger.close()


def _remove(
    database: Database, commit: Commit, store: Store | None, reasons: Mapping[Ref, str], *, if_pending: bool
) -> int:
    done: list[tuple[Run, list[Removal]]] = []  # A transaction may be tried more than once, and the last counts.
    commit(lambda ledger: done.append((ledger.run, _retire(ledger, reasons, if_pending=if_pending))))
    run, removed = done[-1]
    if store and removed and run.note != REBUILDING and (crawl := database.read(crawls.get, run.crawl_id)):
        put_removals(store, crawl.uid, run.number, removed)
    return len(removed)


def _retire(ledger: Ledger, reasons: Mapping[Ref, str], *, if_pending: bool) -> list[Removal]:
    db, pending = ledger.db, removals.take(ledger.db, ledger.run.crawl_id, reasons)
    live = pages.live(db, pending if if_pending else reasons, with_content=False)
    rows = frontier.read(db, pages.retire(db, list(live.values()), ledger.run.number))
    ledger.events += [Event(row.ref, "removed", row.url, live[row.ref].title, reasons[row.ref]) for row in rows]
    return [Removal(row.url, reasons[row.ref], db.now) for row in rows]


def _look_for_absent(jobs: Jobs, last_whole: int) -> None:
    """Find the live pages that are gone or unwanted. `last_whole` is 0 unless this run is whole too."""
    database, store, view = jobs.context.db, jobs.context.store, jobs.view
    run, options = view.run, view.options
    shortest = float("inf")

    def look(db: Session, rows: list[Row]) -> tuple[dict[Ref, Page], dict[Ref, Page], set[str]]:
        latest = pages.latest(db, [row.ref for row in rows], with_content=False)
        in_scope = view.in_scope(db, [row.url for row in rows if row.run < run.number])
        return latest, pages.standing(db, latest, with_content=False), in_scope

    def write(ledger: Ledger, vanished: dict[Ref, str], walled: list[Ref]) -> None:
        removals.add(ledger.db, run.crawl_id, vanished)
        removals.release(ledger.db, run.crawl_id, vanished)
        removals.add_held(ledger.db, run.crawl_id, walled, WALL)

    for rows in scans.urls(database, run.crawl_id, CHUNK):
        jobs.step()
        latest, live, in_scope = database.read(look, rows)
        reasons = {}
        for row in (row for row in rows if row.ref in live):
            if row.run < run.number:
                reasons[row.ref] = _refusal_now(view, row, is_in_scope=row.url in in_scope)
            else:
                reasons[row.ref] = _reason_for_removal(row, latest[row.ref], run, last_whole)
                shortest = min(shortest, schedules.period_of(options, latest[row.ref].period))
        unwanted = {ref: reason for ref, reason in reasons.items() if reason and reason in UNWANTED}
        walled = [ref for ref, reason in reasons.items() if reason == WALL]
        vanished = {ref: reason for ref, reason in reasons.items() if reason and reason not in (*UNWANTED, WALL)}
        if unwanted:
            _remove(database, jobs.commit, store, unwanted, if_pending=False)
        if vanished or walled:
            jobs.commit(partial(write, vanished=vanished, walled=walled))
    if options.every == "auto" and shortest < float("inf"):
        next_at = schedules.next_run(run.started_at, run.started_at, shortest, options.at)
        database.write(crawls.set_next_run, run.crawl_id, next_at)


def _refusal_now(view: View, row: Row, *, is_in_scope: bool) -> str | None:
    """Of a page that the run did not reach."""
    if not is_in_scope and row.judged_depth != 0:
        return "scope"
    refusal = view.admission.judge_row(replace(row, barren=0))
    return refusal.reason if refusal else None


def _reason_for_removal(row: Row, last: Page, run: Run, last_whole: int) -> str | None:
    """Of a live page that the run has reached. `last` is its last answer."""
    if row.reason in (*UNWANTED, *NARROWING, WALL, "robots", "pdf_locked"):
        return row.reason
    is_refused = row.state == State.DONE and last.until is not None and last.checked_at >= run.started_at
    if is_refused and last.status in GONE:
        return GONE[last.status]
    return "absent" if is_refused and last.run <= last_whole else None
