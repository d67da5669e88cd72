"""Start a crawl: join its live run, resume an unfinished one, or begin a new one.

A start fetches nothing. It stores the seeds, and then sets the run going in one transaction, which also queues the
job that will put the seeds in the frontier.
"""

import logging
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from crawler.core import logs
from crawler.core.chunks import chunks
from crawler.core.credentials import masked
from crawler.core.errors import UsageError
from crawler.core.options import Options, check_together
from crawler.core.results import Start
from crawler.core.runs import Run
from crawler.core.states import LIVE, Job, RunState
from crawler.engine.pages.announcer import announce_now
from crawler.engine.runs import deadlines
from crawler.engine.runs.choice import How, RunChoice, choose_run
from crawler.engine.runs.configuration import (
    Reconfiguration,
    check_can_start,
    configure,
    queue_option_jobs,
    queue_seed_job,
    run_settings,
    save_cookies,
    warn_of_dropped,
)
from crawler.engine.runs.deadlines import GivenUrl
from crawler.engine.runs.seed_updates import check_drops, update_seeds
from crawler.engine.runs.stand_ins import check_old_crawl_is_kept, check_stand_ins
from crawler.engine.runs.submission import Submission
from crawler.engine.runs.subscriptions import subscribe
from crawler.models import batches, consumers, cookies, crawls, runs, schedules, seed_changes
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.links import tests_links

_STARTS_PER_TICK = 50


class Started(NamedTuple):
    """What a start has done."""

    crawl: Crawl
    run: Run
    how: How
    inherited: dict[str, Any]  # The options that were kept from earlier starts, with secrets masked.
    result: Start  # Which URLs are due, for whoever asked.


class NotDueError(UsageError):
    """Another process has started the scheduled run."""


def start(
    database: Database,
    submission: Submission,
    *,
    is_local: bool,
    reopen: bool = False,
    unattended: bool = False,
    also: Callable[[Session, Started], None] = lambda *_: None,
) -> Started:
    """Set the submission's crawl running. The caller wakes the parse stage afterwards.

    With `reopen`, the latest run goes on whatever its state. `unattended` says that the crawl has no local runner.
    `also` is called in the start's transaction, and undoes the start if it raises.
    """
    crawl = database.read(crawls.named, submission.name)
    _check_combined_options(crawl, submission)
    database.read(check_stand_ins, submission.name, submission.options, submission.seeds)
    last_run = database.read(runs.latest, crawl.id) if crawl else None
    if crawl and last_run:
        check_can_start(crawl, last_run)
    database.read(check_drops, crawl.id if crawl else None, submission)
    crawl = crawl or _create_crawl(database, submission)
    if last_run and submission.force and not submission.single:  # It is about to be cancelled.
        announce_now(database, last_run)

    # A URL named with --single becomes a seed only of a crawl that has never run.
    as_singles = submission.single and last_run is not None
    seed_counts = update_seeds(database.write, crawl.id, submission, as_singles=as_singles)

    def transaction(db: Session, crawl_id: int) -> Started:
        started = _start_run(db, crawl_id, submission, is_local=is_local, reopen=reopen, unattended=unattended)
        also(db, started)
        return started

    started = database.write(transaction, crawl.id)
    started.result["seeds"] = seed_counts
    warn_of_dropped(crawl.name, started.result["dropped"])
    return started


def _check_combined_options(crawl: Crawl | None, submission: Submission) -> None:
    """The new options must fit those that the crawl keeps."""
    stored = crawl.options if crawl else {}
    kept = {name: value for name, value in stored.items() if name not in submission.reset}
    check_together(Options.model_validate(kept | submission.options))


def _create_crawl(database: Database, submission: Submission) -> Crawl:
    if not submission.seed_list.first and not submission.is_standing:
        raise UsageError(f"There is no crawl named {submission.name!r} yet, so give a URL to start it from.")
    return database.write(crawls.ensure, submission.name, is_standing=submission.is_standing)


def _start_run(
    db: Session, crawl_id: int, submission: Submission, *, is_local: bool, reopen: bool, unattended: bool
) -> Started:
    """The transaction of a start. Its first step locks the crawl, so that two starts take turns."""
    change = configure(db, crawl_id, submission)
    if submission.scheduled and not _is_still_due(change, db.now, reopen=reopen):
        raise NotDueError(f"The run of {submission.name!r} has been started already.")
    check_old_crawl_is_kept(db, change.crawl)

    choice = choose_run(db, change, reopen=reopen, unattended=unattended)
    crawl = _save_crawl(db, change, is_new_run=choice.is_new)

    # Workers start afresh with a new epoch, which would be a waste if only seeds have been added to a live run.
    only_adds_seeds = _only_adds_seeds(change, choice) and not seed_changes.any_pending(db, crawl_id)
    keeps_epoch = only_adds_seeds and choice.run.is_local == is_local and not reopen
    run = _set_running(db, change, choice, next_at=crawl.next_at, is_local=is_local, keeps_epoch=keeps_epoch)

    urls = deadlines.look_up_urls(db, change, run)
    result = deadlines.start_result(db, change, run, urls, how=choice.how)
    run = _queue_jobs(db, change, choice, run, urls)

    if only_adds_seeds:
        consumers.try_again(db, crawl_id)
    elif change.last_run:
        subscribe(db, run, change.options, change.changed_options)
    else:
        subscribe(db, run, change.options)

    inherited = masked(change.inherited | choice.inherited_budgets)
    return Started(crawl=crawl, run=run, how=choice.how, inherited=inherited, result=result)


def _is_still_due(change: Reconfiguration, now: float, *, reopen: bool) -> bool:
    """Whether what a scheduler saw still holds: a run that has lost its runner, or a time that has come."""
    state = change.last_run.state if change.last_run else None
    if reopen:
        return state == RunState.RUNNING
    return state not in LIVE and change.is_due(now)


def _save_crawl(db: Session, change: Reconfiguration, *, is_new_run: bool) -> Crawl:
    """Store the crawl's options, the time of its next run, and its cookies."""
    next_at = deadlines.next_run(change, db.now, is_new_run=is_new_run)
    crawl = replace(change.crawl, next_at=next_at)
    crawls.save(db, crawl, started_at=db.now)
    schedules.note_fault(db, crawl.id, fault=None)

    if is_new_run and "cookies" not in crawl.options:
        cookies.clear(db, crawl.id, signed=True)
    save_cookies(db, change)
    return crawl


def _only_adds_seeds(change: Reconfiguration, choice: RunChoice) -> bool:
    return (
        choice.how == "joined"
        and change.submission.cookies is None
        and change.crawl == change.before
        and choice.is_single == choice.run.plan.single
    )


def _set_running(
    db: Session, change: Reconfiguration, choice: RunChoice, *, next_at: float | None, is_local: bool, keeps_epoch: bool
) -> Run:
    run = choice.run
    settings = run_settings(db, change, run)
    started_at = db.now if choice.is_new else run.times.started_at
    epoch = run.epoch if keeps_epoch else uuid.uuid4().hex
    return runs.change(
        db,
        run.id,
        **asdict(choice.budgets),
        **settings,
        state=RunState.RUNNING.value,
        note=None,
        started_at=started_at,
        ended_at=None,
        touched_at=db.now,
        epoch=epoch,
        is_local=is_local,
        single=choice.is_single,
        endless=change.submission.is_standing and not choice.is_single,
        horizon=deadlines.horizon(change, next_at, db.now, is_new_run=choice.is_new),
        swept=False,
        rechecked=False,
        owes_targets=tests_links(change.options),
    )


def _queue_jobs(db: Session, change: Reconfiguration, choice: RunChoice, run: Run, urls: list[GivenUrl]) -> Run:
    """Queue the jobs that bring URLs into the run. Returns the run as it then is."""
    transaction = RunTransaction(db, run)
    singles = _singles(change, urls)
    for chunk in chunks(singles):
        batches.add(transaction, Job.SINGLE, chunk)
    if not (singles and run.plan.single) or seed_changes.any_pending(db, run.crawl_id):
        queue_seed_job(transaction)

    if not choice.is_new:
        queue_option_jobs(transaction, change)
        becomes_whole = choice.run.plan.single and not choice.is_single
        if becomes_whole and not change.submission.is_standing:  # The links of its pages must now be followed.
            batches.add(transaction, Job.RESCOPE)
    return transaction.close()


def _singles(change: Reconfiguration, urls: list[GivenUrl]) -> list[tuple[str, bool]]:
    """The URLs to queue one by one, each with whether it is due. Those of a first start are loaded as seeds."""
    submission = change.submission
    if not submission.single or not change.last_run or submission.is_standing:
        return []
    return [(url, given.is_due) for url, given in zip(submission.seeds, urls, strict=True)]


def start_due(database: Database) -> None:
    """Start, on the cluster, the crawls whose scheduled time has come."""
    for crawl in database.read(crawls.due, limit=_STARTS_PER_TICK):
        try:
            start(database, Submission(crawl.name, scheduled=True), is_local=False)
        except NotDueError:
            continue
        except UsageError as error:
            _report_fault(database, crawl, str(error))


def _report_fault(database: Database, crawl: Crawl, fault: str) -> None:
    """A crawl that cannot start is tried at every tick, so each fault is logged only once."""
    if database.read(schedules.fault, crawl.id) != fault:
        logs.about(crawl.name, logging.WARNING, f"its schedule cannot start it: {fault}")
        database.write(schedules.note_fault, crawl.id, fault)
