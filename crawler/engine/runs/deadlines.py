"""What a start means for a crawl's schedule, and which of its pages are due."""

from itertools import islice

from crawler.core.chunks import chunks
from crawler.core.options import Options
from crawler.core.records import UrlId
from crawler.core.results import NotDue, Start
from crawler.core.runs import Run
from crawler.core.states import RunState
from crawler.core.times import iso_time
from crawler.engine.frontier.enqueue import deadline
from crawler.engine.runs.configuration import Reconfiguration
from crawler.engine.runs.submission import Submission
from crawler.models import pages, scans, sites
from crawler.models.session import Session
from crawler.rules import schedules
from crawler.rules.urls import Normaliser, key_of, origin_of

_NAMED, _COUNTED = 100, 100_000


def next_run(change: Reconfiguration, submission: Submission, now: float, *, is_new: bool) -> float | None:
    """When the run after this one is due."""
    options, due_at, last = change.options, change.before.next_at, change.last
    if not options.every:  # A crawl that was declared with no schedule is owed one whole run.
        is_owed = "every" not in change.names and (submission.single or not is_new)
        return due_at if is_owed else None
    period = schedules.period_of(options)
    if due_at and _is_scheduled_run(change, submission, now, is_new):
        if options.every == "auto" and last and last.state != RunState.SCHEDULED and "every" not in change.names:
            # The last gap stands in until the end of the run, which knows its pages' periods.
            period = max(due_at - last.times.started_at, schedules.AUTO_LEAST)
        return schedules.next_run(due_at, now, period, options.at)
    if due_at is None or change.names & {"every", "at"}:
        return schedules.next_run(now, now, period, options.at)
    return due_at


def horizon(
    change: Reconfiguration, submission: Submission, next_at: float | None, now: float, *, is_new: bool
) -> float | None:
    """The run passes over the pages whose deadlines are later than this. With None it fetches them all."""
    if submission.is_standing:
        return None if submission.force else now
    if not change.options.every or (is_new and submission.force):
        return None
    if next_at and _is_scheduled_run(change, submission, now, is_new):
        return schedules.horizon(now, next_at)
    if is_new or not change.last:
        return now
    return change.last.plan.horizon or (now if "every" in change.names else None)


def _is_scheduled_run(change: Reconfiguration, submission: Submission, now: float, is_new: bool) -> bool:
    """Any whole run that begins when one is due counts as that one."""
    return is_new and not submission.single and change.is_due(now)


def answer(
    db: Session, options: Options, submission: Submission, run: Run, how: str
) -> tuple[Start, list[tuple[str, bool]]]:
    """Also gives each URL of a single start, with whether it is due."""
    normalise, found = Normaliser(options.ignore_param, options.keep_param), list[tuple[str, float | None]]()
    cutoff = max(run.plan.horizon or 0, db.now)
    has_deadlines = bool(options.every) and not submission.force and (submission.single or run.plan.horizon is not None)
    for chunk in chunks(map(normalise, islice(submission.seeds, None if submission.single else _NAMED))):
        ids = sites.find(db, run.crawl_id, set(map(origin_of, chunk))) if has_deadlines else {}
        url_ids = [UrlId(ids.get(origin_of(url), 0), key_of(url)) for url in chunk]
        known = pages.latest(db, [url_id for url_id in url_ids if url_id.site], with_content=False)
        for url, url_id in zip(chunk, url_ids, strict=True):
            due_at = deadline(options, known[url_id]) if url_id in known else 0
            found.append((url, due_at if due_at > cutoff else None))
    counts: tuple[int | None, int | None] = None, None
    if has_deadlines and not submission.single:
        is_own = options.every == "auto"
        counts = scans.deadlines(db, run.crawl_id, schedules.period_of(options), is_own, cutoff, _COUNTED)
    start = Start(
        how=how,
        queued=[url for url, due_at in found[:_NAMED] if not due_at],
        not_due=[NotDue(url=url, due_at=iso_time(due_at)) for url, due_at in found[:_NAMED] if due_at],
        pages_due=counts[0],
        pages_not_due=counts[1],
    )
    return start, [(url, not due_at) for url, due_at in found] if submission.single else []
