"""What new options do to a crawl and its run, whether they come with a start or are only declared."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from crawler.core.credentials import signed_in
from crawler.core.errors import UsageError
from crawler.core.options import BUDGETS, EMBEDDING, EXTRACTING, Options
from crawler.core.runs import Run
from crawler.core.states import Job
from crawler.engine.runs import visibility
from crawler.engine.runs.submission import Submission
from crawler.models import batches, cookies, crawls, events, runs
from crawler.models.crawls import Crawl
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules import jars

_WIDENING = {"scope", "robots", "check_external"}  # These can bring in links that were never offered.
_JUDGING = {"include", "exclude", "max_depth", "max_host_pages", "traps", "allow_trap", "allow_private"}
_JUDGING |= {"header", "auth", "cookies", "pdf", "private_seeds", "url_hook", "page_hook", "login_hook"}


class Reconfiguration(NamedTuple):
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

    def is_due(self, now: float) -> bool:
        return self.before.next_at is not None and self.before.next_at <= now


def configure(db: Session, crawl_id: int, submission: Submission, *, is_declared: bool = False) -> Reconfiguration:
    if not (before := crawls.get(db, crawl_id, lock=True)):
        raise UsageError(f"The crawl {submission.name!r} was deleted while it was being started.")
    given, last = submission.options, runs.latest(db, crawl_id)
    if last and (last.is_rebuilding or not last.latest):
        cause = last.note if last.latest else "It was half deleted. Run `crawler delete` again."
        raise UsageError(f"{before.name!r} cannot be started. {cause}")
    inherited = {name: value for name, value in before.options.items() if name not in (*submission.reset, *given)}
    stored = inherited | given
    if "hook_path" in given.keys() & before.options.keys() and "hook_path" not in submission.reset:  # Other hooks' too.
        stored["hook_path"] = list(dict.fromkeys([*given["hook_path"], *before.options["hook_path"]]))
    if "every" not in stored:
        inherited, stored = _without_budgets(inherited), _without_budgets(stored)
    options = Options.model_validate(stored)
    ca_pem = (submission.ca_pem or before.ca_pem) if "ca_file" in stored else None
    crawl = replace(before, options=stored, ca_pem=ca_pem, signed_in=before.signed_in or signed_in(options))
    crawl = visibility.configured(before, crawl, submission, last, is_declared=is_declared)
    inherited.pop("public", None)
    if "public" in crawl.options and "public" not in given:
        inherited["public"] = crawl.options["public"]
    options = options.model_copy(update={"public": crawl.options.get("public")})
    return Reconfiguration(before, crawl, options, last, inherited)


def save_cookies(db: Session, change: Reconfiguration, submission: Submission) -> None:
    if submission.cookies is not None or "cookies" in submission.reset:
        cookies.clear(db, change.crawl.id, signed=True)
    given = {(jars.signed_jar_of(line), jars.identity(line)): line for line in submission.cookies or ()}
    cookies.save(db, change.crawl.id, given)


def run_settings(db: Session, change: Reconfiguration, run: Run) -> dict[str, Any]:
    """The run's columns that follow from the options."""
    options, locked = change.options, runs.lock(db, run.id) or run
    webhook_cursor = events.last(db, run.crawl_id) if locked.webhook_cursor is None else locked.webhook_cursor
    return {
        "global_rate": options.global_rate,
        "global_burst": options.global_burst,
        "has_cookies": run.has_cookies or bool(options.cookies or options.login_hook),
        "refresh_at": options.refresh and min(run.plan.refresh_at or float("inf"), db.now + options.refresh),
        "webhook_cursor": webhook_cursor if options.webhook else None,
    }


def queue_seeds(transaction: RunTransaction) -> None:
    if not batches.is_waiting(transaction.db, transaction.run.id, Job.SEED):
        batches.add(transaction, Job.SEED)


def queue_judging(transaction: RunTransaction, change: Reconfiguration) -> None:
    """For a run that has judged URLs by the old options."""
    if change.names & (_WIDENING | _JUDGING):
        batches.add(transaction, Job.RESCOPE if change.names & _WIDENING else Job.REJUDGE)
    if not change.names.isdisjoint((*EXTRACTING, *EMBEDDING)):
        batches.add(transaction, Job.REREAD)


def _without_budgets(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in BUDGETS}
