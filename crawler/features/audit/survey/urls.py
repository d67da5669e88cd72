"""Read the rows of a survey's table `urls` from the crawl's own database."""

from collections.abc import Iterator

from crawler.core.records import Meta, UrlId, UrlRow
from crawler.core.states import NOT_DUE, Kind, Seeded, State
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.features.audit.schema import Url
from crawler.features.audit.survey.problems import diagnose
from crawler.models import attempts, frontier, pages, runs, scans, sites, twins
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.models.seed_owners import owners
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.searchable import is_soft_404
from crawler.rules.twins import as_recorded
from crawler.rules.urls import host_of, is_web, plain_escapes

_CHUNK_SIZE = 500
_AUDITED_KINDS = (Kind.PAGE, Kind.CHECK, Kind.ASSET)


def urls_of(database: Database, crawl_id: int, extraction: ExtractionConfig, *, with_seeds: bool) -> Iterator[Url]:
    """The crawl's URLs, less those that the last complete run did not reach: nothing links to them any more."""
    last_complete_run = database.read(runs.last_complete, crawl_id)
    twin_origins = database.read(twins.of_crawl, crawl_id)
    for chunk in scans.urls(database, crawl_id, _CHUNK_SIZE, _AUDITED_KINDS):
        reached = [row for row in chunk if row.run >= last_complete_run and not row.is_recheck and row.method == "GET"]
        marks = database.read(owners, crawl_id, reached) if with_seeds else {}
        for url in database.read(_look_up, extraction, reached):
            if marks:
                url = url._replace(seed=marks.get(UrlId(url.site, url.key)))
            if twin_origins and url.canonical:
                url = url._replace(canonical=as_recorded(url.canonical, twin_origins))
            yield url


def _look_up(db: Session, extraction: ExtractionConfig, rows: list[UrlRow]) -> list[Url]:
    answered = [row.url_id for row in rows if row.state not in (State.SKIPPED, State.FAILED)]
    answers = pages.latest(db, answered, with_content=False)
    parent_rows = frontier.read(db, {row.parent for row in rows if row.parent})
    parents = {parent.url_id: parent for parent in parent_rows}
    failures = attempts.failures(db, [row.url_id for row in rows if row.state == State.FAILED], limit=1)
    errors = {UrlId(failure.site_id, failure.key): failure.detail for failure in failures}
    sites_by_id = sites.get(db, {row.url_id.site for row in rows})

    return [
        _describe(
            extraction,
            row,
            site=sites_by_id[row.url_id.site],
            page=answers.get(row.url_id),
            parent=parents.get(row.parent) if row.parent else None,
            error=errors.get(row.url_id),
        )
        for row in rows
        if row.url_id.site in sites_by_id
    ]


def _describe(
    extraction: ExtractionConfig,
    row: UrlRow,
    *,
    site: Site,
    page: PageVersion | None,
    parent: UrlRow | None,
    error: str | None,
) -> Url:
    meta = page.read_meta() if page else Meta()
    status = row.status or (page.status if page else None)
    is_success = page is not None and page.status < 300
    is_soft = is_success and _is_soft_404(row, page, meta, site)
    diagnosis = diagnose(row, status, site.read_health(), is_soft_404=is_soft)
    if not error or error == f"HTTP {status}":  # That would only repeat the status.
        error = diagnosis.detail

    is_requested_seed = row.depth == 0 and row.request is not None  # Its parent does not forward to it.
    return Url(
        url=plain_escapes(row.url),
        is_page=row.kind == Kind.PAGE and not row.is_download,
        host=host_of(site.origin),
        state=row.state.word,
        reason=row.reason if row.reason != NOT_DUE else None,
        status=status,
        problem=diagnosis.problem,
        error=error,
        depth=row.depth,
        found_on=parent.url if parent and not is_requested_seed else None,
        in_sitemap=_is_only_in_sitemap(row, parent),
        is_seed=row.depth == 0 or not row.parent,
        redirect_to=_redirect_of(page),
        is_good=is_success and not is_soft,
        title=page.title if page else None,
        description=meta.description or None,
        canonical=_canonical_of(meta, extraction),
        noindex=meta.noindex,
        is_dead_end=meta.nofollow and extraction.options.robots,
        fingerprint=_text_fingerprint(page),
        type=meta.type if row.kind == Kind.PAGE else _type_of_check(page, meta),
        content_type=page.content_type if page else None,
        size=page.size if page else None,
        seconds=page.elapsed if page else None,
        site=row.url_id.site,
        key=row.url_id.key,
        forwards=meta.forwards,
        is_thin=(meta.thin or meta.shell) and not meta.rendered,
    )


def _is_soft_404(row: UrlRow, page: PageVersion | None, meta: Meta, site: Site) -> bool:
    """Only the crawl's own sites are judged by their words."""
    is_own = row.kind == Kind.PAGE or site.seeded != Seeded.NO
    return page is not None and is_own and is_soft_404(row, meta, page.fingerprint, site.catch_all)


def _type_of_check(answer: PageVersion | None, meta: Meta) -> str:
    is_page = meta.is_page_not_file
    if is_page is None:  # Its body was not seen.
        is_page = answer is not None and answer.content_type == "text/html"
    return "html" if is_page else "text"


def _is_only_in_sitemap(row: UrlRow, parent: UrlRow | None) -> bool:
    """A URL that a link has reached has a depth."""
    return parent is not None and parent.kind == Kind.SITEMAP and row.depth is None


def _redirect_of(page: PageVersion | None) -> str | None:
    return plain_escapes(page.redirect_to) if page and page.redirect_to else None


def _canonical_of(meta: Meta, extraction: ExtractionConfig) -> str | None:
    if not meta.canonical or not is_web(meta.canonical):
        return None
    return plain_escapes(extraction.normalise(meta.canonical))


def _text_fingerprint(page: PageVersion | None) -> bytes | None:
    """Pages that have no text are not copies of each other."""
    if not page or page.fingerprint == pages.NO_TEXT:
        return None
    return page.fingerprint
