"""What an audit knows of each URL, read from the crawl's own database."""

from collections.abc import Iterator
from typing import NamedTuple

from crawler.core.records import Meta, UrlId, UrlRow
from crawler.core.states import NOT_DUE, Kind, State
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.features.audit.problems import problem_of
from crawler.models import frontier, pages, runs, scans, sites, twins
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.searchable import is_soft_404
from crawler.rules.twins import as_recorded
from crawler.rules.urls import host_of, is_web, plain_escapes

_CHUNK = 500


class Url(NamedTuple):
    """A row of a survey's table `urls`."""

    url: str
    is_page: bool  # Rather than a tested link or an asset.
    host: str
    state: str
    reason: str | None
    status: int | None
    problem: str | None
    error: str | None
    depth: int | None
    found_on: str | None
    in_sitemap: bool
    is_given: bool
    redirect_to: str | None
    is_good: bool
    title: str | None
    has_description: bool
    canonical: str | None
    noindex: bool
    is_dead_end: bool  # It says nofollow, and that was obeyed.
    fingerprint: bytes | None
    type: str
    content_type: str | None
    size: int | None
    seconds: float | None
    site: int
    key: bytes


def urls_of(database: Database, crawl_id: int, extraction: ExtractionConfig) -> Iterator[Url]:
    """Not those that the last complete run did not reach: nothing links to them any more."""
    since = database.read(runs.last_complete, crawl_id)
    homes = database.read(twins.of_crawl, crawl_id)
    for chunk in scans.urls(database, crawl_id, _CHUNK, (Kind.PAGE, Kind.CHECK, Kind.ASSET)):
        reached = [row for row in chunk if row.run >= since and not row.is_recheck]
        for url in database.read(_look_up, extraction, reached):
            yield url._replace(canonical=as_recorded(url.canonical, homes)) if homes and url.canonical else url


def _look_up(db: Session, extraction: ExtractionConfig, rows: list[UrlRow]) -> list[Url]:
    answered = [row.url_id for row in rows if row.state not in (State.SKIPPED, State.FAILED)]
    answers = pages.latest(db, answered, with_content=False)
    parents: dict[UrlId | None, UrlRow] = {
        row.url_id: row for row in frontier.read(db, {row.parent for row in rows if row.parent})
    }
    failed = pages.failures(db, [row.url_id for row in rows if row.state == State.FAILED], 1)
    details = {UrlId(each.site_id, each.key): each.detail for each in failed}
    found = sites.get(db, {row.url_id.site for row in rows})
    return [
        _describe(extraction, row, site, answers.get(row.url_id), parents.get(row.parent), details.get(row.url_id))
        for row in rows
        if (site := found.get(row.url_id.site))
    ]


def _describe(
    extraction: ExtractionConfig,
    row: UrlRow,
    site: Site,
    page: PageVersion | None,
    parent: UrlRow | None,
    detail: str | None,
) -> Url:
    is_page, meta = row.kind == Kind.PAGE, page.read_meta() if page else Meta()
    status = row.status or (page.status if page else None)
    is_soft = bool(page and is_page and page.status < 300 and is_soft_404(row, meta, page.fingerprint, site.catch_all))
    problem, error = problem_of(row, status or None, site.read_health(), is_soft=is_soft)
    if problem == "missing" and row.depth == 0 and not row.parent:
        error = "it is a seed, which the crawl keeps until it is deleted"
    canonical = extraction.normalise(meta.canonical) if meta.canonical and is_web(meta.canonical) else None
    return Url(
        url=plain_escapes(row.url),
        is_page=is_page,
        host=host_of(site.origin),
        state=row.state.word,
        reason=row.reason if row.reason != NOT_DUE else None,
        status=status,
        problem=problem,
        error=detail if detail and detail != f"HTTP {status}" else error,
        depth=row.depth,
        found_on=parent.url if parent else None,
        in_sitemap=bool(parent and parent.kind == Kind.SITEMAP and row.depth is None),
        is_given=row.depth == 0 or not row.parent,
        redirect_to=plain_escapes(page.redirect_to) if page and page.redirect_to else None,
        is_good=bool(page and page.status < 300 and not is_soft),
        title=page.title if page else None,
        has_description=bool(meta.description),
        canonical=plain_escapes(canonical) if canonical else None,
        noindex=meta.noindex,
        is_dead_end=meta.nofollow and extraction.options.robots,
        fingerprint=page.fingerprint if page and page.fingerprint != pages.NO_TEXT else None,
        type=meta.type,
        content_type=page.content_type if page else None,
        size=page.size if page else None,
        seconds=page.elapsed if page else None,
        site=row.url_id.site,
        key=row.url_id.key,
    )
