"""A record for every URL of a crawl, whatever its state, with the latest page that it gave."""

from collections.abc import Iterator
from typing import NamedTuple, NotRequired

from typing_extensions import TypedDict

from crawler.core.records import Link, Meta, Ref, Row
from crawler.core.states import State
from crawler.models import frontier, pages, scans, sites
from crawler.models.database import Database
from crawler.models.pages import Page
from crawler.models.session import Session
from crawler.reports.times import iso_time
from crawler.rules.listing import is_soft_404

_CHUNK = 200


class LinkRecord(TypedDict):
    url: str
    kind: str
    text: str
    fragment: NotRequired[str]
    nofollow: NotRequired[bool]
    insecure: NotRequired[bool]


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
    text: str | None
    links: list[LinkRecord] | None


class _Lookups(NamedTuple):
    pages: dict[Ref, Page]
    parents: dict[Ref, str]
    originals: dict[tuple[int, bytes], str]
    errors: dict[Ref, str | None]
    sites: dict[int, sites.Site]


def records(database: Database, crawl_id: int) -> Iterator[Record]:
    for rows in scans.urls(database, crawl_id, _CHUNK):
        yield from records_of(database.read(look_up, crawl_id, rows), rows)


def look_up(db: Session, crawl_id: int, rows: list[Row], *, with_content: bool = True) -> _Lookups:
    stored = pages.latest(db, [row.ref for row in rows], with_content=with_content)
    troubled = [row.ref for row in rows if row.attempts and row.state != State.DONE]
    return _Lookups(
        stored,
        {row.ref: row.url for row in frontier.read(db, {row.parent for row in rows if row.parent})},
        pages.originals(db, crawl_id, {(page.run, page.fingerprint) for page in stored.values() if page.fingerprint}),
        {Ref(failure.site_id, failure.key): failure.detail for failure in pages.failures(db, troubled, 1)},
        sites.get(db, {row.ref.site for row in rows}),
    )


def records_of(found: _Lookups, rows: list[Row]) -> Iterator[Record]:
    for row in rows:
        page = found.pages.get(row.ref)
        meta, content = (page.read_meta(), page.read_content()) if page else (Meta(), None)
        is_good = bool(page and page.fingerprint and page.status < 300)
        original = found.originals.get((page.run, page.fingerprint)) if is_good and page and page.fingerprint else None
        site = found.sites.get(row.ref.site)
        catch_all = site.catch_all if site and is_good else None
        yield Record(
            url=row.url,
            state=row.state.word,
            reason=row.reason,
            status=row.status,
            depth=row.depth,
            found_on=found.parents.get(row.parent) if row.parent else None,
            redirect_to=page.redirect_to if page else None,
            content_type=page.content_type if page else None,
            size=page.size if page else None,
            fetched_at=iso_time(page.fetched_at) if page else None,
            fingerprint=page.fingerprint.hex() if page and page.fingerprint else None,
            title=page.title if page else None,
            description=meta.description,
            language=meta.language,
            canonical=meta.canonical,
            noindex=meta.noindex if page else None,
            nofollow=meta.nofollow if page else None,
            duplicate_of=original if original != row.url else None,
            soft_404=is_soft_404(row, meta, page.fingerprint, catch_all) if page else None,
            partial=meta.partial if page else None,
            error=found.errors.get(row.ref),
            run=row.run,
            text=content.text if content else None,
            links=[_link(link) for link in (content.links if content else ())] if page else None,
        )


def _link(link: Link) -> LinkRecord:
    record: LinkRecord = {"url": link.url, "kind": link.kind, "text": link.text}
    if link.fragment:
        record["fragment"] = link.fragment
    if link.nofollow:
        record["nofollow"] = True
    if link.insecure:
        record["insecure"] = True
    return record
