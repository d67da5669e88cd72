"""Ask for known pages that no link has led to. A page that was deleted with its link would otherwise stay."""

import heapq
from collections.abc import Collection, Iterator
from typing import NamedTuple

from crawler.core.chunks import CHUNK
from crawler.core.records import Candidate, UrlRow, Via
from crawler.core.states import State
from crawler.engine.jobs.context import JobContext
from crawler.engine.jobs.old_paths import ask_for_old_paths
from crawler.models import frontier, pages, runs, scans
from crawler.rules.searchable import lasts_only_while_asked_for

_LEAST_BUDGET = 5  # Pages. None of a smaller budget goes to rechecks.
_PAGES_PER_RECHECK = 10  # Of a budget.
_RECHECK = Via(recheck=True)


class _UnreachedPage(NamedTuple):
    row: UrlRow
    checked_at: float  # When it was last seen.


def recheck_unreached(job: JobContext) -> None:
    """Queue every live page that the run has not reached, once it has nothing else left."""
    run = job.run_context.run
    if run.number > 1:
        for rows in scans.urls(job.context.db, run.crawl_id, CHUNK):
            job.step()
            _enqueue(job, _unreached(job, rows), urgent=False)
    ask_for_old_paths(job)
    job.commit(lambda transaction: runs.change(transaction.db, run.id, rechecked=True))


def recheck_oldest(job: JobContext) -> None:
    """Begin a run that has a budget with a few of the pages that the last one missed, the longest unseen first.

    Such a run may never get as far as `recheck_unreached`.
    """
    allowance = _allowance(job)
    if allowance:
        oldest = heapq.nsmallest(allowance, _missed_by_last_run(job), key=lambda page: page.checked_at)
        _enqueue(job, oldest, urgent=True)


def recheck_unlinked(job: JobContext, urls: Collection[str]) -> None:
    """In a run that has a budget, ask at once for a few of these pages, to which a link has just disappeared."""
    if not urls:
        return
    allowance = _allowance(job)
    if allowance:
        rows = job.context.db.read(frontier.read, job.url_ids(urls))
        _enqueue(job, _unreached(job, rows)[:allowance], urgent=True)


def _allowance(job: JobContext) -> int:
    """How many pages a run with a budget may recheck ahead of its links."""
    run = job.run_context.run
    if run.number == 1 or run.plan.single or not run.budgets or run.is_rebuilding:
        return 0

    budget = run.budgets.max_pages
    if not budget:  # One of time or bytes is taken to allow as many pages as the last run had.
        budget = job.context.db.read(runs.count_finished, run.crawl_id, run.number - 1)
    if budget < _LEAST_BUDGET:
        return 0
    return max(budget // _PAGES_PER_RECHECK, 1)


def _missed_by_last_run(job: JobContext) -> Iterator[_UnreachedPage]:
    previous_run = job.run_context.run.number - 1
    for rows in scans.urls(job.context.db, job.run_context.crawl.id, CHUNK):
        job.step()
        missed = [row for row in rows if row.run < previous_run or row.state == State.SKIPPED or row.is_recheck]
        yield from _unreached(job, missed)


def _unreached(job: JobContext, rows: list[UrlRow]) -> list[_UnreachedPage]:
    """Those of the rows that are live pages, that this run has not reached, and that its rules allow."""
    run_context = job.run_context
    rows = [row for row in rows if not lasts_only_while_asked_for(row, follow=run_context.options.follow)]
    allowed = [row for row in rows if row.run < run_context.run.number and not run_context.admission.judge_row(row)]
    live = job.context.db.read(pages.live, [row.url_id for row in allowed], with_content=False)
    return [_UnreachedPage(row, live[row.url_id].checked_at) for row in allowed if row.url_id in live]


def _enqueue(job: JobContext, unreached: list[_UnreachedPage], *, urgent: bool) -> None:
    if not unreached:
        return
    candidates = job.new_candidates()
    candidates.checks_outside = False
    for page in unreached:
        row = page.row
        # A page that has just lost its links is asked for whatever its schedule.
        has_lost_links = not row.is_recheck and row.state == State.DONE
        candidate = Candidate(
            url=row.url, staleness=row.staleness, via=_RECHECK, seed=row.seed, again=has_lost_links, urgent=urgent
        )
        candidates.force(candidate)
    job.enqueue(candidates)
