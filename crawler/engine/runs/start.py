"""Start a crawl: join its live run, resume an unfinished one, or begin a new one."""

import logging
import uuid
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.chunks import chunks
from crawler.core.credentials import masked, without_secrets
from crawler.core.errors import UsageError
from crawler.core.notes import Cause, Note
from crawler.core.options import BUDGETS, Options, check_together
from crawler.core.results import Start
from crawler.core.runs import Budgets, Run
from crawler.core.states import LIVE, Job, RunState
from crawler.engine.runs import deadlines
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
from crawler.models import (
    batches,
    consumers,
    cookies,
    crawls,
    doubts,
    endings,
    hosts,
    runs,
    scans,
    schedules,
    sites,
)
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.store import manifests
from crawler.store.base import Store

How = Literal["began", "resumed", "joined"]
_AT_ONCE = 50  # Scheduled runs to start at one tick.


class Started(NamedTuple):
    crawl: Crawl
    run: Run
    how: How
    inherited: dict[str, Any]  # Secrets are masked.
    answer: Start


class NotDueError(UsageError):
    """Another process has started the scheduled run."""


def start(
    database: Database, submission: Submission, *, is_local: bool, reopen: bool = False, unattended: bool = False
) -> Started:
    """The caller wakes the parse stage afterwards.

    With `reopen`, the latest run goes on whatever its state. `unattended` says that the crawl has no local runner.
    """
    return database.write(_start, _seeded(database, submission).id, submission, is_local, reopen, unattended)


def start_due(database: Database) -> None:
    """On the cluster."""
    for crawl in database.read(crawls.due, _AT_ONCE):
        try:
            start(database, Submission(crawl.name, scheduled=True), is_local=False)
        except NotDueError:
            continue
        except UsageError as error:
            if database.read(schedules.fault, crawl.id) != str(error):
                logs.about(crawl.name, logging.WARNING, f"its schedule cannot start it: {error}")
                database.write(schedules.note_fault, crawl.id, str(error))


def begin(db: Session, crawl_id: int, last: Run | None, number: int) -> Run:
    if last:
        scans.retire(db, last)
        if (now := runs.get(db, last.id)) and now.state in LIVE and not now.is_rebuilding:
            endings.end(db, now, RunState.CANCELLED, Note(Cause.REPLACED))
        batches.drop(db, last.id)
        sites.reset(db, crawl_id)
        doubts.clear(db, crawl_id)
        cookies.clear(db, crawl_id, signed=False)
    return runs.create(db, crawl_id, number)


def record_start(store: Store, crawl: Crawl, run: Run, now: float) -> None:
    """Tell the store what a rebuild must know of the run."""
    manifest = manifests.Manifest(
        format=manifests.FORMAT,
        name=crawl.name,
        run=run.number,
        started_at=run.times.started_at,
        options=without_secrets(crawl.options) | run.budgets.as_options(),
        ca_pem=crawl.ca_pem,
        signed_in=crawl.signed_in,
        horizon=run.plan.horizon,
        single=bool(run.plan.single),
        internal=crawl.internal,
        seeds_published=crawl.seeds_published,
        declared_public=crawl.declared_public,
        closings=crawl.closings,
    )
    manifests.put_manifest(store, crawl.uid, manifest, now)


def _seeded(database: Database, submission: Submission) -> Crawl:
    """A URL named with --single becomes a seed only of a crawl that has none."""
    crawl = database.read(crawls.named, submission.name)
    kept = {name: value for name, value in (crawl.options if crawl else {}).items() if name not in submission.reset}
    check_together(Options.model_validate(kept | submission.options))
    if crawl and submission.single and database.read(runs.latest, crawl.id):
        return crawl
    for urls in chunks(submission.seeds, 10_000):
        crawl = crawl or database.write(crawls.ensure, submission.name)
        database.write(crawls.add_seeds, crawl.id, urls)
    if not crawl and not submission.is_standing:
        raise UsageError(f"There is no crawl named {submission.name!r} yet, so give a URL to start it from.")
    return crawl or database.write(crawls.ensure, submission.name, is_standing=True)


def _start(
    db: Session, crawl_id: int, submission: Submission, is_local: bool, reopen: bool, unattended: bool
) -> Started:
    change = configure(db, crawl_id, submission)
    if submission.scheduled and not _is_due(change, db.now, reopen):
        raise NotDueError(f"The run of {submission.name!r} has been started already.")
    old, how = _choose_run(db, change, submission, reopen, unattended)
    budgets, kept = _budgets(change, submission, old, reopen)
    is_new, is_standing = how == "began", submission.is_standing

    crawl = replace(change.crawl, next_at=deadlines.next_run(change, submission, db.now, is_new=is_new))
    crawls.save(db, crawl, db.now)
    schedules.note_fault(db, crawl_id, None)
    if is_new and "cookies" not in crawl.options:
        cookies.clear(db, crawl_id, signed=True)
    save_cookies(db, change, submission)

    single = submission.single if is_new or is_standing else old.plan.single and (submission.single or reopen)
    # Workers start afresh with a new epoch, which would be a waste if only seeds have been added to a live run.
    is_same = (
        how == "joined" and submission.cookies is None and change.crawl == change.before and single == old.plan.single
    )
    run = runs.change(
        db,
        old.id,
        **budgets,
        **run_settings(db, change, old),
        state=RunState.RUNNING.value,
        note=None,
        started_at=db.now if is_new else old.times.started_at,
        ended_at=None,
        touched_at=db.now,
        epoch=old.epoch if is_same and old.is_local == is_local and not reopen else uuid.uuid4().hex,
        is_local=is_local,
        single=single,
        endless=is_standing and not single,
        horizon=deadlines.horizon(change, submission, crawl.next_at, db.now, is_new=is_new),
        swept=False,
        rechecked=False,
    )
    answer, singles = deadlines.answer(db, change.options, submission, run, how)
    transaction = RunTransaction(db, run)
    # The URLs of a first start are its crawl's seeds, and are loaded as such.
    _queue_urls(transaction, singles if change.last and not is_standing else [])
    if not is_new:
        queue_judging(transaction, change)
    if (
        not is_new and old.plan.single and not single and not is_standing
    ):  # The pages that it has had must now be followed.
        batches.add(transaction, Job.RESCOPE)
    run = transaction.close()
    if is_same:
        consumers.try_again(db, crawl_id)
    else:
        subscribe(db, run, change.options, change.names if change.last else ())
    return Started(crawl, run, how, masked(change.inherited | kept), answer)


def _is_due(change: Reconfiguration, now: float, reopen: bool) -> bool:
    """Whether what a scheduler saw still holds: a run that has lost its runner, or a time that has come."""
    state = change.last and change.last.state
    if reopen:
        return state == RunState.RUNNING
    return state not in LIVE and change.is_due(now)


def _choose_run(
    db: Session, change: Reconfiguration, submission: Submission, reopen: bool, unattended: bool
) -> tuple[Run, How]:
    last, crawl_id = change.last, change.crawl.id
    if last and last.state == RunState.SCHEDULED:
        return last, "began"
    if not last or not _continues(db, last, submission, _given_budgets(change, submission), reopen):
        return begin(db, crawl_id, last, last.number + 1 if last else 1), "began"
    is_live = last.state == RunState.RUNNING and not (last.is_local and unattended)
    batches.bring_back(db, last.id)
    sites.unblock(db, crawl_id)
    if reopen or not is_live:
        hosts.end_cooldowns(db, crawl_id)
    if not change.options.robots:
        sites.stop_awaiting_robots(db, crawl_id)
    return last, "joined" if is_live else "resumed"


def _given_budgets(change: Reconfiguration, submission: Submission) -> dict[str, Any]:
    return {name: (change.crawl.options | submission.options).get(name) for name in BUDGETS}


def _budgets(
    change: Reconfiguration, submission: Submission, run: Run, reopen: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """All of them, and those that the run has kept. It keeps its own, unless they are what ended it."""
    given = _given_budgets(change, submission)
    if not change.last or run.id != change.last.id:
        return given, {}
    if run.state == RunState.LIMITED or (run.state == RunState.FAILED and run.spent_budget):
        return dict.fromkeys(BUDGETS) if reopen else given, {}
    kept = {
        name: getattr(run.budgets, name) for name in BUDGETS if name not in (*submission.reset, *submission.options)
    }
    return given | kept, {name: value for name, value in kept.items() if value}


def _queue_urls(transaction: RunTransaction, singles: list[tuple[str, bool]]) -> None:
    for chunk in chunks(singles):
        batches.add(transaction, Job.SINGLE, chunk)
    if not (singles and transaction.run.plan.single):
        queue_seeds(transaction)


def _continues(db: Session, last: Run, submission: Submission, budgets: dict[str, Any], reopen: bool) -> bool:
    if reopen or submission.is_standing:
        return True
    if last.state in LIVE:
        return submission.single or not submission.force
    if submission.force or submission.single or submission.scheduled:
        return False
    if last.state == RunState.LIMITED:
        return not replace(last, budgets=Budgets(**budgets)).spent_budget
    if last.state != RunState.BLOCKED or last.plan.single or not last.counts.queued:
        return False
    seed_sites = sites.of_seeds(db, last.crawl_id)  # To resume would pass over any that is not given up.
    return 0 < seed_sites.given_up == seed_sites.total
