"""At the end of a run, remove the pages that are gone, or hold their removal if they are too many."""

from collections.abc import Callable, Mapping
from functools import partial

from crawler.core.records import Event, Ref, Row
from crawler.core.states import RunState, State
from crawler.models import crawls, endings, frontier, pages, removals, runs, scans, sites
from crawler.models.database import Database
from crawler.models.ledger import Ledger
from crawler.models.pages import Page
from crawler.models.session import Session
from crawler.rules import schedules
from crawler.rules.listing import FEW, GONE, UNWANTED, is_too_many
from crawler.stages.jobs import CHUNK, Jobs
from crawler.stages.view import View

Commit = Callable[[Callable[[Ledger], object]], object]


def sweep(database: Database, jobs: Jobs, view: View) -> None:
    run = view.run
    state, _ = database.write(endings.outcome, run)
    is_cut = "skipped:host_budget" in database.read(runs.tallies, run.id)
    is_whole = state == RunState.COMPLETE and not run.single and not is_cut
    if not run.single and run.number > 1:
        _look_for_absent(database, jobs, view, database.read(runs.last_whole, run) if is_whole else 0)
    for site, count in database.read(removals.by_site, run.crawl_id):
        jobs.step()
        if state == RunState.BLOCKED or (count > FEW and is_too_many(count, database.read(pages.count_live, site))):
            database.write(removals.hold, run.crawl_id, site)
        else:
            remove_vanished(database, jobs.commit, run.crawl_id, site, held_only=False)
    if is_whole:
        database.write(pages.forget_originals, run.crawl_id, 0, run.number - 1)
    jobs.commit(lambda ledger: runs.change(ledger.db, run.id, swept=True, whole=is_whole))


def remove_vanished(database: Database, commit: Commit, crawl_id: int, site: int, *, held_only: bool) -> int:
    def work(ledger: Ledger, reasons: Mapping[Ref, str]) -> None:
        _remove(ledger, {ref: reasons[ref] for ref in removals.take(ledger.db, crawl_id, reasons)})

    total = 0
    while reasons := database.read(removals.some, crawl_id, site, 500, held_only=held_only):
        commit(partial(work, reasons=reasons))
        total += len(reasons)
    return total


def _remove(ledger: Ledger, reasons: Mapping[Ref, str]) -> None:
    live = pages.live(ledger.db, reasons, with_content=False)
    for row in frontier.read(ledger.db, pages.retire(ledger.db, list(live.values()), ledger.run.number)):
        ledger.events.append(Event(row.ref, "removed", row.url, live[row.ref].title, reasons[row.ref]))


def _look_for_absent(database: Database, jobs: Jobs, view: View, last_whole: int) -> None:
    """A page is absent if neither this run nor the last whole one found it. `last_whole` is 0 unless both are whole."""
    run, options = view.run, view.options
    failed = (row for row in database.read(scans.sitemaps, run.crawl_id) if row.state == State.FAILED)
    excused = {row.ref.site for row in failed if row.run == run.number}
    shortest = float("inf")

    def look(db: Session, rows: list[Row]) -> tuple[dict[Ref, Page], dict[Ref, Page], set[str]]:
        excused.update(site.id for site in sites.get(db, {row.ref.site for row in rows}).values() if site.blocked)
        latest = pages.latest(db, [row.ref for row in rows], with_content=False)
        in_scope = view.in_scope(db, [row.url for row in rows if row.run < run.number])
        return latest, pages.standing(db, latest, with_content=False), in_scope

    def write(ledger: Ledger, unwanted: dict[Ref, str], vanished: dict[Ref, str]) -> None:
        removals.take(ledger.db, run.crawl_id, unwanted)
        removals.add(ledger.db, run.crawl_id, vanished)
        _remove(ledger, unwanted)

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
            is_refused = last.until is not None and last.run <= last_whole and last.checked_at >= run.started_at
            if refusal in UNWANTED:
                unwanted[row.ref] = refusal
            elif refusal in ("robots", "pdf_locked"):
                vanished[row.ref] = refusal
            elif row.ref.site not in excused and (row.run < last_whole or (is_refused and last.status not in GONE)):
                vanished[row.ref] = "absent"
        if unwanted or vanished:
            jobs.commit(partial(write, unwanted=unwanted, vanished=vanished))
    if options.every == "auto" and shortest < float("inf"):
        next_at = schedules.next_run(run.started_at, run.started_at, shortest, options.at)
        database.write(crawls.set_next_run, run.crawl_id, next_at)
