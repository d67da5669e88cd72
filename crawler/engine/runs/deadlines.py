"""What a start means for a crawl's schedule, and which of its pages are due."""

from itertools import islice
from typing import NamedTuple

from crawler.core.chunks import chunks
from crawler.core.records import UrlId
from crawler.core.results import NotDue, Start
from crawler.core.runs import Run
from crawler.core.states import RunState
from crawler.core.times import iso_time
from crawler.engine.frontier.upsert import deadline
from crawler.engine.runs.configuration import Reconfiguration
from crawler.models import pages, scans, sites
from crawler.models.session import Session
from crawler.rules import schedules
from crawler.rules.normaliser import Normaliser
from crawler.rules.urls import key_of, origin_of

_MOST_LISTED = 100  # URLs in the answer to a start.
_MOST_COUNTED = 100_000  # Pages, for the same.


class GivenUrl(NamedTuple):
    """A URL that came with a start."""

    url: str
    not_due_until: float | None

    @property
    def is_due(self) -> bool:
        return self.not_due_until is None


def next_run(change: Reconfiguration, now: float, *, is_new_run: bool) -> float | None:
    """When the run after this one is due."""
    options = change.options
    due_at = change.before.next_at

    if not options.every:
        # A crawl that was declared with no schedule is owed one whole run.
        begins_whole_run = is_new_run and not change.submission.single
        if begins_whole_run or "every" in change.changed_options:
            return None
        return due_at

    if due_at and _is_scheduled_run(change, now, is_new_run=is_new_run):
        return schedules.next_run(due_at, now, _period_after(change, due_at), options.at)
    if due_at is None or change.changes_schedule:
        return schedules.next_run(now, now, schedules.period_of(options), options.at)
    return due_at


def _period_after(change: Reconfiguration, due_at: float) -> float:
    """The time from the scheduled run that was due at `due_at` to the next."""
    last_run = change.last_run
    stays_auto = change.options.every == "auto" and "every" not in change.changed_options
    if stays_auto and last_run and last_run.state != RunState.SCHEDULED:
        # The last gap stands in until the end of the run, which knows its pages' periods.
        return max(due_at - last_run.times.started_at, schedules.MIN_AUTO_PERIOD)
    return schedules.period_of(change.options)


def horizon(change: Reconfiguration, next_at: float | None, now: float, *, is_new_run: bool) -> float | None:
    """The time by which a page must be due for the run to fetch it. With None, the run fetches every page."""
    submission = change.submission
    if submission.is_standing:
        return None if submission.force else now
    if not change.options.every or (is_new_run and submission.force):
        return None
    if next_at and _is_scheduled_run(change, now, is_new_run=is_new_run):
        return schedules.horizon(now, next_at)
    if is_new_run or not change.last_run:
        return now
    if change.last_run.plan.horizon:
        return change.last_run.plan.horizon
    return now if "every" in change.changed_options else None


def _is_scheduled_run(change: Reconfiguration, now: float, *, is_new_run: bool) -> bool:
    """Any whole run that begins when one is due counts as that one."""
    return is_new_run and not change.submission.single and change.is_due(now)


def look_up_urls(db: Session, change: Reconfiguration, run: Run) -> list[GivenUrl]:
    """Find which of a start's URLs are due: all those of a single start, or as many seeds as its answer lists."""
    options = change.options
    submission = change.submission
    normalise = Normaliser.of(options)
    seeds = submission.seeds if submission.single else islice(submission.seeds, _MOST_LISTED)
    cutoff = _cutoff(run, db.now)

    given_urls = []
    for urls in chunks(map(normalise, seeds)):
        site_ids = {}
        if _has_deadlines(change, run):
            site_ids = sites.find(db, run.crawl_id, {origin_of(url) for url in urls})
        url_ids = [UrlId(site_ids.get(origin_of(url), 0), key_of(url)) for url in urls]  # No site has the id 0.
        stored = pages.latest(db, [url_id for url_id in url_ids if url_id.site], with_content=False)

        for url, url_id in zip(urls, url_ids, strict=True):
            due_at = deadline(options, stored[url_id]) if url_id in stored else 0
            not_due_until = due_at if due_at > cutoff else None
            given_urls.append(GivenUrl(url, not_due_until))
    return given_urls


def start_result(db: Session, change: Reconfiguration, run: Run, urls: list[GivenUrl], *, how: str) -> Start:
    """Tell whoever asked for a start which of their URLs are due, and how many of the crawl's known pages."""
    pages_due = None
    pages_not_due = None
    if _has_deadlines(change, run) and not change.submission.single:
        pages_due, pages_not_due = scans.deadlines(
            db,
            run.crawl_id,
            period=schedules.period_of(change.options),
            is_own=change.options.every == "auto",
            horizon=_cutoff(run, db.now),
            most=_MOST_COUNTED,
        )

    listed = urls[:_MOST_LISTED]
    return Start(
        how=how,
        queued=[given.url for given in listed if given.is_due],
        not_due=[NotDue(url=given.url, due_at=iso_time(given.not_due_until)) for given in listed if not given.is_due],
        pages_due=pages_due,
        pages_not_due=pages_not_due,
        dropped=change.dropped,
    )


def _has_deadlines(change: Reconfiguration, run: Run) -> bool:
    """Whether the start passes over pages that are not due."""
    if not change.options.every or change.submission.force:
        return False
    return change.submission.single or run.plan.horizon is not None


def _cutoff(run: Run, now: float) -> float:
    """A page whose deadline is later than this is not due."""
    return max(run.plan.horizon or 0, now)
