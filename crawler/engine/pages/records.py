"""A record for every URL of a crawl, whatever its state, with the last good page that it gave."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import json
from typing_extensions import TypedDict

from crawler.core.extracts import Article, Headline, Structured, Table
from crawler.core.records import LinkRecord, Meta, UrlId, UrlRow, Value, link_record
from crawler.core.states import NOT_DUE, State
from crawler.core.times import iso_time
from crawler.models import frontier, pages, sites
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.rules.searchable import is_soft_404


class Record(TypedDict):
    url: str
    state: str
    reason: str | None
    status: int | None
    depth: int | None
    found_on: str | None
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


class _Lookups(NamedTuple):
    answers: dict[UrlId, PageVersion]
    pages: dict[UrlId, PageVersion]  # The last good one, unless that has been removed.
    parents: dict[UrlId, str]
    originals: dict[tuple[int, bytes], str]
    errors: dict[UrlId, str | None]
    sites: dict[int, sites.Site]


def look_up(db: Session, crawl_id: int, rows: list[UrlRow], *, with_content: bool = True) -> _Lookups:
    answers = pages.latest(db, [row.url_id for row in rows], with_content=with_content)
    stored = answers | pages.standing(db, answers, with_content=with_content)
    texts = {(row.run, mark) for row in rows if row.url_id in stored and (mark := stored[row.url_id].fingerprint)}
    troubled = [row.url_id for row in rows if _may_have_failed(row)]
    return _Lookups(
        answers,
        stored,
        {row.url_id: row.url for row in frontier.read(db, {row.parent for row in rows if row.parent})},
        pages.originals(db, crawl_id, texts),
        {UrlId(failure.site_id, failure.key): failure.detail for failure in pages.failures(db, troubled, 1)},
        sites.get(db, {row.url_id.site for row in rows}),
    )


def _may_have_failed(row: UrlRow) -> bool:
    return row.state == State.FAILED or (row.attempts > 0 and row.state != State.DONE) or row.reason == "hook_error"


def records_of(found: _Lookups, rows: list[UrlRow]) -> Iterator[Record]:
    for row in rows:
        answer, page = found.answers.get(row.url_id), found.pages.get(row.url_id)
        if page and page.read_meta().wall:  # Its words are not the page's.
            page = None
        meta, content = (page.read_meta(), page.read_content()) if page else (Meta(), None)
        is_good = bool(page and page.fingerprint and page.status < 300)
        original = found.originals.get((row.run, page.fingerprint)) if is_good and page and page.fingerprint else None
        site = found.sites.get(row.url_id.site)
        catch_all = site.catch_all if site and is_good else None
        extracted = json.decode(content.extracted) if content and content.extracted else {}
        yield Record(
            url=row.url,
            state=row.state.word,
            reason=row.reason if row.reason != NOT_DUE else None,
            status=row.status,
            depth=row.depth,
            found_on=found.parents.get(row.parent) if row.parent else None,
            redirect_to=answer.redirect_to if answer else None,
            content_type=page.content_type if page else None,
            size=page.size if page else None,
            fetched_at=iso_time(answer.checked_at) if answer else None,
            changed_at=iso_time(page.changed_at) if page else None,
            live=page.until is None if page else None,
            fingerprint=page.fingerprint.hex() if page and page.fingerprint else None,
            title=page.title if page else None,
            description=meta.description,
            language=meta.language,
            canonical=meta.canonical,
            noindex=meta.noindex if page else None,
            nofollow=meta.nofollow if page else None,
            duplicate_of=original if original != row.url else None,
            soft_404=is_soft_404(row, answer.read_meta(), answer.fingerprint, catch_all) if answer else None,
            partial=meta.partial if page else None,
            error=_cause_of_wait(row, site) or found.errors.get(row.url_id) or meta.error or meta.render_error,
            run=row.run,
            rendered=meta.rendered if page else None,
            fields=meta.fields if page else None,
            data=extracted.get("data"),
            markdown=extracted.get("markdown"),
            article=extracted.get("article"),
            structured=extracted.get("structured"),
            tables=extracted.get("tables"),
            headlines=extracted.get("headlines"),
            text=content.text if content else None,
            links=[link_record(link) for link in (content.links if content else ())] if page else None,
        )


def _cause_of_wait(row: UrlRow, site: sites.Site | None) -> str | None:
    if row.state == State.QUEUED and site and site.blocked:
        return f"its site was given up: {site.blocked}"
    return None


class Version(TypedDict):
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


def versions_of(database: Database, row: UrlRow) -> Iterator[Version]:
    """The oldest first."""
    for page in database.read(pages.versions, [row.url_id])[::-1]:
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
            fields=page.read_meta().fields,
            text=content.text if (content := page.read_content()) else None,
        )
