"""Ask the engine's rules what a crawl with certain options would do with a URL."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from crawler.core.records import UrlRow
from crawler.engine.pages.user_hooks import run_url_hook
from crawler.engine.run_context import RunContext
from crawler.models import sites
from crawler.models.database import Database
from crawler.rules import files, traps
from crawler.rules.admission import Admission
from crawler.rules.robots import Robots
from crawler.rules.url_rows import is_proven_file

_MOST_ROBOTS = 200  # Sites whose rules are held at once.
# These take the place of words that differ from URL to URL, so that a rule's URLs are counted together.
_RULES = {
    "scope": "it is outside --scope",
    "depth": "it is not within --max-depth",
    "hook": "it is refused by --url-hook",
    "hook_error": "it raises an exception in --url-hook",
    "host_budget": "it is beyond --max-host-pages",
    "robots": "robots.txt forbids it",
    "trap": "it is part of a trap",
    "private": "it is at a private address",
}
# The option whose value ends each of those.
_OPTIONS = {
    "scope": "scope",
    "depth": "max_depth",
    "hook": "url_hook",
    "hook_error": "url_hook",
    "host_budget": "max_host_pages",
}


class Cause(NamedTuple):
    """Why a URL is left out of a crawl."""

    reason: str
    rule: str  # In words.


class Rules:
    """The rules of one set of options, in the order in which the engine applies them."""

    def __init__(self, database: Database, run_context: RunContext) -> None:
        self.run_context = run_context
        self.options = run_context.options
        self._database = database
        self._admission = Admission(self.options, old_sites=run_context.old_sites)
        self._robots_of: Callable[[int], Robots] = lru_cache(_MOST_ROBOTS)(self._read_robots)

    def refusal(self, row: UrlRow, *, is_in_scope: bool) -> Cause | None:
        """Why the URL would not be fetched. `row` has the depth at which it would be found."""
        refusal = self.refusal_by_options(row, is_in_scope=is_in_scope)
        return refusal or self._refusal_by_hook(row) or self.refusal_at_its_turn(row)

    def refusal_by_options(self, row: UrlRow, *, is_in_scope: bool) -> Cause | None:
        """That of the scope or the admission rules, which needs none of the user's code."""
        if not is_in_scope and row.judged_depth != 0:
            return self._cause("scope")

        # Each run learns afresh which patterns to park, and is taken to stop at the same URLs.
        if row.reason in ("trap", "file"):
            parked = (traps.pattern_of(row.url), files.pattern_of(row.url))
            refusal = Admission(self.options, parked).judge_row(row)
        else:
            refusal = self._admission.judge_row(replace(row, staleness=0))
        if not refusal:
            return None
        if refusal.reason in ("depth", "trap"):
            return self._cause(refusal.reason)
        return Cause(refusal.reason, refusal.rule)

    def cause_of_skip(self, row: UrlRow, reason: str, *, is_in_scope: bool) -> Cause:
        """A row stores only its reason, so the rules are asked which of them refused it."""
        refusal = self.refusal_by_options(row, is_in_scope=is_in_scope)
        if refusal and refusal.reason == reason:
            return refusal
        return self._cause(reason)

    def _refusal_by_hook(self, row: UrlRow) -> Cause | None:
        hook = self.run_context.extraction.hook("url_hook")
        if not hook or row.judged_depth == 0:
            return None
        refusal = run_url_hook(hook, row.url)
        return self._cause(refusal.reason) if refusal else None

    def refusal_at_its_turn(self, row: UrlRow) -> Cause | None:
        """That which comes only when a queued URL is due. What a request once showed is taken to hold."""
        options = self.options
        if options.robots and not self._robots_of(row.url_id.site).allows(row.requested_url):
            return self._cause("robots")
        if is_proven_file(row) and self._admission.is_tried_file(row.url, row.judged_depth):
            return self._cause("file")
        if row.reason == "private" and not options.allow_private:
            return self._cause("private")
        if row.reason == "host_budget" and options.max_host_pages:
            return self._cause("host_budget")
        return None

    def _read_robots(self, site_id: int) -> Robots:
        return Robots(self._database.read(sites.robots, site_id), self.run_context.extraction.agent)

    def _cause(self, reason: str) -> Cause:
        rule = _RULES.get(reason, f"it was skipped as {reason}")
        value = getattr(self.options, _OPTIONS[reason]) if reason in _OPTIONS else None
        return Cause(reason, rule if value is None else f"{rule} {value}")
