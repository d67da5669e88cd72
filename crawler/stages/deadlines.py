"""What a start means for a crawl's schedule, and which of its pages are due."""

from collections.abc import Collection
from itertools import islice

from crawler.core.options import WATCHES, Options
from crawler.core.records import Ref
from crawler.core.results import NotDue, Start
from crawler.core.times import iso_time
from crawler.models import pages, scans, sites
from crawler.models.crawls import Crawl
from crawler.models.runs import Run
from crawler.models.session import Session
from crawler.rules import schedules
from crawler.rules.urls import Normaliser, key_of, origin_of
from crawler.stages.jobs import chunks
from crawler.stages.offering import deadline
from crawler.stages.submission import Submission

_NAMED, _COUNTED = 100, 100_000


def plan(
    before: Crawl,
    options: Options,
    submission: Submission,
    run: Run,
    is_new: bool,
    changed: Collection[str],
    now: float,
) -> tuple[float | None, float | None]:
    """The time of the next run, and this one's horizon. A whole run that begins when one is due counts as that one."""
    if before.name == WATCHES:
        return None, None if submission.force else now
    if not options.every:
        return None, None
    next_at, horizon = before.next_at, now if is_new or (run.horizon is None and "every" in changed) else run.horizon
    is_slot = is_new and not submission.single and next_at is not None and next_at <= now
    if next_at is None or is_slot or {"every", "at"} & set(changed):
        period = schedules.period_of(options)
        if options.every == "auto" and next_at and is_slot and run.number > 1:
            period = schedules.AUTO_LEAST  # Until the end of the run, which knows its pages' periods.
        next_at = schedules.next_run(next_at if is_slot and next_at else now, now, period, options.at)
        horizon = schedules.horizon(now, next_at) if is_slot else horizon
    return next_at, None if submission.force and is_new else horizon


def answer(
    db: Session, options: Options, submission: Submission, run: Run, how: str
) -> tuple[Start, list[tuple[str, bool]]]:
    """Also gives each URL of a single start, with whether it is due."""
    normalise, found = Normaliser(options.ignore_param, options.keep_param), list[tuple[str, float | None]]()
    horizon = max(run.horizon or 0, db.now)
    has_deadlines = bool(options.every) and not submission.force and (submission.single or run.horizon is not None)
    for chunk in chunks(map(normalise, islice(submission.seeds, None if submission.single else _NAMED))):
        ids = sites.find(db, run.crawl_id, set(map(origin_of, chunk))) if has_deadlines else {}
        refs = [Ref(ids.get(origin_of(url), 0), key_of(url)) for url in chunk]
        known = pages.latest(db, [ref for ref in refs if ref.site], with_content=False)
        for url, ref in zip(chunk, refs, strict=True):
            due_at = deadline(options, known[ref]) if ref in known else 0
            found.append((url, due_at if due_at > horizon else None))
    counts: tuple[int | None, int | None] = None, None
    if has_deadlines and not submission.single:
        is_own = options.every == "auto"
        counts = scans.deadlines(db, run.crawl_id, schedules.period_of(options), is_own, horizon, _COUNTED)
    start = Start(
        how=how,
        queued=[url for url, due_at in found[:_NAMED] if not due_at],
        not_due=[NotDue(url=url, due_at=iso_time(due_at)) for url, due_at in found[:_NAMED] if due_at],
        pages_due=counts[0],
        pages_not_due=counts[1],
    )
    return start, [(url, not due_at) for url, due_at in found] if submission.single else []
