"""The records in which users get a crawl's URLs, pages and versions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import json
from typing_extensions import TypedDict

from crawler.core.extracts import Article, Headline, Structured, Table
from crawler.core.records import Content, LinkRecord, UrlId, UrlRow, Value, link_record
from crawler.core.request_records import HookRequest
from crawler.core.states import NOT_DUE, State
from crawler.core.times import iso_time
from crawler.engine.pages.compared import answer_of, content_links
from crawler.engine.pages.provenance import Provenance, look_up_provenance
from crawler.models import attempts, originals, pages, revisions, sites
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.models.revisions import Origin, VersionId
from crawler.models.session import Session
from crawler.rules.searchable import is_soft_404

_REQUEST_ID_BYTES = 6


class RequestRecord(TypedDict):
    """What may be shown of a hook's request. Its headers, body and meta may hold secrets."""

    method: str
    callback: str | None
    download: bool


class Record(TypedDict):
    """A URL of a crawl, whatever its state, with the last good page that it gave."""

    url: str
    state: str
    reason: str | None
    status: int | None
    depth: int | None
    found_on: str | None
    seed: dict[str, str] | None
    request: RequestRecord | None
    redirect_to: str | None
    content_type: str | None
    size: int | None
    fetched_at: str | None
    changed_at: str | None
    live: bool | None
    fingerprint: str | None
    title: str | None
    description: str | None
    language: str | None
    canonical: str | None
    noindex: bool | None
    nofollow: bool | None
    duplicate_of: str | None
    soft_404: bool | None
    partial: bool | None
    error: str | None
    run: int
    rendered: bool | None
    fields: dict[str, Value] | None
    data: Any
    markdown: str | None
    article: Article | None
    structured: Structured | None
    tables: list[Table] | None
    headlines: list[Headline] | None
    text: str | None
    links: list[LinkRecord] | None


class Version(TypedDict):
    """One of the answers that a URL has given over the runs of a crawl."""

    url: str
    version: int
    run: int
    until_run: int | None
    status: int
    redirect_to: str | None
    changed_at: str | None
    fetched_at: str | None
    fingerprint: str | None
    title: str | None
    fields: dict[str, Value]
    text: str | None
    parts: list[str]  # Those that changed when it came.
    description: str | None
    canonical: str | None
    noindex: bool
    content_links: list[LinkRecord] | None
    data: Any
    markdown: str | None
    article: Article | None
    structured: Structured | None
    tables: list[Table] | None
    headlines: list[Headline] | None
    answer: Any  # If it is JSON, or else the size and hash of a file that a hook has asked for.
    request_id: str | None


class RecordSources(NamedTuple):
    """All that the database has for the records of some URLs."""

    answers: dict[UrlId, PageVersion]  # The last, whether good or not.
    pages: dict[UrlId, PageVersion]  # The last good one, or else the last answer.
    provenance: dict[UrlId, Provenance]
    originals: dict[tuple[int, bytes], str]  # The URL that first had a text, by run and fingerprint.
    errors: dict[UrlId, str | None]
    sites: dict[int, sites.Site]


def look_up(db: Session, crawl_id: int, rows: list[UrlRow], *, with_content: bool = True) -> RecordSources:
    """Read what `records_of` needs for these rows. Without content, the records have no text, links or data."""
    answers = pages.latest(db, [row.url_id for row in rows], with_content=with_content)
    stored = answers | pages.live_from_latest(db, answers, with_content=with_content)

    fingerprints = set()
    for row in rows:
        page = stored.get(row.url_id)
        if page and page.fingerprint:
            fingerprints.add((row.run, page.fingerprint))
    first_urls = originals.originals(db, crawl_id, fingerprints)

    failures = attempts.failures(db, [row.url_id for row in rows if _may_have_failed(row)], limit=1)
    return RecordSources(
        answers=answers,
        pages=stored,
        provenance=look_up_provenance(db, crawl_id, rows),
        originals=first_urls,
        errors={UrlId(failure.site_id, failure.key): failure.detail for failure in failures},
        sites=sites.get(db, {row.url_id.site for row in rows}),
    )


def records_of(found: RecordSources, rows: list[UrlRow]) -> Iterator[Record]:
    """The record of each row, given what `look_up` found for them. It does no I/O."""
    for row in rows:
        yield _record_of(row, found)


def versions_of(database: Database, row: UrlRow) -> Iterator[Version]:
    """Every stored version of a URL, with the oldest first."""
    versions, origins = database.read(_versions_with_origins, row.url_id)
    for page in reversed(versions):
        meta = page.read_meta()
        content = page.read_content() or Content(text="", links=[])
        links = content_links(row.url, content)
        extracted = json.decode(content.extracted or b"{}")
        origin = origins.get((row.url_id, page.version))
        yield Version(
            url=row.url,
            version=page.version,
            run=page.run,
            until_run=page.until if page.is_good else None,
            status=page.status,
            redirect_to=page.redirect_to,
            changed_at=iso_time(page.changed_at),
            fetched_at=iso_time(page.checked_at),
            fingerprint=page.fingerprint.hex() if page.fingerprint else None,
            title=page.title,
            fields=meta.fields,
            text=_text_of(page, content),
            parts=list(origin.revision.parts) if origin else [],
            description=meta.description,
            canonical=meta.canonical,
            noindex=meta.noindex,
            content_links=None if links is None else [link_record(link) for link in links],
            data=extracted.get("data"),
            markdown=extracted.get("markdown"),
            article=extracted.get("article"),
            structured=extracted.get("structured"),
            tables=extracted.get("tables"),
            headlines=extracted.get("headlines"),
            answer=answer_of(content, meta, page.size),
            request_id=request_id(row.url_id) if row.request else None,
        )


def _versions_with_origins(db: Session, url_id: UrlId) -> tuple[list[PageVersion], dict[VersionId, Origin]]:
    versions = pages.versions(db, [url_id])
    return versions, revisions.origins(db, [(url_id, page.version) for page in versions if page.version > 1])


def _text_of(page: PageVersion, content: Content) -> str | None:
    """A JSON answer that gave nothing has none, though it is stored."""
    is_bare_json = content.json_body and not (content.extracted or content.more or content.requests)
    return content.text if page.content and not is_bare_json else None


def request_id(url_id: UrlId) -> str:
    """What tells apart the requests for one URL. It ends their key, which is a hash."""
    return url_id.key[-_REQUEST_ID_BYTES:].hex()


def _may_have_failed(row: UrlRow) -> bool:
    is_being_retried = row.attempts > 0 and row.state != State.DONE
    return row.state == State.FAILED or is_being_retried or row.reason == "hook_error"


def _record_of(row: UrlRow, sources: RecordSources) -> Record:
    site = sources.sites.get(row.url_id.site)
    record = _bare_record(row)
    record["error"] = _cause_of_wait(row, site) or sources.errors.get(row.url_id) or None
    record["found_on"], record["seed"] = sources.provenance[row.url_id]

    catch_all = None
    page = sources.pages.get(row.url_id)
    if page and not page.read_meta().wall:  # A wall's words are not the page's.
        _add_page(record, page)
        _add_content(record, page)
        if page.fingerprint and page.status < 300:
            original = sources.originals.get((row.run, page.fingerprint))
            record["duplicate_of"] = original if original != row.url else None
            catch_all = site.catch_all if site else None

    answer = sources.answers.get(row.url_id)
    if answer:
        record["redirect_to"] = answer.redirect_to
        record["fetched_at"] = iso_time(answer.checked_at)
        record["soft_404"] = is_soft_404(row, answer.read_meta(), answer.fingerprint, catch_all)
    return record


def _bare_record(row: UrlRow) -> Record:
    """What the URL's own row says. The order of the keys here is their order in exports."""
    return Record(
        url=row.url,
        state=row.state.word,
        reason=row.reason if row.reason != NOT_DUE else None,
        status=row.status,
        depth=row.depth,
        found_on=None,
        seed=None,
        request=request_record(row.request) if row.request else None,
        redirect_to=None,
        content_type=None,
        size=None,
        fetched_at=None,
        changed_at=None,
        live=None,
        fingerprint=None,
        title=None,
        description=None,
        language=None,
        canonical=None,
        noindex=None,
        nofollow=None,
        duplicate_of=None,
        soft_404=None,
        partial=None,
        error=None,
        run=row.run,
        rendered=None,
        fields=None,
        data=None,
        markdown=None,
        article=None,
        structured=None,
        tables=None,
        headlines=None,
        text=None,
        links=None,
    )


def request_record(request: HookRequest) -> RequestRecord:
    """A request as users see it."""
    return RequestRecord(method=request.method, callback=request.callback, download=request.download)


def _add_page(record: Record, page: PageVersion) -> None:
    record["content_type"] = page.content_type
    record["size"] = page.size
    record["changed_at"] = iso_time(page.changed_at)
    record["live"] = page.until is None
    record["fingerprint"] = page.fingerprint.hex() if page.fingerprint else None
    record["title"] = page.title

    meta = page.read_meta()
    record["description"] = meta.description
    record["language"] = meta.language
    record["canonical"] = meta.canonical
    record["noindex"] = meta.noindex
    record["nofollow"] = meta.nofollow
    record["partial"] = meta.partial
    record["error"] = record["error"] or meta.error or meta.render_error
    record["rendered"] = meta.rendered
    record["fields"] = meta.fields


def _add_content(record: Record, page: PageVersion) -> None:
    content = page.read_content()
    if not content:
        record["links"] = []
        return
    record["text"] = _text_of(page, content)
    record["links"] = [link_record(link) for link in content.links]

    extracted = json.decode(content.extracted) if content.extracted else {}
    record["data"] = extracted.get("data")
    record["markdown"] = extracted.get("markdown")
    record["article"] = extracted.get("article")
    record["structured"] = extracted.get("structured")
    record["tables"] = extracted.get("tables")
    record["headlines"] = extracted.get("headlines")


def _cause_of_wait(row: UrlRow, site: sites.Site | None) -> str | None:
    if row.state == State.QUEUED and site and site.blocked:
        return f"its site was given up: {site.blocked}"
    return None
