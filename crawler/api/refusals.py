"""The rules that keep a URL out of a crawl, and the changes of options that would let it in."""

from typing import Any

from msgspec.structs import replace

from crawler.api.remedies import Remedy, changing
from crawler.core.options import Options
from crawler.core.records import UrlRow
from crawler.core.states import Kind
from crawler.engine.run_context import RunContext
from crawler.models import patterns, seeds, sites
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.admission import Admission, Refusal
from crawler.rules.robots import Robots
from crawler.rules.scope import roots_for
from crawler.rules.urls import domain_of, is_address, origin_of

_LABELS = {
    "scope": "widen the scope",
    "crawl_host": "allow its host",
    "ignore_param": "stop ignoring its parameter",
    "exclude": "stop excluding it",
    "include": "include it",
    "allow_action": "follow this link that acts",
    "pdf": "fetch PDFs",
    "max_depth": "crawl deeper",
    "allow_trap": "release its pattern",
    "robots": "stop obeying robots.txt",
    "url_hook": "drop the URL hook",
}


class Rules:
    """Asks a crawl's rules about the URLs of one site, which is None if the crawl does not know it."""

    def __init__(self, db: Session, run_context: RunContext, site: Site | None) -> None:
        self._db = db
        self._run_context = run_context
        self._options = run_context.options
        self._parked = patterns.parked(db, run_context.run.id)
        self.robots = Robots(sites.robots(db, site.id) if site else b"", run_context.extraction.agent)

    def refusal(self, row: UrlRow) -> Refusal | None:
        """The first rule's refusal of a URL, under the crawl's options."""
        return self._refusal(row, self._options)

    def lifting(self, row: UrlRow) -> Remedy | None:
        """The one start that lifts every rule against a URL. None if some rule has no option."""
        changes: dict[str, Any] = {}
        if row.reason in ("hook", "hook_error") and row.judged_depth != 0 and self._options.url_hook:
            changes["url_hook"] = None  # It is the user's code, so it is not called again here.

        while refusal := self._refusal(row, self._options.model_copy(update=changes)):
            if not refusal.changes:
                return None
            changes |= refusal.changes

        label = " and ".join(_LABELS[option] for option in changes)
        return changing(label[:1].upper() + label[1:], self._options, changes)

    def _refusal(self, row: UrlRow, options: Options) -> Refusal | None:
        if row.kind != Kind.PAGE and row.reason != "excluded":  # As with a seed, few rules bind a link check.
            row = replace(row, depth=0)
        refusal = Admission(options, self._parked, self._run_context.old_sites).judge_row(row)
        if refusal and refusal.reason == "scope":  # By --crawl-host or --replaces, which bind even a seed.
            return refusal
        return self._outside_scope(row, options.scope) or refusal or self._forbidden(row, options)

    def _outside_scope(self, row: UrlRow, scope: str) -> Refusal | None:
        """The change is to the narrowest scope that would take the URL in."""
        if row.kind != Kind.PAGE or row.judged_depth == 0 or self._is_within(row.url, scope):
            return None

        wider = "any"
        if self._is_within(row.url, "site"):
            wider = "site"
        elif self._is_within(row.url, "domain") and not is_address(domain_of(origin_of(row.url))):
            wider = "domain"
        return Refusal("scope", f"it is outside --scope {scope}", {"scope": wider})

    def _is_within(self, url: str, scope: str) -> bool:
        return scope == "any" or bool(seeds.roots_among(self._db, self._run_context.crawl.id, roots_for(url, scope)))

    def _forbidden(self, row: UrlRow, options: Options) -> Refusal | None:
        rule = self.robots.deciding_rule(row.requested_url) if options.robots else None
        if not rule or rule.allow:
            return None
        words = f"line {rule.line} of {origin_of(row.url)}/robots.txt says {rule.text}"
        return Refusal("robots", words, {"robots": False})
