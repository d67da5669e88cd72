"""Give crawls exactly the options of a file, and leave the starting to their schedules."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace as replace_fields
from typing import Literal, NamedTuple

from msgspec.structs import replace

from crawler.core.chunks import chunks
from crawler.core.options import BUDGETS, Options
from crawler.core.runs import Budgets, Run
from crawler.core.states import LIVE, RunState
from crawler.engine.runs.configuration import (
    Reconfiguration,
    configure,
    queue_judging,
    queue_seeds,
    run_settings,
    save_cookies,
)
from crawler.engine.runs.submission import Submission
from crawler.engine.runs.subscriptions import subscribe
from crawler.models import crawls, runs
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules import schedules


class Declared(NamedTuple):
    outcome: Literal["new", "changed", "same"]
    crawl: Crawl
    run: Run


def declare(database: Database, submissions: Iterable[Submission], *, is_local: bool) -> Iterator[Declared]:
    """A new crawl is due at once."""
    for submission in submissions:
        yield database.write(_declare, replace_fields(submission, reset=list(Options.model_fields)), is_local)


def _declare(db: Session, submission: Submission, is_local: bool) -> Declared:
    crawl = crawls.named(db, submission.name) or crawls.ensure(db, submission.name)
    change = configure(db, crawl.id, submission, is_declared=True)
    new_seeds = sum(crawls.add_seeds(db, crawl.id, urls) for urls in chunks(submission.seeds, 10_000))
    crawl = replace(change.crawl, next_at=_next_run(change, db.now))
    if new_seeds and change.before.options.get("public"):  # It was published for other seeds.
        crawl = replace(crawl, seeds_published=False)
    is_changed = bool(new_seeds) or crawl != change.before
    if is_changed:
        crawls.save(db, crawl, None)
    if "cookies" in change.before.options | crawl.options:
        save_cookies(db, change, submission)
    run = change.last or runs.create(db, crawl.id, 1)
    if not change.last or run.state == RunState.SCHEDULED:
        # The run holds the budgets meanwhile, because a crawl that is to run only once does not.
        budgets = {name: submission.options.get(name) for name in BUDGETS}
        if is_changed := is_changed or Budgets(**budgets) != run.budgets:
            run = runs.change(db, run.id, **budgets, state=RunState.SCHEDULED.value, note=None, is_local=is_local)
    elif is_changed:
        run = _update(db, change, run)
    return Declared("new" if not change.last else "changed" if is_changed else "same", crawl, run)


def _next_run(change: Reconfiguration, now: float) -> float | None:
    options, last = change.options, change.last
    if not last or last.state == RunState.SCHEDULED:
        return change.before.next_at or now
    if not change.names & {"every", "at"}:
        return change.before.next_at
    if not options.every:
        return None
    return schedules.next_run(last.times.started_at, last.times.started_at, schedules.period_of(options), options.at)


def _update(db: Session, change: Reconfiguration, run: Run) -> Run:
    if (runs.lock(db, run.id) or run).state in LIVE:
        run = runs.change(db, run.id, **run_settings(db, change, run), epoch=uuid.uuid4().hex)
        queue_seeds(transaction := RunTransaction(db, run))
        queue_judging(transaction, change)
        run = transaction.close()
    subscribe(db, run, change.options, change.names)
    return run
