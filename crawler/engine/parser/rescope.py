"""Go over a run's URLs and stored links again, because its options, its scope or a page's depth have changed."""

from collections.abc import Collection

from msgspec.structs import replace

from crawler.core.chunks import CHUNK, chunks
from crawler.core.records import Offer, Ref, Row
from crawler.core.states import HELD_BACK, Stage, State
from crawler.engine.frontier.enqueue import Offering, due_at, hook_failures, note_traps, record_hook_failures
from crawler.engine.pages.user_hooks import run_url_hook
from crawler.engine.parser.jobs import Jobs
from crawler.engine.parser.link_checks import needed
from crawler.engine.parser.outlinks import is_dead_end, offer_marked
from crawler.models import frontier, pages, runs, scans, twins
from crawler.models.transaction import Ledger
from crawler.rules.url_rows import is_proven_file, requeued
from crawler.rules.urls import is_web


def relink(jobs: Jobs, refs: Collection[Ref]) -> None:
    """Offer what these finished pages lead to, from their stored links."""
    options, database = jobs.view.options, jobs.context.db
    for chunk in chunks(refs, 200):
        offering, stored = Offering(jobs.context, jobs.view), database.read(pages.latest, chunk)
        live = database.read(pages.standing, stored)
        for row in database.read(frontier.read, chunk):
            if row.state != State.DONE or not (page := stored.get(row.ref)):
                continue
            if page.redirect_to and is_web(page.redirect_to):
                offering.insist(Offer(page.redirect_to, depth=row.depth, parent=row.ref))
            page = live.get(row.ref, page)
            content, is_single = page.read_content() if page.status < 300 else None, bool(jobs.view.run.single)
            for kind, some in needed(options, content, is_single=is_single) if content else ():
                offering.need(some, Offer("", kind, parent=row.ref))
            if not content or is_single or is_dead_end(row, options) or (page.read_meta().nofollow and options.robots):
                continue
            like = Offer("", depth=None if row.depth is None else row.depth + 1, parent=row.ref, barren=row.barren)
            urls = offer_marked(offering, row, content.links, like) + content.more
            if options.max_depth is None:
                offering.link(urls, like)
            for url in urls if options.max_depth is not None else ():  # Known URLs must get their new depth.
                offering.insist(replace(like, url=url))
        jobs.offer(offering)


def widen(jobs: Jobs) -> None:
    run, database = jobs.view.run, jobs.context.db
    until = (run.widened_at or 0) + 5  # The time was taken before its transaction committed.
    database.write(twins.stop_waiting, run.crawl_id)
    for chunk in scans.urls(database, run.crawl_id, CHUNK):
        jobs.step()
        done = [row.ref for row in chunk if row.state == State.DONE and row.run == run.number]
        stored = database.read(pages.latest, done, with_content=False)
        relink(jobs, [ref for ref, page in stored.items() if page.checked_at < until])
    _read_sitemaps_again(jobs)
    jobs.commit(lambda ledger: runs.widened(ledger.db, run))


def _read_sitemaps_again(jobs: Jobs) -> None:
    """Their entries are not stored, so those that were held back for a twin's comparison must come again."""
    offering = Offering(jobs.context, jobs.view)
    for row in jobs.context.db.read(scans.sitemaps, jobs.view.crawl.id):
        if row.run == jobs.view.run.number and row.state == State.DONE and row.reason == HELD_BACK:
            offering.insist(Offer(row.url, row.kind, via=row.via, again=True))
    if len(offering):
        jobs.offer(offering)


def rejudge(jobs: Jobs, *, with_links: bool) -> None:
    view = jobs.view
    for chunk in scans.urls(jobs.context.db, view.crawl.id, CHUNK):
        jobs.step()
        rows = [row for row in chunk if row.run == view.run.number]
        _rejudge(jobs, [row for row in rows if row.state in (State.QUEUED, State.SKIPPED)])
        if with_links:
            relink(jobs, [row.ref for row in rows if row.state == State.DONE])


def _rejudge(jobs: Jobs, rows: list[Row]) -> None:
    """Rules that need the site's word, such as robots.txt, are applied again when the URL is leased."""
    view, now = jobs.view, jobs.context.db.now()
    allowed = jobs.context.db.read(view.in_scope, [row.url for row in rows])
    moves, failures, hook = [], [], view.recipe.hook("url_hook")
    for row in rows:
        if hook:
            jobs.step()
        refusal = view.admission.judge_row(row)
        reason = "scope" if row.judged_depth != 0 and row.url not in allowed else refusal and refusal.reason
        if hook and not reason and row.judged_depth != 0 and (verdict := run_url_hook(hook, row.url)):
            reason = verdict[0]
            failures += hook_failures(row, verdict[1], now)
        if reason and reason != row.reason:
            moves.append((row, replace(row, state=State.SKIPPED, reason=reason)))
        elif not reason and row.state == State.SKIPPED and not is_proven_file(row):
            moves.append((row, requeued(row, due_at(view, row, now))))

    def write(ledger: Ledger) -> None:
        frontier.move(ledger, moves)
        record_hook_failures(ledger, failures)
        note_traps(ledger, (after for _, after in moves))

    if moves:
        jobs.commit(write)
        jobs.context.bus.ring(Stage.FETCH)
