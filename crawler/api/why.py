"""Explain what a crawl did with a URL, or would do with it."""

import re
from collections.abc import Sequence
from http import HTTPStatus
from operator import itemgetter
from typing import NamedTuple

from typing_extensions import TypedDict

from crawler.api.remedies import Remedy, sentence
from crawler.api.typed_paths import on_own_site
from crawler.api.verdicts import Judge, Verdict
from crawler.core.records import UrlId, UrlRow
from crawler.core.runs import Run
from crawler.core.states import SOFT_404, Kind, RunState, State
from crawler.core.times import iso_time
from crawler.engine.pages.records import RequestRecord, request_record
from crawler.engine.run_context import RunContext
from crawler.models import attempts, frontier, pages, runs, seeds, sites, twins
from crawler.models.attempts import Failure
from crawler.models.crawls import Crawl
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.hook_requests import URL_BYTES
from crawler.rules.seeds import read_seed
from crawler.rules.twins import as_recorded
from crawler.rules.urls import is_web, key_of, origin_of

_LONGEST_PATH = 1000
_MOST_FAILURES = 50
_MOST_REQUESTS_READ = 50_000
_MOST_REQUESTS_SHOWN = 5


class Attempt(TypedDict):
    """One request for a URL: a failure with its reason, or the last answer."""

    run: int
    at: str | None
    status: int | None
    reason: str | None
    detail: str | None


class Explanation(TypedDict):
    """What became of a URL in one crawl, which rule decided that, and what would change it."""

    crawl: str
    given: str
    url: str
    normalised: list[str]  # What was changed to get `url` from `given`.
    request: RequestRecord | None  # If a hook has asked for it.
    state: str | None  # None if the crawl has no row for it.
    reason: str | None
    status: int | None
    depth: int | None
    priority: int
    redirect_to: str | None
    path: list[str]  # The URLs that led to it, from a seed on.
    attempts: list[Attempt]
    redirects: list[str]  # The whole chain, if it is a loop or too long.
    rule: str
    advice: str | None  # What that means, and what the site's owner can do.
    remedy: str | None


class Answer(NamedTuple):
    """An explanation, with what the dashboard needs to act on it."""

    explanation: Explanation
    remedies: Sequence[Remedy]  # What its `remedy` says.
    is_stored: bool  # The crawl has a page for it.


class _Question(NamedTuple):
    crawl: Crawl
    run: Run
    typed: str
    url: str  # As the crawl records it.
    spelling_changes: list[str]


def explain(db: Session, crawl: Crawl, typed: str, run_state: str) -> list[Answer]:
    """Explain a URL, or a path on the crawl's site. `run_state` is the one in the crawl's status.

    Its GET comes first. Hooks may have made any number of other requests for it, of which a few follow.
    """
    own_url = on_own_site(db, crawl.id, typed)
    resolved = read_seed(own_url or typed)
    changes = []
    if own_url:
        changes.append("taken as a path on the crawl's site")
    elif typed.strip() != resolved:
        changes.append("spelled as a browser would send it")
    return _explain(db, crawl, typed, resolved, changes, run_state)


def _explain(db: Session, crawl: Crawl, typed: str, resolved: str, changes: list[str], run_state: str) -> list[Answer]:
    """`changes` are those that have made an absolute URL of what was typed."""
    run = runs.latest(db, crawl.id)
    assert run
    run_context = RunContext(db, run)
    run_context.refresh(db, run)

    normalised = run_context.normalise(resolved)
    on_preview = run_context.normalise.aliases.to_preview(resolved)
    if on_preview != resolved:
        changes = [*changes, "moved to the preview (see --alias)"]
    changes = changes + _spelling_changes(on_preview, normalised)
    url = _recorded_url(db, crawl, normalised)
    if url != normalised:
        changes.append(f"its host serves the same as {origin_of(url)}")

    site = sites.at(db, crawl.id, origin_of(url))
    judge = Judge(db, run_context, site, run_state)
    rows: Sequence[UrlRow | None] = [None]
    if site:
        rows = _rows_of(db, site, url) or rows
    question = _Question(crawl, run, typed, url, changes)
    return [_explain_row(db, question, judge, row) for row in rows]


def _explain_row(db: Session, question: _Question, judge: Judge, row: UrlRow | None) -> Answer:
    crawl, run, typed, url, changes = question
    if row:
        page = pages.latest(db, [row.url_id]).get(row.url_id)
        failures = attempts.failures(db, [row.url_id], _MOST_FAILURES)[::-1]  # The oldest first.
        last_error = failures[-1].detail if failures else None
        verdict = judge.known_url(row, page, last_error)
        rule = _with_history(db, verdict.rule, run, row, page)
        advice = _with_source(db, verdict, row)
        is_stored = bool(page and (page.is_good or pages.live(db, [row.url_id], with_content=False)))
    else:
        page = None
        failures = []
        verdict = judge.unknown_url(url)
        rule = verdict.rule
        advice = verdict.advice
        is_stored = False

    explanation = Explanation(
        crawl=crawl.name,
        given=typed,
        url=url,
        normalised=changes,
        request=request_record(row.request) if row and row.request else None,
        state=row.state.word if row else None,
        reason=verdict.reason or None,
        status=row.status if row else None,
        depth=row.depth if row else None,
        priority=row.priority if row else 0,
        redirect_to=page.redirect_to if page else None,
        path=_path_from_seed(db, row),
        attempts=_attempts(db, crawl, failures, page),
        redirects=list(verdict.redirects),
        rule=rule,
        advice=advice,
        remedy=sentence(verdict.remedies, crawl.name),
    )
    return Answer(explanation, verdict.remedies, is_stored)


def seed_outcome(db: Session, crawl: Crawl) -> str:
    """A sentence on what became of one of the seeds, at the end of its redirects. The run has ended blocked."""
    url = seeds.any_seed(db, crawl.id)
    visited = set()
    while True:
        explanation = _explain(db, crawl, url, url, changes=[], run_state=RunState.BLOCKED)[0].explanation
        visited.add(url)
        target = explanation["redirect_to"]
        if explanation["state"] != State.DONE.word or not target or target in visited or not is_web(target):
            break
        url = target

    outcome = f"{explanation['url']}: {explanation['rule']}."
    if explanation["remedy"] and explanation["state"] != State.DONE.word:  # Asking again will not mend a typing slip.
        outcome += f" See {explanation['remedy']}."
    return outcome


def _spelling_changes(resolved: str, normalised: str) -> list[str]:
    """What was done to an absolute URL to get the normalised one."""
    changes = []
    without_fragment, _, _ = resolved.partition("#")
    if without_fragment != resolved:
        changes.append("fragment removed")

    removed = _parameter_names(without_fragment) - _parameter_names(normalised)
    for name in sorted(removed):
        changes.append(f"parameter {name} removed (see --keep-param)")
    if not removed and without_fragment != normalised:
        changes.append("session id or empty query removed")
    return changes


def _parameter_names(url: str) -> set[str]:
    _, *parameters = re.split(r"[?&;]", url)
    names = {parameter.partition("=")[0] for parameter in parameters}
    return names - {""}


def _recorded_url(db: Session, crawl: Crawl, url: str) -> str:
    """The URL under which the crawl records a page. That of a twin host is moved to the host that it stands for.

    A twin has a row of its own only where the site redirects to it.
    """
    moved = as_recorded(url, twins.of_crawl(db, crawl.id))
    if moved == url:
        return url

    site_ids = sites.find(db, crawl.id, [origin_of(url)]).values()
    own_rows = frontier.read(db, [UrlId(site_id, key_of(url)) for site_id in site_ids])
    return url if own_rows else moved


def _rows_of(db: Session, site: Site, url: str) -> list[UrlRow]:
    """The URL's own row, and those of a few of its requests by other methods: the latest, and failures first."""
    own_row = _find_row(db, site, url)
    neighbours = frontier.with_key_prefix(db, site.id, key_of(url)[:URL_BYTES], limit=_MOST_REQUESTS_READ)
    requests = [row for row in neighbours if row.method != "GET"]
    requests.sort(key=lambda row: (-row.run, row.state == State.DONE and (row.status or 0) < 400))
    shown = requests[:_MOST_REQUESTS_SHOWN]
    return [own_row, *shown] if own_row else shown


def _find_row(db: Session, site: Site, url: str) -> UrlRow | None:
    """A URL may have a row for each kind of fetch. This gives the one that says most."""
    url_ids = []
    for kind in Kind:
        keyed_text = f"{url} {site.id}" if kind == Kind.ROBOTS else url
        url_ids.append(UrlId(site.id, key_of(keyed_text, kind)))

    rows = frontier.read(db, url_ids)
    # A file that was skipped as a page may have been tested, which says more.
    return min(rows, key=lambda row: (row.reason == "file", row.kind), default=None)


def _with_history(db: Session, rule: str, run: Run, row: UrlRow, page: PageVersion | None) -> str:
    """Add to a rule's words what earlier runs have to do with the URL."""
    if row.is_recheck:
        rule = f"no link led to it, but an earlier run had it; {rule}"
    if row.run < run.number:
        rule = f"in run {row.run}, {rule}; run {run.number} has not reached it"
    if page and page.until is not None and pages.live_from_latest(db, {page.url_id: page}, with_content=False):
        rule = f"{rule}; it has not been removed, so its last good text stands"
    return rule


def _with_source(db: Session, verdict: Verdict, row: UrlRow) -> str | None:
    """Add to the advice on a broken URL what first led to it. To find all that do takes a report."""
    is_broken = (row.status or 0) >= HTTPStatus.BAD_REQUEST or verdict.reason == SOFT_404
    parent = _parent_of(db, row)
    if not is_broken or not parent or not verdict.advice:
        return verdict.advice

    if parent.kind == Kind.SITEMAP:
        return f"{verdict.advice} The sitemap {parent.url} lists it."
    if row.via and row.via.chain:
        return f"{verdict.advice} {parent.url} redirects to it."
    if row.request:
        return f"{verdict.advice} The hook of {parent.url} asked for it."
    return f"{verdict.advice} The page {parent.url} links to it."


def _path_from_seed(db: Session, row: UrlRow | None) -> list[str]:
    ancestors: dict[UrlId, str] = {}
    while row and row.url_id not in ancestors and len(ancestors) < _LONGEST_PATH:
        ancestors[row.url_id] = row.url
        row = _parent_of(db, row)
    return list(reversed(ancestors.values()))


def _parent_of(db: Session, row: UrlRow) -> UrlRow | None:
    if not row.parent:
        return None
    return next(iter(frontier.read(db, [row.parent])), None)


def _attempts(db: Session, crawl: Crawl, failures: list[Failure], page: PageVersion | None) -> list[Attempt]:
    """The failures and the last answer, in order of time."""
    timed_attempts = []
    for failure in failures:
        attempt = Attempt(
            run=failure.run,
            at=iso_time(failure.at),
            status=failure.status,
            reason=failure.reason,
            detail=failure.detail,
        )
        timed_attempts.append((failure.at, attempt))

    if page:
        run_number = max(runs.number_at(db, crawl.id, page.checked_at), page.run)
        answer = Attempt(run=run_number, at=iso_time(page.checked_at), status=page.status, reason=None, detail=None)
        timed_attempts.append((page.checked_at, answer))

    timed_attempts.sort(key=itemgetter(0))
    return [attempt for _, attempt in timed_attempts]
