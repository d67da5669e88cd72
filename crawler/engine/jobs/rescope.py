"""Go over a run's URLs and stored links again, because its options, its scope or a page's depth have changed."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from msgspec.structs import replace

from crawler.core.chunks import CHUNK, chunks
from crawler.core.options import Options
from crawler.core.records import Candidate, Content, UrlId, UrlRow
from crawler.core.states import HELD_BACK, Stage, State
from crawler.engine.frontier.enqueue import CandidateBatch, hook_failures, record_hook_failures
from crawler.engine.frontier.link_checks import checks_and_assets
from crawler.engine.frontier.new_rows import due_at
from crawler.engine.frontier.outlinks import add_marked_links, is_dead_end
from crawler.engine.frontier.upsert import note_traps
from crawler.engine.jobs.context import JobContext
from crawler.engine.pages.user_hooks import run_url_hook
from crawler.engine.run_context import RunContext
from crawler.models import frontier, pages, runs, scans, twins
from crawler.models.attempts import Failure
from crawler.models.pages import PageVersion
from crawler.models.transaction import RunTransaction
from crawler.rules.url_rows import is_proven_file, requeued
from crawler.rules.urls import is_web

_PAGES_PER_STEP = 200
_COMMIT_DELAY = 5.0  # Seconds allowed between a transaction's reading of the clock and its commit.


class _Refusal(NamedTuple):
    reason: str
    hook_fault: str | None = None  # What the URL hook raised, if that is the reason.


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
            if answer.redirect_to and is_web(answer.redirect_to):
                candidates.force(Candidate(answer.redirect_to, depth=row.depth, parent=row.url_id))
            _add_outlinks(candidates, job.run_context, row, live.get(row.url_id, answer))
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

    is_nofollow = options.robots and page.read_meta().nofollow
    if not (is_single or is_nofollow or is_dead_end(row, options)):
        _add_links(candidates, options, row, content)


def _add_links(candidates: CandidateBatch, options: Options, row: UrlRow, content: Content) -> None:
    depth = None if row.depth is None else row.depth + 1
    template = Candidate("", depth=depth, parent=row.url_id, staleness=row.staleness)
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


def rejudge(job: JobContext, *, with_links: bool) -> None:
    """Apply new options to the run's queued and skipped URLs, and `with_links` to its finished pages' links too."""
    run = job.run_context.run
    for chunk in scans.urls(job.context.db, run.crawl_id, CHUNK):
        job.step()
        rows = [row for row in chunk if row.run == run.number]
        _rejudge_rows(job, [row for row in rows if row.state in (State.QUEUED, State.SKIPPED)])
        if with_links:
            relink(job, [row.url_id for row in rows if row.state == State.DONE])


def _rejudge_rows(job: JobContext, rows: list[UrlRow]) -> None:
    """Skip the URLs that are now refused, and queue those that no longer are.

    Rules that need the site's word, such as robots.txt, are applied again when the URL is leased.
    """
    run_context = job.run_context
    now = job.context.db.now()
    in_scope = job.context.db.read(run_context.in_scope, [row.url for row in rows])
    hook = run_context.extraction.hook("url_hook")

    moves: list[tuple[UrlRow, UrlRow]] = []
    failures: list[Failure] = []
    for row in rows:
        if hook:  # The user's code may be slow.
            job.step()
        refusal = _judge(run_context, row, hook, is_in_scope=row.url in in_scope)
        if refusal:
            failures += hook_failures(row, refusal.hook_fault, now)
            if refusal.reason != row.reason:
                moves.append((row, replace(row, state=State.SKIPPED, reason=refusal.reason)))
        elif row.state == State.SKIPPED and not is_proven_file(row):
            moves.append((row, requeued(row, due_at(run_context, row, now))))

    def write(transaction: RunTransaction) -> None:
        frontier.move(transaction, moves)
        record_hook_failures(transaction, failures)
        note_traps(transaction, (after for _, after in moves))

    if moves:
        job.commit(write)
        job.context.bus.notify(Stage.FETCH)


def _judge(
    run_context: RunContext, row: UrlRow, hook: Callable[[str], object] | None, *, is_in_scope: bool
) -> _Refusal | None:
    """Why a URL is to be skipped. One that the operator has named is bound by neither the scope nor the URL hook."""
    is_seed = row.judged_depth == 0
    if not is_in_scope and not is_seed:
        return _Refusal("scope")

    refusal = run_context.admission.judge_row(row)
    if refusal:
        return _Refusal(refusal.reason)

    if hook and not is_seed:
        verdict = run_url_hook(hook, row.url)
        if verdict:
            reason, fault = verdict
            return _Refusal(reason, hook_fault=fault)
    return None
