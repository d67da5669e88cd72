"""Ask for known pages that no link has led to. A page that was deleted with its link would otherwise stay."""

import heapq
from collections.abc import Collection, Iterator

from crawler.core.chunks import CHUNK
from crawler.core.records import Candidate, UrlRow, Via
from crawler.core.states import State
from crawler.engine.frontier.enqueue import CandidateBatch
from crawler.engine.parser.jobs import JobContext
from crawler.models import frontier, pages, runs, scans

_LEAST_BUDGET = 5  # Pages. A smaller one is not shared.


def recheck_unreached(jobs: JobContext) -> None:
    """When the run has nothing else left."""
    run = jobs.run_context.run
    for rows in scans.urls(jobs.context.db, run.crawl_id, CHUNK):
        jobs.step()
        _offer(jobs, [row for _, row in _wanted(jobs, rows)], urgent=False)
    jobs.commit(lambda transaction: runs.change(transaction.db, run.id, rechecked=True))


def recheck_oldest(jobs: JobContext) -> None:
    """A run with a budget may never get that far, so it begins with a few of the pages that the last one missed."""
    share = _share_of_budget(jobs)
    if share:
        oldest = heapq.nsmallest(share, _missed_by_last_run(jobs), key=lambda found: found[0])
        _offer(jobs, [row for _, row in oldest], urgent=True)


def recheck_unlinked(jobs: JobContext, urls: Collection[str]) -> None:
    """Such a run also asks at once for a few of the pages to which it has seen a link disappear."""
    share = _share_of_budget(jobs) if urls else 0
    if share:
        rows = jobs.context.db.read(frontier.read, jobs.url_ids(urls))
        _offer(jobs, [row for _, row in _wanted(jobs, rows)][:share], urgent=True)


def _share_of_budget(jobs: JobContext) -> int:
    """A tenth. A budget of time or bytes is taken to allow as many pages as the last run had."""
    run = jobs.run_context.run
    if run.number == 1 or run.single or not run.budgets or run.note == runs.REBUILDING:
        return 0
    budget = run.max_pages or jobs.context.db.read(runs.finished_by, run.crawl_id, run.number - 1)
    return max(budget // 10, 1) if budget >= _LEAST_BUDGET else 0


def _missed_by_last_run(jobs: JobContext) -> Iterator[tuple[float, UrlRow]]:
    last = jobs.run_context.run.number - 1
    for rows in scans.urls(jobs.context.db, jobs.run_context.crawl.id, CHUNK):
        jobs.step()
        yield from _wanted(
            jobs, [row for row in rows if row.run < last or row.state == State.SKIPPED or row.is_recheck]
        )


def _wanted(jobs: JobContext, rows: list[UrlRow]) -> list[tuple[float, UrlRow]]:
    """The live pages that this run has not reached and that its rules allow, each with when it was last seen."""
    run_context = jobs.run_context
    allowed = [row for row in rows if row.run < run_context.run.number and not run_context.admission.judge_row(row)]
    live = jobs.context.db.read(pages.live, [row.url_id for row in allowed], with_content=False)
    return [(live[row.url_id].checked_at, row) for row in allowed if row.url_id in live]


def _offer(jobs: JobContext, rows: list[UrlRow], *, urgent: bool) -> None:
    offering = CandidateBatch(jobs.context, jobs.run_context)
    offering.checks_outside = False
    for row in rows:
        # A page that has just lost its links is asked for whatever its schedule.
        has_lost_links = not row.is_recheck and row.state == State.DONE
        via = Via(recheck=True)
        offering.force(Candidate(row.url, staleness=row.staleness, via=via, again=has_lost_links, urgent=urgent))
    if rows:
        jobs.offer(offering)
