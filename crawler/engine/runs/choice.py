"""Choose the run that a start goes to: the crawl's latest, or a new one."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from crawler.core.notes import Cause, Note
from crawler.core.options import BUDGETS
from crawler.core.runs import Budgets, Run
from crawler.core.states import LIVE, RunState
from crawler.engine.runs.configuration import Reconfiguration, budgets_in
from crawler.engine.runs.submission import Submission
from crawler.models import batches, cookies, doubts, edits, endings, hosts, runs, scans, sites
from crawler.models.session import Session

How = Literal["began", "resumed", "joined"]


class RunChoice(NamedTuple):
    """The run that a start goes to, and the limits that it is to have."""

    run: Run  # As it is before the start sets it running.
    how: How
    is_single: bool  # It is to fetch only the URLs that it is given.
    budgets: Budgets
    inherited_budgets: dict[str, float]  # Those of `budgets` that the run had already.

    @property
    def is_new(self) -> bool:
        return self.how == "began"


def choose_run(db: Session, change: Reconfiguration, *, reopen: bool, unattended: bool) -> RunChoice:
    """Begin a new run, or make the latest ready to go on. The flags are those of `start`."""
    submission = change.submission
    last_run = change.last_run
    budgets = budgets_in(change.crawl.options | submission.options)
    if last_run and submission.keeps_budgets:
        budgets = kept_budgets(change, last_run)

    if last_run and last_run.state == RunState.SCHEDULED:  # It was declared, and has not begun yet.
        return _existing_run(last_run, "began", submission, budgets, reopen=reopen)
    if last_run and (reopen or should_continue(db, last_run, submission, budgets)):
        how = _continue_run(db, change, last_run, reopen=reopen, unattended=unattended)
        return _existing_run(last_run, how, submission, budgets, reopen=reopen)

    number = last_run.number + 1 if last_run else 1
    run = begin_run(db, change.crawl.id, last_run, number)
    return RunChoice(run, "began", is_single=submission.single, budgets=budgets, inherited_budgets={})


def kept_budgets(change: Reconfiguration, run: Run) -> Budgets:
    """The run's budgets, but for those that the submission sets or resets."""
    submission = change.submission
    kept = {name: value for name, value in run.budgets.as_options().items() if not submission.overrides(name)}
    return budgets_in(change.crawl.options | kept | submission.options)


def begin_run(db: Session, crawl_id: int, last_run: Run | None, number: int) -> Run:
    """Create a run, after clearing away what the last one left. If that is still live, it is cancelled."""
    if last_run:
        scans.skip_unfinished(db, last_run)
        retired = runs.get(db, last_run.id)
        if retired and retired.state in LIVE and not retired.is_rebuilding:
            endings.end(db, retired, RunState.CANCELLED, Note(Cause.REPLACED))
        batches.drop(db, last_run.id)
        sites.reset(db, crawl_id)
        doubts.clear(db, crawl_id)
        cookies.clear(db, crawl_id, signed=False)
    run = runs.create(db, crawl_id, number)
    if last_run and edits.exist(db, crawl_id):  # They came as it was being stopped.
        return runs.change(db, run.id, announce_at=db.now)
    return run


def should_continue(db: Session, run: Run, submission: Submission, budgets: Budgets) -> bool:
    """Whether the start goes on with this run, rather than beginning a new one."""
    if submission.is_standing:
        return True
    if run.state in LIVE:
        return submission.single or not submission.force
    if submission.force or submission.single or submission.scheduled:
        return False
    if run.state == RunState.LIMITED:
        return not replace(run, budgets=budgets).spent_budget
    if run.state == RunState.BLOCKED and run.counts.queued and not run.plan.single:
        # Resuming would pass over any site that was not given up.
        seed_sites = sites.of_seeds(db, run.crawl_id)
        return seed_sites.given_up > 0 and seed_sites.given_up == seed_sites.total
    return False


def _continue_run(db: Session, change: Reconfiguration, run: Run, *, reopen: bool, unattended: bool) -> How:
    """Give another chance to whatever the run had set aside or given up."""
    has_lost_runner = run.is_local and unattended
    is_running = run.state == RunState.RUNNING and not has_lost_runner

    batches.bring_back(db, run.id)
    sites.unblock(db, run.crawl_id)
    if reopen or not is_running:
        hosts.end_cooldowns(db, run.crawl_id)
    if not change.options.robots:
        sites.stop_awaiting_robots(db, run.crawl_id)
    return "joined" if is_running else "resumed"


def _existing_run(run: Run, how: How, submission: Submission, budgets: Budgets, *, reopen: bool) -> RunChoice:
    """The choice of a run that has limits already. `budgets` are those that a new run would get."""
    if how == "began" or submission.is_standing:
        is_single = submission.single
    else:  # A whole start widens a single run, but a single start never narrows a whole one.
        is_single = run.plan.single and (submission.single or reopen)

    # A run keeps its own budgets, unless they are what ended it.
    inherited = {}
    if submission.keeps_budgets or not _was_ended_by_budget(run):
        kept = {name: getattr(run.budgets, name) for name in BUDGETS if not submission.overrides(name)}
        budgets = replace(budgets, **kept)
        inherited = {name: value for name, value in kept.items() if value}
    elif reopen:
        budgets = Budgets()
    return RunChoice(run, how, is_single=is_single, budgets=budgets, inherited_budgets=inherited)


def _was_ended_by_budget(run: Run) -> bool:
    """A budget that has been raised since then is one that the run is to keep."""
    return run.state in (RunState.LIMITED, RunState.FAILED) and bool(run.spent_budget)
