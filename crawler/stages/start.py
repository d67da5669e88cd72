"""Start a crawl: join its live run, resume an unfinished one, or begin a new one."""

import uuid
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from crawler.core.credentials import masked, signed_in
from crawler.core.errors import UsageError
from crawler.core.options import BUDGETS, Options
from crawler.core.states import LIVE, RunState
from crawler.models import batches, cookies, crawls, hosts, indexes, runs, scans, sites
from crawler.models.batches import Job
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.ledger import Ledger
from crawler.models.runs import REBUILDING, Run
from crawler.models.session import Session
from crawler.rules import jars
from crawler.rules.listing import SIFTING
from crawler.stages.jobs import chunks
from crawler.stages.submission import Submission

_WIDENING = {"scope", "robots"}  # These can bring in links that were never offered.
_JUDGING = {"include", "exclude", "max_depth", "max_host_pages", "traps", "allow_trap", "allow_private"}
_JUDGING |= {"header", "auth", "cookies", "pdf", "private_seeds"}


class Started(NamedTuple):
    crawl: Crawl
    run: Run
    how: Literal["began", "resumed", "joined"]
    inherited: dict[str, Any]  # Secrets are masked.


def start(
    database: Database, submission: Submission, *, is_local: bool, reopen: bool = False, unattended: bool = False
) -> Started:
    """The caller wakes the parse stage afterwards.

    With `reopen`, the latest run goes on whatever its state. `unattended` says that the crawl has no local runner.
    """
    crawl = database.read(crawls.named, submission.name)
    for urls in chunks(submission.seeds, 10_000):
        crawl = crawl or database.write(crawls.ensure, submission.name)
        database.write(crawls.add_seeds, crawl.id, urls)
    if not crawl:
        raise UsageError(f"There is no crawl named {submission.name!r} yet, so give a URL to start it from.")
    return database.write(_start, crawl.id, submission, is_local, reopen, unattended)


def _start(
    db: Session, crawl_id: int, submission: Submission, is_local: bool, reopen: bool, unattended: bool
) -> Started:
    if not (before := crawls.get(db, crawl_id, lock=True)):
        raise UsageError(f"The crawl {submission.name!r} was deleted while it was being started.")
    given, last = submission.options, runs.latest(db, crawl_id)
    if last and (last.note == REBUILDING or not last.latest):
        cause = REBUILDING if last.latest else "It was half deleted. Run `crawler delete` again."
        raise UsageError(f"{before.name!r} cannot be started. {cause}")
    inherited = {name: value for name, value in before.options.items() if name not in (*submission.reset, *given)}
    stored = inherited | {name: value for name, value in given.items() if name not in BUDGETS}
    options = Options.model_validate(stored)
    ca_pem = (submission.ca_pem or before.ca_pem) if "ca_file" in stored else None
    crawl = replace(before, options=stored, ca_pem=ca_pem, signed_in=before.signed_in or signed_in(options))
    crawls.save(db, crawl)

    budgets = {name: given.get(name) for name in BUDGETS}
    if last and _continues(db, last, budgets, reopen):
        is_live = last.state == RunState.RUNNING and not (last.is_local and unattended)
        run, how = last, "joined" if is_live else "resumed"
        if last.state != RunState.LIMITED:  # A run keeps its budgets, unless they are what ended it.
            kept = {name: getattr(last, name) for name in BUDGETS if name not in (*submission.reset, *given)}
            budgets, inherited = budgets | kept, inherited | {name: value for name, value in kept.items() if value}
        sites.unblock(db, crawl_id)
        if reopen or not is_live:
            hosts.end_cooldowns(db, crawl_id)
        if not options.robots:
            sites.stop_awaiting_robots(db, crawl_id)
    else:
        run, how = begin(db, crawl_id, last, last.number + 1 if last else 1), "began"

    if submission.cookies is not None or "cookies" in submission.reset or (how == "began" and "cookies" not in stored):
        cookies.clear(db, crawl_id, signed=True)
    cookies.save(
        db, crawl_id, {(jars.signed_jar_of(line), jars.identity(line)): line for line in submission.cookies or ()}
    )
    changed = {name for name in (*stored, *before.options) if stored.get(name) != before.options.get(name)}
    # Workers start afresh with a new epoch, which would be a waste if only seeds have been added to a live run.
    is_same = how == "joined" and not changed and submission.cookies is None and crawl == before
    run = runs.change(
        db,
        run.id,
        **budgets,
        state=RunState.RUNNING.value,
        note=None,
        ended_at=None,
        touched_at=db.now,
        epoch=run.epoch if is_same and run.is_local == is_local and not reopen else uuid.uuid4().hex,
        is_local=is_local,
        global_rate=options.global_rate,
        global_burst=options.global_burst,
        has_cookies=run.has_cookies or "cookies" in stored,
    )
    ledger = Ledger(db, run)
    if not batches.is_waiting(db, run.id, Job.SEED):
        batches.add(ledger, Job.SEED)
    if how != "began" and changed & (_WIDENING | _JUDGING):
        batches.add(ledger, Job.RESCOPE if changed & _WIDENING else Job.REJUDGE)
    run = ledger.close()
    if not is_same:
        indexes.request(db, run, wanted=options.index, afresh=bool(last and changed & SIFTING))
    return Started(crawl, run, how, masked(inherited))  # type: ignore[arg-type]


def _continues(db: Session, last: Run, budgets: dict[str, Any], reopen: bool) -> bool:
    if reopen or last.state in LIVE:
        return True
    if last.state == RunState.LIMITED:
        return not replace(last, **budgets).spent_budget
    # A run whose seeds were all refused has nothing left to resume.
    return last.state == RunState.BLOCKED and last.note != runs.NO_GOOD_SEED


def begin(db: Session, crawl_id: int, last: Run | None, number: int) -> Run:
    if last:
        scans.retire(db, last)
        batches.drop(db, last.id)
        sites.reset(db, crawl_id)
        cookies.clear(db, crawl_id, signed=False)
    return runs.create(db, crawl_id, number)
