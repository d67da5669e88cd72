"""What would get a URL fetched, as values. The terminal's sentence and the dashboard's forms are both made of them."""

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from crawler.core.option_flags import as_flags
from crawler.core.options import BUDGETS, Options, flag
from crawler.core.runs import Run
from crawler.core.states import LIVE, RunState
from crawler.engine.runs.choice import should_continue
from crawler.engine.runs.submission import Submission
from crawler.models.session import Session

Changes = Mapping[str, Any]  # New values for options. None or an empty list stands for the default.


class Ask(NamedTuple):
    """An option whose value is the user's to choose."""

    option: str
    above: float = 0  # A number that is not above this would change nothing.
    blank: str = ""  # What is printed for a value that only the user knows, such as FILE.


class Remedy(NamedTuple):
    """A start of the crawl with some changes, a retry of one URL, both in that order, or a resume."""

    label: str  # An order in a few words, to begin a sentence.
    options: Mapping[str, Any] = {}
    reset: tuple[str, ...] = ()
    asks: tuple[Ask, ...] = ()  # Any value that `options` has for one of these is a suggestion.
    seed: str | None = None
    force: bool = False
    retry: str | None = None
    resume: bool = False
    condition: str = ""  # What must be so for it to work, such as "once the site is back".
    begins_run: bool = False  # Set by `fitted`.

    @property
    def is_start(self) -> bool:
        return bool(self.options or self.reset or self.asks or self.seed or self.force)

    def commands(self, name: str) -> list[str]:
        """What to run in a terminal, for the crawl of that name."""
        commands = []
        if self.is_start:
            command = shlex.join(["crawler", "crawl", *filter(None, [self.seed]), "--name", name])
            commands.append(f"{command} {self._flags()}".rstrip())
        if self.retry:
            commands.append(shlex.join(["crawler", "retry", name, "--match", only(self.retry)]))
        if self.resume:
            commands.append(shlex.join(["crawler", "resume", name]))
        return commands

    def wording(self, name: str) -> str:
        """The same in short: of a start, only what it adds to `crawler crawl`."""
        steps = self.commands(name)
        if self.seed:
            steps[0] = " with ".join(filter(None, ["giving it as a seed", self._flags()]))
        elif self.is_start:
            steps[0] = self._flags()
        words = ", then ".join(steps)
        return f"{words} ({self.condition})" if self.condition else words

    def _flags(self) -> str:
        resets = [f"--reset {flag(option).removeprefix('--')}" for option in self.reset]
        blanks = {ask.option: ask.blank for ask in self.asks if ask.blank}
        words = [*resets, as_flags({**blanks, **self.options}), "--force" if self.force else ""]
        return " ".join(filter(None, words))


NEW_RUN = Remedy("Begin a new run", force=True)


def sentence(remedies: Iterable[Remedy], name: str) -> str | None:
    """The remedies as the terminal prints them. Any one of them will do."""
    return ", or ".join(remedy.wording(name) for remedy in remedies) or None


def only(url: str) -> str:
    """A regular expression for just this URL."""
    return f"^{re.escape(url)}$"


def changing(label: str, options: Options, changes: Changes) -> Remedy:
    """A start that makes `changes` to a crawl's `options`. A list that loses a value is reset, to say that is meant."""
    given = {name: value for name, value in changes.items() if value not in (None, [])}
    reset = []
    for name, value in changes.items():
        has_lost_value = isinstance(value, list) and not set(getattr(options, name)) <= set(value)
        if name not in given or has_lost_value:
            reset.append(name)
    return Remedy(label, options=given, reset=tuple(reset))


def raising(label: str, option: str, *, now: float, to: float) -> Remedy:
    """A start with a higher limit, which the user may choose otherwise."""
    return Remedy(label, options={option: to}, asks=(Ask(option, above=now),))


def asking(label: str, option: str, blank: str, condition: str = "") -> Remedy:
    """A start with a value that only the user knows."""
    return Remedy(label, asks=(Ask(option, blank=blank),), condition=condition)


def fitted(db: Session, remedy: Remedy, run: Run, options: Options, *, lets_in: int) -> Remedy:
    """The remedy as it must be to work from where the crawl's latest run now stands. It `lets_in` so many URLs."""
    has_nothing_to_resume = remedy.resume and run.state not in LIVE and not run.counts.queued
    if has_nothing_to_resume or (run.state == RunState.CANCELLED and not remedy.is_start):
        remedy = NEW_RUN._replace(condition=remedy.condition)
    remedy = _with_room(remedy, run, lets_in)
    if not remedy.is_start:
        return remedy

    budgets = {name: remedy.options.get(name) for name in BUDGETS if name in (*remedy.options, *remedy.reset)}
    submission = Submission("", force=remedy.force)
    if should_continue(db, run, submission, replace(run.budgets, **budgets)):
        return remedy._replace(resume=False)

    # A new run asks for every URL again, unless a schedule says that its last answer will do.
    force = remedy.force or bool(remedy.retry and options.every)
    return remedy._replace(begins_run=True, force=force, retry=None, resume=False)


def _with_room(remedy: Remedy, run: Run, lets_in: int) -> Remedy:
    """Nothing more is fetched under a budget that is spent, so the remedy asks for a higher one."""
    budget = run.spent_budget
    if not budget or budget in remedy.reset:
        return remedy
    if budget == "max_pages" and remedy.retry and not remedy.is_start:  # A URL that is retried gives its share back.
        return remedy

    limit = getattr(run.budgets, budget)
    counts = run.counts
    if budget == "max_pages":  # Enough for all that may be ahead of the URL.
        wanted = max(2 * limit, counts.finished + counts.fetched + counts.fetching + counts.queued + lets_in)
    elif budget == "max_time":
        wanted = 2 * max(limit, round(run.times.active))
    else:
        wanted = 2 * max(limit, counts.bytes)
    return remedy._replace(
        label=f"{remedy.label} and raise the budget",
        options={**remedy.options, budget: wanted},
        asks=(*remedy.asks, Ask(budget, above=limit)),
    )
