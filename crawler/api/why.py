"""Explain what a crawl did with a URL, or would do with it."""

import re

from typing_extensions import TypedDict

from crawler.core.options import flag
from crawler.core.records import UrlId, UrlRow
from crawler.core.states import INTERNAL_ERROR, NOT_DUE, SOFT_404, Kind, State
from crawler.core.times import iso_time
from crawler.engine.run_context import RunContext
from crawler.models import crawls, frontier, pages, runs, sites, twins
from crawler.models.crawls import Crawl
from crawler.models.pages import Failure, PageVersion
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.admission import Refusal
from crawler.rules.robots import Robots
from crawler.rules.traps import pattern_of
from crawler.rules.twins import as_recorded
from crawler.rules.urls import is_web, key_of, origin_of

_LONGEST_PATH = 1000
_REMEDIES = {
    "timeout": "--timeout",
    "too_large": "--max-page-size or --max-pdf-size",
    "redirects": "--max-redirects",
    "tls": "--ca-file or --no-verify-tls",
    "private": "--allow-private",
    "throttled": "a lower --rate",
    "proxy": "--proxy",
    "render": "--timeout, or crawler retry",
    "wall": "the site's owner, or --cookies from your own sign-in",
    "locked": "--cookies, --auth or --login-hook",
}


class Attempt(TypedDict):
    run: int
    at: str | None
    status: int | None
    reason: str | None
    detail: str | None


class Explanation(TypedDict):
    crawl: str
    given: str
    url: str
    normalised: list[str]  # What was changed to get `url` from `given`.
    state: str | None  # None if the crawl has no row for it.
    reason: str | None
    status: int | None
    depth: int | None
    redirect_to: str | None
    path: list[str]
    attempts: list[Attempt]
    rule: str
    remedy: str | None


def explain(db: Session, crawl: Crawl, given: str, resolved: str) -> Explanation:
    run = runs.latest(db, crawl.id)
    assert run
    run_context = RunContext(db, run)
    run_context.refresh(db, run)
    spelled = run_context.normalise(resolved)
    url = _as_recorded(db, crawl, spelled)
    site = next(iter(sites.get(db, sites.find(db, crawl.id, [origin_of(url)]).values()).values()), None)
    row = _find(db, site, url)
    page = pages.latest(db, [row.url_id]).get(row.url_id) if row else None
    failures = pages.failures(db, [row.url_id], 50)[::-1] if row else []
    detail = failures[-1].detail if failures else None
    verdict = _decided(db, run_context, site, row, detail) if row else _unknown(db, run_context, site, url)
    if row and row.is_recheck:
        verdict = verdict._replace(rule=f"no link led to it, but an earlier run had it; {verdict.rule}")
    if row and row.run < run.number:
        verdict = verdict._replace(rule=f"in run {row.run}, {verdict.rule}; run {run.number} has not reached it")
    if page and page.until is not None and pages.standing(db, {page.url_id: page}, with_content=False):
        verdict = verdict._replace(rule=f"{verdict.rule}; it has not been removed, so its last good text stands")
    return Explanation(
        crawl=crawl.name,
        given=given,
        url=url,
        normalised=_changes(given.strip(), resolved, spelled) + _moves(spelled, url),
        state=row.state.word if row else None,
        reason=verdict.reason or None,
        status=row.status if row else None,
        depth=row.depth if row else None,
        redirect_to=page.redirect_to if page else None,
        path=_path(db, row),
        attempts=_attempts(db, crawl, failures, page),
        rule=verdict.rule,
        remedy=verdict.remedy,
    )


def seed_outcome(db: Session, crawl: Crawl) -> str:
    """What became of one of the seeds, at the end of its redirects."""
    url, visited = crawls.any_seed(db, crawl.id), set()
    while True:
        found = explain(db, crawl, url, url)
        visited.add(url)
        if not (url := found["redirect_to"] or "") or url in visited or not is_web(url) or found["state"] != "done":
            remedy = f" See {found['remedy']}." if found["remedy"] else ""
            return f"{found['url']}: {found['rule']}.{remedy}"


def _attempts(db: Session, crawl: Crawl, failures: list[Failure], page: PageVersion | None) -> list[Attempt]:
    """The failures and the last answer, in order."""
    found: list[tuple[float, int, int | None, str | None, str | None]]
    found = [(each.at, each.run, each.status, each.reason, each.detail) for each in failures]
    if page:
        seen_in = max(runs.number_at(db, crawl.id, page.checked_at), page.run)
        found.append((page.checked_at, seen_in, page.status, None, None))
    return [
        Attempt(run=number, at=iso_time(at), status=status, reason=reason, detail=detail)
        for at, number, status, reason, detail in sorted(found, key=lambda each: each[0])
    ]


def _changes(given: str, resolved: str, url: str) -> list[str]:
    sent = resolved.partition("#")[0]
    before, after = ({part.partition("=")[0] for part in re.split(r"[?&;]", each)[1:]} for each in (sent, url))
    changes = ["spelled as a browser would send it"] * (given != resolved) + ["fragment removed"] * (sent != resolved)
    removed = [f"parameter {name} removed (see --keep-param)" for name in sorted(before - after) if name]
    return changes + (removed or ["session id or empty query removed"] * (sent != url))


def _as_recorded(db: Session, crawl: Crawl, url: str) -> str:
    """A twin has a page of its own only where the site redirects to it."""
    moved = as_recorded(url, twins.of_crawl(db, crawl.id))
    own = [UrlId(site, key_of(url)) for site in sites.find(db, crawl.id, [origin_of(url)]).values()]
    return url if moved == url or frontier.read(db, own) else moved


def _moves(spelled: str, url: str) -> list[str]:
    return [f"its host serves the same as {origin_of(url)}"] if url != spelled else []


def _find(db: Session, site: Site | None, url: str) -> UrlRow | None:
    if not site:
        return None
    keys = [key_of(f"{url} {site.id}" if kind == Kind.ROBOTS else url, kind) for kind in Kind]
    rows = frontier.read(db, [UrlId(site.id, key) for key in keys])
    # A file that was skipped as a page may have been tested, which says more.
    return min(rows, key=lambda row: (row.reason == "file", row.kind), default=None)


def _path(db: Session, row: UrlRow | None) -> list[str]:
    path: dict[UrlId, str] = {}
    while row and row.url_id not in path and len(path) < _LONGEST_PATH:
        path[row.url_id] = row.url
        row = next(iter(frontier.read(db, [row.parent])), None) if row.parent else None
    return list(path.values())[::-1]


def _decided(db: Session, run_context: RunContext, site: Site | None, row: UrlRow, detail: str | None) -> Refusal:
    reason = row.reason or ""
    if reason == NOT_DUE:
        return Refusal("", "it was not due, so its last answer stands", "--force")
    if reason == SOFT_404:
        return Refusal(reason, f"it answered HTTP {row.status}, but says that there is no such page")
    if row.state == State.DONE:
        purpose = {Kind.CHECK: "was only tested, and ", Kind.ASSET: "was fetched as an asset, and "}.get(row.kind, "")
        return Refusal("", f"it {purpose}answered HTTP {row.status}")
    if row.state == State.FAILED or reason == "private":
        remedy = _REMEDIES.get(reason, "crawler retry")
        return Refusal(reason, f"it gave no usable answer: {detail or 'it kept killing its worker'}", remedy)
    if row.state != State.SKIPPED:
        if site and site.blocked:
            return Refusal("", f"its site was given up: {site.blocked}", "crawler resume")
        if site and site.robots_asked_at and not site.robots_read_at and row.kind == Kind.PAGE:
            return Refusal("", "it waits for its site's robots.txt to answer", "--no-robots")
        if row.state == State.QUEUED and (budget := run_context.run.spent_budget):
            return Refusal("", "it is still queued: the run reached its budget", f"a higher {flag(budget)}")
        return Refusal("", ("it is waiting its turn", "it is being fetched", "it is waiting to be parsed")[row.state])
    fixed = {
        "scope": _out_of_scope(run_context),
        "host_budget": Refusal(reason, "its host had given all the pages allowed", "a higher --max-host-pages"),
        "hook": Refusal(reason, f"the URL hook {run_context.options.url_hook} refused it", "--reset url-hook"),
        "hook_error": Refusal(reason, detail or "the URL hook raised an exception"),
        "file": Refusal(reason, "it looks like a file, and the site did not give a page for it or others like it"),
        INTERNAL_ERROR: Refusal(
            reason, "a fault in the crawler kept it from being read; the log has more", "a new run"
        ),
        "unreached": Refusal(reason, "its run was over before its turn came"),
        "trap": Refusal(reason, "its pattern was parked as a trap", f"--allow-trap '{pattern_of(row.url)}'"),
    }
    found = _robots(db, run_context, site, row.url) if reason == "robots" else run_context.admission.judge_row(row)
    if found and found.reason == reason:
        return found
    return fixed.get(reason) or Refusal(reason, "a rule that has since changed refused it")


def _unknown(db: Session, run_context: RunContext, site: Site | None, url: str) -> Refusal:
    if not run_context.in_scope(db, [url]):
        return _out_of_scope(run_context)
    refusal = run_context.admission.judge(url, 1, 0) or (
        _robots(db, run_context, site, url) if run_context.options.robots else None
    )
    if refusal:
        return refusal._replace(rule=f"nothing has led to it, and it would be skipped: {refusal.rule}")
    rule = "it is allowed, but no followed link, redirect or sitemap has led to it"
    if run_context.options.robots:
        return Refusal("", rule, "giving it as a seed, or --no-robots if a page marked nofollow links to it")
    return Refusal("", rule, "giving it as a seed")


def _out_of_scope(run_context: RunContext) -> Refusal:
    wider = {"prefix": "site", "site": "domain"}.get(run_context.options.scope, "any")
    return Refusal(
        "scope", f"it is outside --scope {run_context.options.scope}", f"--scope {wider}, or giving it as a seed"
    )


def _robots(db: Session, run_context: RunContext, site: Site | None, url: str) -> Refusal | None:
    if (
        site
        and (rule := Robots(sites.robots(db, site.id), run_context.extraction.agent).deciding(url))
        and not rule.allow
    ):
        return Refusal("robots", f"line {rule.line} of {site.origin}/robots.txt says {rule.text}", "--no-robots")
    return None
