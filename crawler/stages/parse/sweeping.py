"""At the end of a run, remove the pages that are gone, or hold their removal if they are too many."""

from collections.abc import Callable, Mapping
from functools import partial

from crawler.core.records import Event, Ref, Row
from crawler.core.states import RunState, State
from crawler.models import crawls, endings, frontier, pages, removals, runs, scans, sites
from crawler.models.database import Database
from crawler.models.ledger import Ledger
from crawler.models.pages import Page
from crawler.models.runs import REBUILDING, Run
from crawler.models.session import Session
from crawler.rules import schedules
from crawler.rules.listing import FEW, GONE, UNWANTED, is_too_many
from crawler.rules.urls import key_of, origin_of
from crawler.stages.chunks import CHUNK
from crawler.stages.parse.jobs import Jobs
from crawler.store.base import Store
from crawler.store.manifests import Removal, put_removals

Commit = Callable[[Callable[[Ledger], object]], object]


def sweep(jobs: Jobs) -> None:
    database, store, run = jobs.context.db, jobs.context.store, jobs.view.run
    state, _ = database.write(endings.outcome, run)
    is_cut = "skipped:host_budget" in database.read(runs.tallies, run.id)
    is_whole = state == RunState.COMPLETE and not run.single and not is_cut
    if not run.single and run.number > 1:
        _look_for_absent(jobs, database.read(runs.last_whole, run) if is_whole else 0)
    for site, count in database.read(removals.by_site, run.crawl_id):
        jobs.step()
        if state == RunState.BLOCKED or (count > FEW and is_too_many(count, database.read(pages.count_live, site))):
            database.write(removals.hold, run.crawl_id, site)
        else:
            remove_vanished(database, jobs.commit, run.crawl_id, site, held_only=False, store=store)
    if is_whole:
        database.write(pages.forget_originals, run.crawl_id, 0, run.number - 1)
    jobs.commit(lambda ledger: runs.change(ledger.db, run.id, swept=True, whole=is_whole))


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


def _without_sitemap(db: Session, crawl_id: int, since: int) -> set[int]:
    """The sites with a sitemap that has failed in that run or a later one."""
    rows = scans.sitemaps(db, crawl_id)
    failed = {row.ref.site for row in rows if row.state == State.FAILED and row.run >= since}
    return failed | {each.site_id for each in pages.failures(db, [row.ref for row in rows], 1) if each.run >= since}


def _look_for_absent(jobs: Jobs, last_whole: int) -> None:
    """A page is absent if neither this run nor the last whole one found it. `last_whole` is 0 unless both are whole."""
    database, store, view = jobs.context.db, jobs.context.store, jobs.view
    run, options = view.run, view.options
    excused = database.read(_without_sitemap, run.crawl_id, last_whole or run.number)
    shortest = float("inf")

    def look(db: Session, rows: list[Row]) -> tuple[dict[Ref, Page], dict[Ref, Page], set[str]]:
        excused.update(site.id for site in sites.get(db, {row.ref.site for row in rows}).values() if site.blocked)
        latest = pages.latest(db, [row.ref for row in rows], with_content=False)
        in_scope = view.in_scope(db, [row.url for row in rows if row.run < run.number])
        return latest, pages.standing(db, latest, with_content=False), in_scope

    def write(ledger: Ledger, vanished: dict[Ref, str]) -> None:
        removals.add(ledger.db, run.crawl_id, vanished)
        removals.release(ledger.db, run.crawl_id, vanished)

    for rows in scans.urls(database, run.crawl_id, CHUNK):
        jobs.step()
        (latest, live, in_scope), unwanted, vanished = database.read(look, rows), {}, {}
        for row in (row for row in rows if row.ref in live):
            last, refusal = latest[row.ref], row.reason
            if row.run < run.number:
                judged = view.admission.judge(row.url, row.judged_depth, 0)
                refusal = "scope" if row.url not in in_scope and row.judged_depth != 0 else judged and judged.reason
            else:
                shortest = min(shortest, schedules.period_of(options, last.period))
            is_refused = last.until is not None and last.checked_at >= run.started_at
            is_excused = row.ref.site in excused or (row.parent is not None and row.parent.site in excused)
            if refusal in UNWANTED:
                unwanted[row.ref] = refusal
            elif refusal in ("robots", "pdf_locked"):
                vanished[row.ref] = refusal
            elif is_refused and last.status in GONE:
                vanished[row.ref] = GONE[last.status]
            elif not is_excused and (row.run < last_whole or (is_refused and last.run <= last_whole)):
                vanished[row.ref] = "absent"
        if unwanted:
            _remove(database, jobs.commit, store, unwanted, if_pending=False)
        if vanished:
            jobs.commit(partial(write, vanished=vanished))
    if options.every == "auto" and shortest < float("inf"):
        next_at = schedules.next_run(run.started_at, run.started_at, shortest, options.at)
        database.write(crawls.set_next_run, run.crawl_id, next_at)
