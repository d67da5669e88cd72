"""Give crawls exactly the options of a file, and leave the starting to their schedules."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from msgspec.structs import asdict, replace

from crawler.core.options import Options
from crawler.core.results import SeedCounts
from crawler.core.runs import Run
from crawler.core.states import RunState
from crawler.engine.runs.configuration import Reconfiguration, budgets_in, configure, save_cookies
from crawler.engine.runs.edits import update_run
from crawler.engine.runs.seed_updates import check_drops, update_seeds
from crawler.engine.runs.stand_ins import check_stand_ins
from crawler.engine.runs.submission import Submission
from crawler.models import crawls, runs
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.rules import schedules


class Declared(NamedTuple):
    """What a declaration has done to one crawl."""

    outcome: Literal["new", "changed", "same"]
    crawl: Crawl
    run: Run


def declare(database: Database, submissions: Sequence[Submission], *, is_local: bool) -> Iterator[Declared]:
    """Create or update each submission's crawl, in a transaction of its own. A new crawl is due at once."""
    for submission in submissions:
        crawl = database.read(crawls.named, submission.name)
        database.read(check_drops, crawl.id if crawl else None, submission)
        database.read(check_stand_ins, submission.name, submission.options, submission.seeds)

    for submission in submissions:
        inheriting_nothing = dataclasses.replace(submission, reset=list(Options.model_fields))
        yield database.write(_declare, inheriting_nothing, is_local=is_local)


def _declare(db: Session, submission: Submission, *, is_local: bool) -> Declared:
    crawl = crawls.named(db, submission.name) or crawls.ensure(db, submission.name)
    change = configure(db, crawl.id, submission, is_declared=True)
    seed_counts = _update_seeds(db, crawl, submission)
    crawl = _as_declared(change, db.now, has_new_seeds=seed_counts["added"] > 0)

    has_other_seeds = seed_counts["added"] + seed_counts["changed"] + seed_counts["dropped"] > 0
    is_changed = has_other_seeds or crawl != change.before
    if is_changed:
        crawls.save(db, crawl, started_at=None)
    if "cookies" in change.before.options or "cookies" in crawl.options:
        save_cookies(db, change)

    run = change.last_run or runs.create(db, crawl.id, number=1)
    if not _has_begun(change.last_run):
        # Only a crawl with --every keeps budgets among its options, so they are put on the waiting run.
        budgets = budgets_in(submission.options)
        is_changed = is_changed or budgets != run.budgets
        if is_changed:
            state = RunState.SCHEDULED.value
            run = runs.change(db, run.id, **asdict(budgets), state=state, note=None, is_local=is_local)
    elif is_changed:
        run = update_run(db, change, run)

    if not change.last_run:
        return Declared("new", crawl, run)
    return Declared("changed" if is_changed else "same", crawl, run)


def _update_seeds(db: Session, crawl: Crawl, submission: Submission) -> SeedCounts:
    def in_this_transaction(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        return work(db, *arguments, **keywords)

    return update_seeds(in_this_transaction, crawl.id, submission)


def _as_declared(change: Reconfiguration, now: float, *, has_new_seeds: bool) -> Crawl:
    crawl = replace(change.crawl, next_at=_next_run(change, now))
    if has_new_seeds and change.before.options.get("public"):  # It was published for other seeds.
        return replace(crawl, seeds_published=False)
    return crawl


def _has_begun(run: Run | None) -> bool:
    return run is not None and run.state != RunState.SCHEDULED


def _next_run(change: Reconfiguration, now: float) -> float | None:
    options = change.options
    last_run = change.last_run
    if not last_run or not _has_begun(last_run):
        return change.before.next_at or now
    if not change.changes_schedule:
        return change.before.next_at
    if not options.every:
        return None
    started_at = last_run.times.started_at
    return schedules.next_run(started_at, started_at, schedules.period_of(options), options.at)
