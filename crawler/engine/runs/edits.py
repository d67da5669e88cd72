"""Change a crawl's options and seeds, and start nothing."""

import uuid

from msgspec.structs import asdict, replace

from crawler.core.notes import Cause, Note
from crawler.core.options import check_together
from crawler.core.runs import Run
from crawler.core.states import LIVE, RunState
from crawler.engine.runs import deadlines
from crawler.engine.runs.choice import kept_budgets
from crawler.engine.runs.configuration import (
    Reconfiguration,
    configure,
    queue_option_jobs,
    queue_seed_job,
    run_settings,
    save_cookies,
    without_run_budgets,
)
from crawler.engine.runs.seed_updates import check_drops, update_seeds
from crawler.engine.runs.stand_ins import check_stand_ins
from crawler.engine.runs.submission import Submission
from crawler.engine.runs.subscriptions import subscribe
from crawler.models import crawls, runs
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction


def edit(database: Database, crawl_id: int, submission: Submission) -> tuple[Crawl, Run]:
    """Give a crawl the submission's options and seeds, and its latest run the budgets among them."""
    database.read(check_stand_ins, submission.name, submission.options, submission.seeds)
    database.read(check_drops, crawl_id, submission)
    update_seeds(database.write, crawl_id, submission)
    return database.write(_edit, crawl_id, submission)


def _edit(db: Session, crawl_id: int, submission: Submission) -> tuple[Crawl, Run]:
    change = configure(db, crawl_id, submission)
    check_together(change.options)
    assert change.last_run
    budgets = kept_budgets(change, change.last_run)

    options = without_run_budgets(change.crawl.options | budgets.as_options())  # A new schedule takes them over.
    next_at = deadlines.next_run(change, db.now, is_new_run=False)
    crawl = replace(change.crawl, options=options, next_at=next_at)
    crawls.save(db, crawl, started_at=None)
    save_cookies(db, change)

    run = runs.change(db, change.last_run.id, **asdict(budgets))
    if run.state == RunState.SCHEDULED:  # It has not begun, so it has nothing to take up.
        return crawl, runs.change(db, run.id, note=None if next_at else Note(Cause.UNSCHEDULED))
    return crawl, update_run(db, change, run)


def update_run(db: Session, change: Reconfiguration, run: Run) -> Run:
    """Have a run take up new options and seeds, if it may go on. The crawl's consumers do so even if it has ended."""
    locked = runs.lock(db, run.id) or run
    if locked.may_go_on:  # A later start sees no change in the options, so it would not queue their jobs.
        settings = run_settings(db, change, run)
        run = runs.change(db, run.id, **settings, epoch=uuid.uuid4().hex)
        transaction = RunTransaction(db, run)
        if locked.state in LIVE:
            queue_seed_job(transaction)
        queue_option_jobs(transaction, change)
        run = transaction.close()
    subscribe(db, run, change.options, change.changed_options)
    return run
