"""Enqueue pages' stored links again, because the options, the scope or a page's depth have changed."""

from collections.abc import Collection

from msgspec.structs import replace

from crawler.core.chunks import CHUNK, chunks
from crawler.core.options import Options
from crawler.core.records import Candidate, Content, UrlId, UrlRow
from crawler.core.states import HELD_BACK, State
from crawler.engine.frontier.enqueue import CandidateBatch
from crawler.engine.frontier.link_checks import checks_and_assets
from crawler.engine.frontier.outlinks import add_marked_links, is_dead_end
from crawler.engine.frontier.requests import stored_redirect, stored_requests
from crawler.engine.jobs.context import JobContext
from crawler.engine.replacement import depth_after_redirect
from crawler.engine.run_context import RunContext
from crawler.models import frontier, pages, runs, scans, twins
from crawler.models.pages import PageVersion

_PAGES_PER_STEP = 200
_COMMIT_DELAY = 5.0  # Seconds allowed between a transaction's reading of the clock and its commit.


def relink(job: JobContext, url_ids: Collection[UrlId]) -> None:
    """Enqueue what these finished pages lead to, from their stored links."""
    database = job.context.db
    for chunk in chunks(url_ids, _PAGES_PER_STEP):
        candidates = job.new_candidates()
        latest = database.read(pages.latest, chunk)
        live = database.read(pages.live_from_latest, latest)
        for row in database.read(frontier.read, chunk):
            answer = latest.get(row.url_id)
            if row.state != State.DONE or not answer:
                continue
            redirect = stored_redirect(row, answer)
            if redirect and not row.request:
                depth = depth_after_redirect(job.run_context.options, row, redirect.url)
                candidates.force(replace(redirect, depth=depth))
            _add_outlinks(candidates, job.run_context, row, live.get(row.url_id, answer))
            if not job.run_context.run.plan.single:
                for request in stored_requests(row, answer, live.get(row.url_id)):
                    candidates.force(request)
        job.enqueue(candidates)


def _add_outlinks(candidates: CandidateBatch, run_context: RunContext, row: UrlRow, page: PageVersion) -> None:
    """Add the assets and link checks that a page needs, and its links if they are to be followed."""
    content = page.read_content() if page.status < 300 else None
    if not content:
        return

    options = run_context.options
    is_single = bool(run_context.run.plan.single)
    for kind, urls in checks_and_assets(options, content, is_single=is_single):
        candidates.add_checks(urls, like=Candidate("", kind, parent=row.url_id))

    if is_single or is_dead_end(row, options):
        return
    is_nofollow = options.robots and page.read_meta().nofollow
    if is_nofollow or not options.follow:
        content = replace(content, links=[])
    _add_links(candidates, options, row, content)


def _add_links(candidates: CandidateBatch, options: Options, row: UrlRow, content: Content) -> None:
    template = Candidate("", depth=row.link_depth, parent=row.url_id, staleness=row.staleness, seed=row.seed)
    urls = add_marked_links(candidates, row, content.links, template) + content.more
    if options.max_depth is None:
        candidates.link(urls, template)
    else:  # Known URLs must get their new depth, so they go past the seen filters.
        for url in urls:
            candidates.force(replace(template, url=url))


def widen(job: JobContext) -> None:
    """Enqueue again the links of the pages that were parsed before the run's scope last grew."""
    database = job.context.db
    run = job.run_context.run
    widened_by = (run.plan.widened_at or 0) + _COMMIT_DELAY

    database.write(twins.stop_waiting, run.crawl_id)
    for rows in scans.urls(database, run.crawl_id, CHUNK):
        job.step()
        done = [row.url_id for row in rows if row.state == State.DONE and row.run == run.number]
        latest = database.read(pages.latest, done, with_content=False)
        relink(job, [url_id for url_id, page in latest.items() if page.checked_at < widened_by])
    _requeue_held_sitemaps(job)
    job.commit(lambda transaction: runs.clear_widened(transaction.db, run))


def _requeue_held_sitemaps(job: JobContext) -> None:
    """Their entries are not stored, so a sitemap that was held back for a twin's comparison must be fetched again."""
    run = job.run_context.run
    candidates = job.new_candidates()
    for row in job.context.db.read(scans.sitemaps, run.crawl_id):
        if row.run == run.number and row.state == State.DONE and row.reason == HELD_BACK:
            candidates.force(Candidate(row.url, row.kind, via=row.via, again=True))
    if candidates:
        job.enqueue(candidates)
