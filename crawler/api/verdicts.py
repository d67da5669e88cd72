"""Put into words the rule that decided a URL's fate, and find what would change it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from crawler.api import troubles
from crawler.api.redirect_chains import EndlessChain, endless_chain
from crawler.api.refusals import Rules
from crawler.api.remedies import NEW_RUN, Remedy, changing, fitted, raising
from crawler.core.options import flag
from crawler.core.records import UrlId, UrlRow
from crawler.core.states import INTERNAL_ERROR, LIVE, NOT_DUE, SEED_DROPPED, SOFT_404, Kind, RunState, State
from crawler.engine.run_context import RunContext
from crawler.models import runs
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.searchable import is_soft_404
from crawler.rules.url_rows import is_proven_file

_NOT_REFUSED = ""  # The reason of a URL that has neither failed nor been skipped.
_PURPOSES = {Kind.CHECK: "was only tested, and ", Kind.ASSET: "was fetched as an asset, and "}
_UNFINISHED_RULES = {
    State.QUEUED: "it is waiting its turn",
    State.FETCHING: "it is being fetched",
    State.FETCHED: "it is waiting to be parsed",
}
_SKIPPED_RULES = {
    "host_budget": "its host had given all the pages allowed",
    "file": "it looks like a file, and the site did not give a page for it or others like it",
    INTERNAL_ERROR: "a fault in the crawler kept it from being read; the log has more",
    "unreached": "its run was over before its turn came",
    "trap": "its pattern was parked as a trap",
}
_IF_LINKED = "if a page links to it"


class Verdict(NamedTuple):
    """Why a URL is in its state."""

    reason: str  # As it is stored with the URL.
    rule: str  # What decided, in words.
    advice: str | None = None  # What that means, and what the site's owner can do.
    remedies: Sequence[Remedy] = ()  # Any one of them gets the URL fetched.
    redirects: Sequence[str] = ()  # The chain that it is part of, if that leads to no page.


class Judge:
    """Gives the verdicts on the URLs of one site, which is None if the crawl does not know it.

    `run_state` is that of the crawl's status, in which a run that has lost its runner is paused.
    """

    def __init__(self, db: Session, run_context: RunContext, site: Site | None, run_state: str) -> None:
        self._db = db
        self._crawl = run_context.crawl
        self._run = run_context.run
        self._options = run_context.options
        self._site = site
        self._run_state = run_state
        self._rules = Rules(db, run_context, site)

    def known_url(self, row: UrlRow, answer: PageVersion | None, last_error: str | None) -> Verdict:
        """Why a URL that the crawl has a row for is in its state."""
        verdict = self._by_state(row, answer, last_error)
        if row.run < self._run.number:
            verdict = verdict._replace(remedies=self._remedies_for_earlier(row))
        elif row.kind != Kind.PAGE:  # Only a new run asks again for a link check, an asset or a sitemap.
            anew = [remedy._replace(retry=None, force=True) if remedy.retry else remedy for remedy in verdict.remedies]
            verdict = verdict._replace(remedies=anew)
        return self._fitted(verdict)

    def unknown_url(self, url: str) -> Verdict:
        """Why the crawl has no row for a URL, and what it would do if a link led there."""
        row = UrlRow(UrlId(0, b""), url, Kind.PAGE, State.QUEUED, self._run.number, depth=1)
        seeding = self._seeding(row)
        refusal = self._rules.refusal(row)
        if not refusal:
            return self._fitted(self._unlinked(seeding))

        rule = refusal.rule
        if refusal.reason != "scope":
            rule = f"nothing has led to it, and it would be skipped: {rule}"

        # The whole web is too much to crawl for one URL.
        lifting = self._rules.lifting(row)
        if lifting and lifting.options.get("scope") != "any":
            seeding.insert(0, lifting._replace(condition=_IF_LINKED))
        return self._fitted(Verdict(refusal.reason, rule, remedies=seeding))

    def _fitted(self, verdict: Verdict) -> Verdict:
        if self._crawl.is_standing:  # It is not started as other crawls are.
            return verdict._replace(remedies=[])
        lets_in = self._skipped_for(verdict.reason) or 1
        remedies = [fitted(self._db, each, self._run, self._options, lets_in=lets_in) for each in verdict.remedies]
        return verdict._replace(remedies=remedies)

    def _skipped_for(self, reason: str) -> int:
        return runs.tallies(self._db, self._run.id).get(f"skipped:{reason}", 0)

    def _by_state(self, row: UrlRow, answer: PageVersion | None, last_error: str | None) -> Verdict:
        chain = endless_chain(self._db, self._crawl.id, row, self._options)
        if chain:
            return self._endless(row, chain)
        if row.state == State.DONE:
            return self._answered(row, answer)
        if row.state == State.FAILED:
            cause = last_error or "it kept killing its worker"
            advice, remedies = troubles.of_failure(row, cause, self._options)
            return Verdict(row.reason or _NOT_REFUSED, f"it gave no usable answer: {cause}", advice, remedies)
        if row.state == State.SKIPPED:
            return self._skipped(row, last_error)
        return self._unfinished(row)

    def _endless(self, row: UrlRow, chain: EndlessChain) -> Verdict:
        reason = "redirects" if row.state == State.FAILED else _NOT_REFUSED
        if chain.is_loop:
            advice = "No option helps: these addresses send any visitor round and round. Mend the site's redirects."
            return Verdict(reason, "its redirects go round in a loop", advice, redirects=chain.urls)

        rule = "its redirects go on for longer than --max-redirects allows"
        advice_on_chain, remedies = troubles.of_long_chain(chain.last_hop, self._options)
        return Verdict(reason, rule, advice_on_chain, remedies, redirects=chain.urls)

    def _answered(self, row: UrlRow, answer: PageVersion | None) -> Verdict:
        rule = f"it {_PURPOSES.get(row.kind, '')}answered HTTP {row.status}"
        catch_all = self._site.catch_all if self._site else None
        if answer and is_soft_404(row, answer.read_meta(), answer.fingerprint, catch_all):
            advice, remedies = troubles.of_answer(row, SOFT_404)
            return Verdict(SOFT_404, f"{rule}, but says that there is no such page", advice, remedies)

        if row.reason == NOT_DUE:
            rule = f"it was not due, so its last answer stands: HTTP {row.status}"
        if (row.status or 0) >= 400 and row.kind not in (Kind.ROBOTS, Kind.SITEMAP):  # A site need have neither.
            advice, remedies = troubles.of_answer(row, _NOT_REFUSED)
            return Verdict(_NOT_REFUSED, rule, advice, remedies)
        if row.reason == NOT_DUE:
            everything = NEW_RUN._replace(label="Ask for every page now")
            return Verdict(_NOT_REFUSED, rule, remedies=[everything, Remedy("Ask for it now", retry=row.url)])
        return Verdict(_NOT_REFUSED, rule)

    def _unfinished(self, row: UrlRow) -> Verdict:
        site = self._site
        if site and site.blocked:
            advice, remedies = troubles.of_site(site, self._options, crawl_delay=self._rules.robots.delay)
            return Verdict(_NOT_REFUSED, f"its site was given up: {site.blocked}", advice, remedies)

        # It has not had its turn, at which robots.txt is applied.
        refusal = self._rules.refusal(row) if row.kind == Kind.PAGE and row.state == State.QUEUED else None
        if refusal:
            rule = f"it would be skipped at its turn: {refusal.rule}"
            return Verdict(_NOT_REFUSED, rule, remedies=self._letting_in(row))

        budget = self._run.spent_budget
        if budget and row.state == State.QUEUED and self._run_state != RunState.CANCELLED:
            higher = Remedy("Resume the run", resume=True)  # `fitted` gives it the new figure.
            lifted = changing("Go on without that budget", self._options, {budget: None})
            return Verdict(_NOT_REFUSED, f"it is still queued: the run reached {flag(budget)}", None, [higher, lifted])
        if self._run_state != RunState.RUNNING:
            return self._stopped()

        if site and site.robots_asked_at and not site.robots_read_at and row.kind == Kind.PAGE:
            remedy = changing("Stop obeying robots.txt", self._options, {"robots": False})
            return Verdict(_NOT_REFUSED, "it waits for its site's robots.txt to answer", remedies=[remedy])
        return Verdict(_NOT_REFUSED, _UNFINISHED_RULES[row.state])

    def _stopped(self) -> Verdict:
        """For an unfinished URL of a run that is not running."""
        if self._run.state == RunState.RUNNING:
            event = "was interrupted"
        elif self._run.state in (RunState.PAUSED, RunState.CANCELLED):
            event = f"was {self._run.state}"
        else:
            event = f"ended as {self._run.state}"
        remedy = Remedy("Resume the run", resume=True)
        return Verdict(_NOT_REFUSED, f"its run {event} before it was done", remedies=[remedy])

    def _skipped(self, row: UrlRow, last_error: str | None) -> Verdict:
        """A row stores only its reason, so the rules are asked which of them refuses it."""
        reason = row.reason or _NOT_REFUSED
        if reason == "private":
            option = "private_seeds" if row.depth == 0 and not self._options.private_seeds else "allow_private"
            remedy = changing("Allow private addresses", self._options, {option: True})
            return Verdict(reason, f"it gave no usable answer: {last_error}", remedies=[remedy])

        refusal = self._rules.refusal(row)
        if refusal and refusal.reason == reason:
            rule = refusal.rule
        elif reason == "hook":
            rule = f"the URL hook {self._options.url_hook} refused it"
        elif reason == "hook_error":
            rule = last_error or "the URL hook raised an exception"
        else:
            rule = _SKIPPED_RULES.get(reason, "a rule that has since changed refused it")
        return Verdict(reason, rule, remedies=self._letting_in(row))

    def _letting_in(self, row: UrlRow) -> list[Remedy]:
        """The remedies for a URL of this run that a rule keeps out."""
        if row.reason == "sign_out" or is_proven_file(row):  # One would end the session, and the other was asked for.
            return []
        lifting = self._rules.lifting(row)
        if not lifting:
            return self._seeding(row)

        limit = self._options.max_host_pages
        if row.reason == "host_budget" and limit:
            left_out = self._skipped_for("host_budget")
            higher = raising("Take more pages from each host", "max_host_pages", now=limit, to=limit + left_out)
            return [higher._replace(options={**lifting.options, **higher.options}, reset=lifting.reset)]
        return [lifting if lifting.is_start else NEW_RUN]

    def _seeding(self, row: UrlRow) -> list[Remedy]:
        """Few rules bind a seed, and it needs no link. But it is a GET, and no hook's request."""
        as_seed = replace(row, depth=0, via=None, reason=None)
        lifting = self._rules.lifting(as_seed)
        if not lifting or row.method != "GET" or (row.source and row.reason != SEED_DROPPED):
            return []
        label = f"{lifting.label} and add it as a seed" if lifting.label else "Add it as a seed"
        return [lifting._replace(label=label, seed=row.url)]

    def _remedies_for_earlier(self, row: UrlRow) -> list[Remedy]:
        """For a URL that only an earlier run has reached. Whatever led to it then may be gone."""
        if self._run_state == RunState.RUNNING or row.kind != Kind.PAGE or row.reason == "sign_out":
            return []
        remedies = self._seeding(row)
        if self._run.state in (*LIVE, RunState.LIMITED):
            remedies.insert(0, Remedy("Go on with the run", resume=True, condition="if a page still links to it"))
        return remedies

    def _unlinked(self, seeding: list[Remedy]) -> Verdict:
        """For a URL that no rule refuses, and that nothing has led to."""
        options = self._options
        if not options.follow:
            rule = "it is allowed, but no hook has yielded it, and links are not followed"
            following = changing("Follow links", options, {"follow": True})._replace(condition=_IF_LINKED)
            return Verdict(_NOT_REFUSED, rule, remedies=[following, *seeding])

        advice = "The links of a page that is marked nofollow are not followed." if options.robots else None
        if self._run_state != RunState.COMPLETE:
            advice = "The run has not been through the whole site, so it might yet come to a link."
        if options.max_depth is None and options.sitemaps:
            rule = "it is allowed, but no followed link, redirect or sitemap has led to it"
            return Verdict(_NOT_REFUSED, rule, advice, seeding)

        changes: dict[str, bool | None] = {} if options.sitemaps else {"sitemaps": True}
        if options.max_depth is not None:
            changes["max_depth"] = None
        switch = "--max-depth" if options.sitemaps else "--no-sitemaps"
        rule = f"it is allowed, but no followed link or redirect has led to it, and {switch} turns sitemaps off"
        # A run reads the sitemaps when it has its seeds' pages, so one that is under way will not.
        reading = changing("Read the sitemaps", options, changes)._replace(condition="if a sitemap lists it")
        return Verdict(
            _NOT_REFUSED, rule, advice, [reading._replace(force=self._run_state != RunState.COMPLETE), *seeding]
        )
