"""Start a crawl: join its live run, resume an unfinished one, or begin a new one."""

import uuid
from contextlib import suppress
from dataclasses import replace as replace_options
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from crawler.core.credentials import masked, signed_in
from crawler.core.errors import UsageError
from crawler.core.options import BUDGETS, WATCHES, Options, check_together
from crawler.core.results import Start
from crawler.core.states import LIVE, RunState
from crawler.models import batches, cookies, crawls, endings, events, hosts, indexes, runs, scans, sites
from crawler.models.batches import Job
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.ledger import Ledger
from crawler.models.runs import REBUILDING, Run
from crawler.models.session import Session
from crawler.rules import jars, schedules
from crawler.rules.listing import SIFTING
from crawler.stages import deadlines
from crawler.stages.jobs import chunks
from crawler.stages.submission import Submission

How = Literal["began", "resumed", "joined"]
_WIDENING = {"scope", "robots"}  # These can bring in links that were never offered.
_JUDGING = {"include", "exclude", "max_depth", "max_host_pages", "traps", "allow_trap", "allow_private"}
_JUDGING |= {"header", "auth", "cookies", "pdf", "private_seeds"}
_AT_ONCE = 50  # Scheduled runs to start at one tick.


class Started(NamedTuple):
    crawl: Crawl
    run: Run
    how: How
    inherited: dict[str, Any]  # Secrets are masked.
    answer: Start


class NotDueError(UsageError):
    """Another process has started the scheduled run."""


class _Change(NamedTuple):
    """What a submission does to its crawl."""

    before: Crawl
    crawl: Crawl
    options: Options
    last: Run | None
    inherited: dict[str, Any]

    @property
    def names(self) -> set[str]:
        old, new = self.before.options, self.crawl.options
        return {name for name in (*old, *new) if old.get(name) != new.get(name)}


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
        with suppress(UsageError):
            start(database, Submission(crawl.name, scheduled=True), is_local=False)


def declare(database: Database, submission: Submission, *, is_local: bool) -> Literal["new", "changed", "same"]:
    """Give a crawl exactly these options, and start nothing. A new one is due at once."""

    def write(db: Session) -> Literal["new", "changed", "same"]:
        everything = replace_options(submission, reset=list(Options.model_fields))
        change = _configure(db, crawl.id, everything)
        options, run = change.options, change.last
        next_at = change.before.next_at if run else db.now
        if run and run.state != RunState.SCHEDULED and change.names & {"every", "at"}:
            at = run.started_at
            next_at = schedules.next_run(at, at, schedules.period_of(options), options.at) if options.every else None
        crawls.save(db, replace(change.crawl, next_at=next_at), None)
        _save_cookies(db, change, everything)
        if not run:
            runs.change(db, runs.create(db, crawl.id, 1).id, state=RunState.SCHEDULED.value, is_local=is_local)
            return "new"
        if run.state in LIVE:
            if change.names:
                run = runs.change(db, run.id, **_settings(db, change, run), epoch=uuid.uuid4().hex)
            _queue_jobs(db, change, run, is_continued=True)
        if change.names and run.state != RunState.SCHEDULED:
            indexes.request(db, run, wanted=options.index, afresh=bool(change.names & SIFTING))
        return "changed" if change.names else "same"

    crawl = _seeded(database, submission)
    return database.write(write)


def begin(db: Session, crawl_id: int, last: Run | None, number: int) -> Run:
    if last:
        scans.retire(db, last)
        if (now := runs.get(db, last.id)) and now.state in LIVE and now.note != REBUILDING:
            endings.end(db, now, RunState.CANCELLED, "A new run was forced.")
        batches.drop(db, last.id)
        sites.reset(db, crawl_id)
        cookies.clear(db, crawl_id, signed=False)
    return runs.create(db, crawl_id, number)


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
    if not crawl and submission.name != WATCHES:
        raise UsageError(f"There is no crawl named {submission.name!r} yet, so give a URL to start it from.")
    return crawl or database.write(crawls.ensure, WATCHES)


def _start(
    db: Session, crawl_id: int, submission: Submission, is_local: bool, reopen: bool, unattended: bool
) -> Started:
    change = _configure(db, crawl_id, submission)
    last, options, inherited = change.last, change.options, change.inherited
    is_due = change.before.next_at is not None and change.before.next_at <= db.now
    if submission.scheduled and (not is_due or (last and last.state in LIVE)):
        raise NotDueError(f"The run of {submission.name!r} has been started already.")
    budgets = {name: (change.crawl.options | submission.options).get(name) for name in BUDGETS}
    how: How = "began"
    if last and last.state == RunState.SCHEDULED:
        run = runs.change(db, last.id, started_at=db.now)
    elif last and _continues(last, submission, budgets, reopen):
        is_live = last.state == RunState.RUNNING and not (last.is_local and unattended)
        run, how = last, "joined" if is_live else "resumed"
        if last.state != RunState.LIMITED:  # A run keeps its budgets, unless they are what ended it.
            kept = {
                name: getattr(last, name) for name in BUDGETS if name not in (*submission.reset, *submission.options)
            }
            budgets, inherited = budgets | kept, inherited | {name: value for name, value in kept.items() if value}
        elif reopen:
            budgets = dict.fromkeys(BUDGETS)
        sites.unblock(db, crawl_id)
        if reopen or not is_live:
            hosts.end_cooldowns(db, crawl_id)
        if not options.robots:
            sites.stop_awaiting_robots(db, crawl_id)
    else:
        run = begin(db, crawl_id, last, last.number + 1 if last else 1)

    next_at, horizon = deadlines.plan(change.before, options, submission, run, how == "began", change.names, db.now)
    crawls.save(db, crawl := replace(change.crawl, next_at=next_at), db.now)
    if how == "began" and "cookies" not in crawl.options:
        cookies.clear(db, crawl_id, signed=True)
    _save_cookies(db, change, submission)
    is_watching = crawl.name == WATCHES
    single = submission.single if how == "began" or is_watching else run.single and (submission.single or reopen)
    # Workers start afresh with a new epoch, which would be a waste if only seeds have been added to a live run.
    is_same = how == "joined" and submission.cookies is None and change.crawl == change.before and single == run.single
    was_single = how != "began" and run.single
    run = runs.change(
        db,
        run.id,
        **budgets,
        **_settings(db, change, run),
        state=RunState.RUNNING.value,
        note=None,
        ended_at=None,
        touched_at=db.now,
        epoch=run.epoch if is_same and run.is_local == is_local and not reopen else uuid.uuid4().hex,
        is_local=is_local,
        single=single,
        endless=is_watching and not single,
        horizon=horizon,
        swept=False,
    )
    answer, singles = deadlines.answer(db, options, submission, run, how)
    ledger = Ledger(db, run)
    for chunk in chunks(singles if last and not is_watching else ()):
        batches.add(ledger, Job.SINGLE, chunk)
    if was_single and not single and not is_watching:  # The pages that it has had must now be followed.
        batches.add(ledger, Job.RESCOPE)
    run = _queue_jobs(db, change, run, is_continued=how != "began", ledger=ledger)
    if not is_same:
        indexes.request(db, run, wanted=options.index, afresh=bool(last and change.names & SIFTING))
    return Started(crawl, run, how, masked(inherited), answer)


def _configure(db: Session, crawl_id: int, submission: Submission) -> _Change:
    if not (before := crawls.get(db, crawl_id, lock=True)):
        raise UsageError(f"The crawl {submission.name!r} was deleted while it was being started.")
    given, last = submission.options, runs.latest(db, crawl_id)
    if last and (last.note == REBUILDING or not last.latest):
        cause = REBUILDING if last.latest else "It was half deleted. Run `crawler delete` again."
        raise UsageError(f"{before.name!r} cannot be started. {cause}")
    inherited = {name: value for name, value in before.options.items() if name not in (*submission.reset, *given)}
    if "every" not in inherited | given:
        inherited = {name: value for name, value in inherited.items() if name not in BUDGETS}
    stored = inherited | {
        name: value for name, value in given.items() if name not in BUDGETS or "every" in inherited | given
    }
    options = Options.model_validate(stored)
    ca_pem = (submission.ca_pem or before.ca_pem) if "ca_file" in stored else None
    crawl = replace(before, options=stored, ca_pem=ca_pem, signed_in=before.signed_in or signed_in(options))
    return _Change(before, crawl, options, last, inherited)


def _save_cookies(db: Session, change: _Change, submission: Submission) -> None:
    if submission.cookies is not None or "cookies" in submission.reset:
        cookies.clear(db, change.crawl.id, signed=True)
    given = {(jars.signed_jar_of(line), jars.identity(line)): line for line in submission.cookies or ()}
    cookies.save(db, change.crawl.id, given)


def _settings(db: Session, change: _Change, run: Run) -> dict[str, Any]:
    """The run's columns that follow from the options."""
    options, locked = change.options, runs.count(db, run.id, {}, {}) or run
    told = events.last(db, run.crawl_id) if locked.told is None else locked.told
    return {
        "global_rate": options.global_rate,
        "global_burst": options.global_burst,
        "has_cookies": run.has_cookies or "cookies" in change.crawl.options,
        "refresh_at": options.refresh and min(run.refresh_at or float("inf"), db.now + options.refresh),
        "told": told if options.webhook else None,
    }


def _queue_jobs(db: Session, change: _Change, run: Run, *, is_continued: bool, ledger: Ledger | None = None) -> Run:
    ledger = ledger or Ledger(db, run)
    if not batches.is_waiting(db, run.id, Job.SEED):
        batches.add(ledger, Job.SEED)
    if is_continued and change.names & (_WIDENING | _JUDGING):
        batches.add(ledger, Job.RESCOPE if change.names & _WIDENING else Job.REJUDGE)
    return ledger.close()


def _continues(last: Run, submission: Submission, budgets: dict[str, Any], reopen: bool) -> bool:
    if reopen or submission.name == WATCHES:
        return True
    if last.state in LIVE:
        return submission.single or not submission.force
    if submission.force or submission.single or submission.scheduled:
        return False
    if last.state == RunState.LIMITED:
        return not replace(last, **budgets).spent_budget
    # A run whose seeds were all refused has nothing left to resume.
    return last.state == RunState.BLOCKED and last.note != runs.NO_GOOD_SEED and not last.single
