"""Ask for known pages that no link has led to. A page that was deleted with its link would otherwise stay."""

import heapq
from collections.abc import Collection, Iterator

from crawler.core.chunks import CHUNK
from crawler.core.records import Candidate, UrlRow, Via
from crawler.core.states import State
from crawler.engine.frontier.enqueue import CandidateBatch
from crawler.engine.jobs.context import JobContext
from crawler.models import frontier, pages, runs, scans

_LEAST_BUDGET = 5  # Pages. A smaller one is not shared.


def recheck_unreached(job: JobContext) -> None:
    """When the run has nothing else left."""
    run = job.run_context.run
    for rows in scans.urls(job.context.db, run.crawl_id, CHUNK):
        job.step()
        _offer(job, [row for _, row in _wanted(job, rows)], urgent=False)
    job.commit(lambda transaction: runs.change(transaction.db, run.id, rechecked=True))


def recheck_oldest(job: JobContext) -> None:
    """A run with a budget may never get that far, so it begins with a few of the pages that the last one missed."""
    share = _share_of_budget(job)
    if share:
        oldest = heapq.nsmallest(share, _missed_by_last_run(job), key=lambda found: found[0])
        _offer(job, [row for _, row in oldest], urgent=True)


def recheck_unlinked(job: JobContext, urls: Collection[str]) -> None:
    """Such a run also asks at once for a few of the pages to which it has seen a link disappear."""
    share = _share_of_budget(job) if urls else 0
    if share:
        rows = job.context.db.read(frontier.read, job.url_ids(urls))
        _offer(job, [row for _, row in _wanted(job, rows)][:share], urgent=True)


def _share_of_budget(job: JobContext) -> int:
    """A tenth. A budget of time or bytes is taken to allow as many pages as the last run had."""
    run = job.run_context.run
    if run.number == 1 or run.plan.single or not run.budgets or run.is_rebuilding:
        return 0
    budget = run.budgets.max_pages or job.context.db.read(runs.finished_by, run.crawl_id, run.number - 1)
    return max(budget // 10, 1) if budget >= _LEAST_BUDGET else 0


def _missed_by_last_run(job: JobContext) -> Iterator[tuple[float, UrlRow]]:
    last = job.run_context.run.number - 1
    for rows in scans.urls(job.context.db, job.run_context.crawl.id, CHUNK):
        job.step()
        yield from _wanted(job, [row for row in rows if row.run < last or row.state == State.SKIPPED or row.is_recheck])


def _wanted(job: JobContext, rows: list[UrlRow]) -> list[tuple[float, UrlRow]]:
    """The live pages that this run has not reached and that its rules allow, each with when it was last seen."""
    run_context = job.run_context
    allowed = [row for row in rows if row.run < run_context.run.number and not run_context.admission.judge_row(row)]
    live = job.context.db.read(pages.live, [row.url_id for row in allowed], with_content=False)
    return [(live[row.url_id].checked_at, row) for row in allowed if row.url_id in live]


def _offer(job: JobContext, rows: list[UrlRow], *, urgent: bool) -> None:
    candidates = CandidateBatch(job.context, job.run_context)
    candidates.checks_outside = False
    for row in rows:
        # A page that has just lost its links is asked for whatever its schedule.
        has_lost_links = not row.is_recheck and row.state == State.DONE
        via = Via(recheck=True)
        candidates.force(Candidate(row.url, staleness=row.staleness, via=via, again=has_lost_links, urgent=urgent))
    if rows:
        job.enqueue(candidates)
