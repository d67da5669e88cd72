"""Go over a run's URLs and stored links again, because its options, its scope or a page's depth have changed."""

from collections.abc import Collection

from msgspec.structs import replace

from crawler.core.chunks import CHUNK, chunks
from crawler.core.records import Candidate, UrlId, UrlRow
from crawler.core.states import HELD_BACK, Stage, State
from crawler.engine.frontier.enqueue import CandidateBatch, due_at, hook_failures, note_traps, record_hook_failures
from crawler.engine.frontier.link_checks import needed
from crawler.engine.frontier.outlinks import is_dead_end, offer_marked
from crawler.engine.jobs.context import JobContext
from crawler.engine.pages.user_hooks import run_url_hook
from crawler.models import frontier, pages, runs, scans, twins
from crawler.models.transaction import RunTransaction
from crawler.rules.url_rows import is_proven_file, requeued
from crawler.rules.urls import is_web


def relink(job: JobContext, url_ids: Collection[UrlId]) -> None:
    """Offer what these finished pages lead to, from their stored links."""
    options, database = job.run_context.options, job.context.db
    for chunk in chunks(url_ids, 200):
        candidates, stored = CandidateBatch(job.context, job.run_context), database.read(pages.latest, chunk)
        live = database.read(pages.standing, stored)
        for row in database.read(frontier.read, chunk):
            if row.state != State.DONE or not (page := stored.get(row.url_id)):
                continue
            if page.redirect_to and is_web(page.redirect_to):
                candidates.force(Candidate(page.redirect_to, depth=row.depth, parent=row.url_id))
            page = live.get(row.url_id, page)
            content, is_single = (
                page.read_content() if page.status < 300 else None,
                bool(job.run_context.run.plan.single),
            )
            for kind, some in needed(options, content, is_single=is_single) if content else ():
                candidates.need(some, Candidate("", kind, parent=row.url_id))
            if not content or is_single or is_dead_end(row, options) or (page.read_meta().nofollow and options.robots):
                continue
            like = Candidate(
                "", depth=None if row.depth is None else row.depth + 1, parent=row.url_id, staleness=row.staleness
            )
            urls = offer_marked(candidates, row, content.links, like) + content.more
            if options.max_depth is None:
                candidates.link(urls, like)
            for url in urls if options.max_depth is not None else ():  # Known URLs must get their new depth.
                candidates.force(replace(like, url=url))
        job.enqueue(candidates)


def widen(job: JobContext) -> None:
    run, database = job.run_context.run, job.context.db
    until = (run.plan.widened_at or 0) + 5  # The time was taken before its transaction committed.
    database.write(twins.stop_waiting, run.crawl_id)
    for chunk in scans.urls(database, run.crawl_id, CHUNK):
        job.step()
        done = [row.url_id for row in chunk if row.state == State.DONE and row.run == run.number]
        stored = database.read(pages.latest, done, with_content=False)
        relink(job, [url_id for url_id, page in stored.items() if page.checked_at < until])
    _read_sitemaps_again(job)
    job.commit(lambda transaction: runs.widened(transaction.db, run))


def _read_sitemaps_again(job: JobContext) -> None:
    """Their entries are not stored, so those that were held back for a twin's comparison must come again."""
    candidates = CandidateBatch(job.context, job.run_context)
    for row in job.context.db.read(scans.sitemaps, job.run_context.crawl.id):
        if row.run == job.run_context.run.number and row.state == State.DONE and row.reason == HELD_BACK:
            candidates.force(Candidate(row.url, row.kind, via=row.via, again=True))
    if len(candidates):
        job.enqueue(candidates)


def rejudge(job: JobContext, *, with_links: bool) -> None:
    run_context = job.run_context
    for chunk in scans.urls(job.context.db, run_context.crawl.id, CHUNK):
        job.step()
        rows = [row for row in chunk if row.run == run_context.run.number]
        _rejudge(job, [row for row in rows if row.state in (State.QUEUED, State.SKIPPED)])
        if with_links:
            relink(job, [row.url_id for row in rows if row.state == State.DONE])


def _rejudge(job: JobContext, rows: list[UrlRow]) -> None:
    """Rules that need the site's word, such as robots.txt, are applied again when the URL is leased."""
    run_context, now = job.run_context, job.context.db.now()
    allowed = job.context.db.read(run_context.in_scope, [row.url for row in rows])
    moves, failures, hook = [], [], run_context.extraction.hook("url_hook")
    for row in rows:
        if hook:
            job.step()
        refusal = run_context.admission.judge_row(row)
        reason = "scope" if row.judged_depth != 0 and row.url not in allowed else refusal and refusal.reason
        if hook and not reason and row.judged_depth != 0 and (verdict := run_url_hook(hook, row.url)):
            reason = verdict[0]
            failures += hook_failures(row, verdict[1], now)
        if reason and reason != row.reason:
            moves.append((row, replace(row, state=State.SKIPPED, reason=reason)))
        elif not reason and row.state == State.SKIPPED and not is_proven_file(row):
            moves.append((row, requeued(row, due_at(run_context, row, now))))

    def write(transaction: RunTransaction) -> None:
        frontier.move(transaction, moves)
        record_hook_failures(transaction, failures)
        note_traps(transaction, (after for _, after in moves))

    if moves:
        job.commit(write)
        job.context.bus.notify(Stage.FETCH)
