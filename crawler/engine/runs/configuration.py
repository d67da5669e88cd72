"""What new options do to a crawl and its run, whether they come with a start or are only declared."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypedDict

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.credentials import masked, signed_in
from crawler.core.errors import UsageError
from crawler.core.option_flags import as_flags
from crawler.core.options import BUDGETS, EMBEDDING, EXTRACTING, SPELLING, Options
from crawler.core.runs import Budgets, Run
from crawler.core.states import Job
from crawler.engine.runs import visibility
from crawler.engine.runs.submission import Submission
from crawler.models import batches, cookies, crawls, events, runs
from crawler.models.crawls import Crawl
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules import browser_steps, jars

# A change in one of these can bring in links that were never enqueued.
_WIDENING = frozenset({"scope", "follow", "robots", "check_external", "alias", "replaces"})
# A change in one of these can allow, refuse or reorder URLs that the run has already.
_JUDGING = frozenset(
    {
        "allow_action",
        "allow_private",
        "allow_trap",
        "auth",
        "cookies",
        "crawl_host",
        "exclude",
        "header",
        "ignore_param",
        "include",
        "login_hook",
        "max_depth",
        "max_host_pages",
        "page_hook",
        "pdf",
        "priority",
        "private_seeds",
        "traps",
        "url_hook",
    }
)


class Reconfiguration(NamedTuple):
    """What a submission does to its crawl. None of it is stored yet."""

    submission: Submission
    before: Crawl
    crawl: Crawl  # With its new options.
    options: Options  # The same options, with the defaults filled in.
    last_run: Run | None
    inherited: dict[str, Any]  # The options that the crawl keeps from before.

    @property
    def changed_options(self) -> set[str]:
        old = self.before.options
        new = self.crawl.options
        return {name for name in (*old, *new) if old.get(name) != new.get(name)}

    @property
    def dropped(self) -> dict[str, list[str]]:
        """The values that repeatable options lose by being given again, masked. A reset drops them on purpose."""
        dropped = {}
        for name, values in self.submission.options.items():
            if isinstance(values, list) and name not in self.submission.reset:
                lost = [value for value in self.before.options.get(name, ()) if value not in self.crawl.options[name]]
                if lost:
                    dropped[name] = lost
        return masked(dropped)

    @property
    def changes_schedule(self) -> bool:
        return not self.changed_options.isdisjoint(("every", "at"))

    def is_due(self, now: float) -> bool:
        """Whether the time of the crawl's next scheduled run has come."""
        return self.before.next_at is not None and self.before.next_at <= now


class RunSettings(TypedDict):
    """The columns of a run that follow from its crawl's options."""

    global_rate: float
    global_burst: int
    has_cookies: bool
    refresh_at: float | None
    webhook_cursor: int | None


def configure(db: Session, crawl_id: int, submission: Submission, *, is_declared: bool = False) -> Reconfiguration:
    """Lock a crawl, and work out what it becomes with the submission's options. The caller saves it."""
    before = crawls.get(db, crawl_id, lock=True)
    if not before:
        raise UsageError(f"The crawl {submission.name!r} was deleted while it was being started.")
    return reconfigured(before, runs.latest(db, crawl_id), submission, is_declared=is_declared)


def reconfigured(
    before: Crawl, last_run: Run | None, submission: Submission, *, is_declared: bool = False
) -> Reconfiguration:
    """What a crawl becomes with the submission's options."""
    if last_run:
        check_can_start(before, last_run)

    crawl_options = _merged_options(before, submission)
    options = Options.model_validate(crawl_options)
    ca_pem = None
    if "ca_file" in crawl_options:
        ca_pem = submission.ca_pem or before.ca_pem
    crawl = replace(before, options=crawl_options, ca_pem=ca_pem, signed_in=before.signed_in or signed_in(options))

    # The option `public` has rules of its own, which may drop it or pass over a new value.
    crawl = visibility.configured(before, crawl, submission, last_run, is_declared=is_declared)
    options = options.model_copy(update={"public": crawl.options.get("public")})

    return Reconfiguration(
        submission=submission,
        before=before,
        crawl=crawl,
        options=options,
        last_run=last_run,
        inherited={name: value for name, value in crawl.options.items() if name not in submission.options},
    )


def warn_of_dropped(name: str, dropped: Mapping[str, list[str]]) -> None:
    """Log what a crawl's repeatable options have lost, once that is committed."""
    if dropped:
        remedy = "An option that is given again replaces its whole list, so give all that you want."
        logs.about(name, logging.WARNING, f"dropped {as_flags(dropped)}. {remedy}")


def check_can_start(crawl: Crawl, last_run: Run) -> None:
    """Raise UsageError for a crawl that is half deleted or half rebuilt."""
    if not last_run.latest:
        raise UsageError(f"{crawl.name!r} cannot be started. It was half deleted. Run `crawler delete` again.")
    if last_run.is_rebuilding:
        raise UsageError(f"{crawl.name!r} cannot be started. {last_run.note}")


def _merged_options(before: Crawl, submission: Submission) -> dict[str, Any]:
    """The options that the crawl is to store: those that it keeps, and then the submission's."""
    kept = {name: value for name, value in before.options.items() if not submission.overrides(name)}
    merged = kept | submission.options

    # The hooks that it keeps must still be found, so new folders go before the old ones and do not replace them.
    if "hook_path" in submission.options and "hook_path" in before.options and "hook_path" not in submission.reset:
        folders = [*submission.options["hook_path"], *before.options["hook_path"]]
        merged["hook_path"] = list(dict.fromkeys(folders))
    return without_run_budgets(merged)


def without_run_budgets(options: Mapping[str, Any]) -> dict[str, Any]:
    """Budgets belong to a run. Only a crawl that has a schedule keeps them, for the runs to come."""
    if "every" in options:
        return dict(options)
    return {name: value for name, value in options.items() if name not in BUDGETS}


def budgets_in(options: Mapping[str, Any]) -> Budgets:
    return Budgets(**{name: options.get(name) for name in BUDGETS})


def save_cookies(db: Session, change: Reconfiguration) -> None:
    """Replace the crawl's sign-in cookies, if the submission brings some or resets them."""
    submission = change.submission
    if submission.cookies is not None or "cookies" in submission.reset:
        cookies.clear(db, change.crawl.id, signed=True)
    save_sign_in_cookies(db, change.crawl.id, submission.cookies or ())


def save_sign_in_cookies(db: Session, crawl_id: int, lines: Iterable[str]) -> None:
    """Put Netscape cookie lines in the jars that open only for the crawl's seeds."""
    cookies.save(db, crawl_id, {(jars.signed_jar_of(line), jars.identity(line)): line for line in lines})


def run_settings(db: Session, change: Reconfiguration, run: Run) -> RunSettings:
    """Lock a run, and give the columns that the new options mean for it."""
    options = change.options
    locked = runs.lock(db, run.id) or run

    webhook_cursor = locked.webhook_cursor
    if webhook_cursor is None:  # A new webhook hears only of what happens from now on.
        webhook_cursor = events.last(db, run.crawl_id)

    refresh_at = None
    if options.refresh:
        refresh_at = db.now + options.refresh
        if run.plan.refresh_at:
            refresh_at = min(refresh_at, run.plan.refresh_at)

    return RunSettings(
        global_rate=options.global_rate,
        global_burst=options.global_burst,
        has_cookies=run.has_cookies or bool(options.cookies or options.login_hook),
        refresh_at=refresh_at,
        webhook_cursor=webhook_cursor if options.webhook else None,
    )


def queue_seed_job(transaction: RunTransaction) -> None:
    """Have the crawl's seeds loaded, unless a job for that is waiting already."""
    if not batches.is_waiting(transaction.db, transaction.run.id, Job.SEED):
        batches.add(transaction, Job.SEED)


def queue_option_jobs(transaction: RunTransaction, change: Reconfiguration) -> None:
    """Have the new options applied to the URLs and pages that the run has dealt with by the old ones."""
    changed = change.changed_options
    if changed & _WIDENING:
        batches.add(transaction, Job.RESCOPE)
    elif changed & _JUDGING:
        batches.add(transaction, Job.REJUDGE)
    if changed & {*EXTRACTING, *EMBEDDING, *SPELLING}:
        batches.add(transaction, Job.REREAD)
    if browser_steps.mark_of(Options.model_validate(change.before.options)) != browser_steps.mark_of(change.options):
        batches.add(transaction, Job.RERENDER)
