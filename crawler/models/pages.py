"""What fetching yielded: the versions of pages, the originals among duplicates, and the attempts that gave no page."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import msgpack

from crawler.core.compression import compress, decompress
from crawler.core.records import Content, FetchResult, Meta, UrlId, Validators
from crawler.models.session import Session
from crawler.models.url_rows import ID_COLUMNS, id_rows

NO_TEXT = hashlib.sha256().digest()  # The fingerprint of a page that has only a title or links.
_ALL_VERSIONS = 2**31 - 1

_KEY_COLUMNS = f"{ID_COLUMNS}, version int"
_SAME_VERSION = "pages.site_id = batch.site_id AND pages.key = batch.key AND pages.version = batch.version"
_primary_key = attrgetter("site_id", "key", "version")

# In the order of PageVersion's fields, and with exactly the table's types, which COPY needs.
_TYPED_COLUMNS = f"""
    {_KEY_COLUMNS}, run int, until int, changed_at float8, status int2, fetched_at float8, checked_at float8,
    period float8, elapsed float8, content_type text, segment text, start int8, length int8, size int8,
    redirect_to text, fingerprint bytea, title text, meta bytea, content bytea
"""
# What a version keeps when another answer replaces it, and what extraction alone decides.
_LASTING_COLUMNS = ("site_id", "key", "version", "run", "until", "changed_at")
_EXTRACTED_COLUMNS = ("size", "redirect_to", "fingerprint", "title", "meta", "content")

_content_decoder = msgpack.Decoder(Content)
_meta_decoder = msgpack.Decoder(Meta)


class PageVersion(NamedTuple):
    """One state of a page: a row of the table `pages`, where its columns are explained."""

    site_id: int
    key: bytes
    version: int
    run: int
    until: int | None
    changed_at: float
    status: int
    fetched_at: float
    checked_at: float
    period: float | None
    elapsed: float
    content_type: str | None
    segment: str
    start: int
    length: int
    size: int | None = None
    redirect_to: str | None = None
    fingerprint: bytes | None = None
    title: str | None = None
    meta: bytes = msgpack.encode(Meta())
    content: bytes | None = None  # Last, so that a query can leave it out.

    @classmethod
    def of(
        cls, entry: FetchResult, status: int, media_type: str | None, segment: str, *, is_live: bool, **columns: Any
    ) -> "PageVersion":
        """An answer as its URL's first version. `columns` are what was extracted from it."""
        row = entry.row
        return cls(
            site_id=row.url_id.site,
            key=row.url_id.key,
            version=1,
            run=row.run,
            until=None if is_live else row.run,
            changed_at=entry.at,
            status=status,
            fetched_at=entry.at,
            checked_at=entry.at,
            period=None,
            elapsed=entry.elapsed,
            content_type=media_type,
            segment=segment,
            start=entry.offset,
            length=entry.length,
            **columns,
        )

    @property
    def url_id(self) -> UrlId:
        return UrlId(self.site_id, self.key)

    @property
    def is_good(self) -> bool:
        """Whether it is a page, and not a redirect, an error or a wall."""
        meta = self.read_meta()
        return self.status < 300 and not (meta.soft_404 or meta.wall or meta.in_doubt)

    def read_meta(self) -> Meta:
        return _meta_decoder.decode(self.meta)

    def validators(self) -> Validators:
        """What a fetcher needs to ask whether the page has changed."""
        meta = self.read_meta()
        return Validators(
            etag=meta.etag, last_modified=meta.last_modified, digest=meta.digest, fetched_at=self.fetched_at
        )

    def read_content(self) -> Content | None:
        if not self.content:
            return None
        return _content_decoder.decode(decompress(self.content))

    def read_text(self) -> str:
        content = self.read_content()
        return content.text if content else ""

    def read_page_text(self) -> str:
        """The text by which the crawl judges it, whatever --content says."""
        content = self.read_content()
        return content.page_text if content else ""

    @property
    def page_fingerprint(self) -> bytes | None:
        """The fingerprint of that text."""
        return self.read_meta().default_fingerprint or self.fingerprint


def pack(content: Content) -> bytes:
    """A page's content as its column holds it."""
    return compress(msgpack.encode(content))


def record(db: Session, pages: Sequence[PageVersion]) -> None:
    """Add versions, or replace those with the same numbers. A replaced one keeps the span of runs that it covers."""
    replaced = [name for name in PageVersion._fields if name not in _LASTING_COLUMNS]
    assignments = ", ".join(f"{name} = excluded.{name}" for name in replaced)
    sql = f"""
        INSERT INTO pages ({", ".join(PageVersion._fields)})
        SELECT * FROM batch WHERE true
        ON CONFLICT (site_id, key, version) DO UPDATE
        SET {assignments}
    """
    db.bulk(sql, _TYPED_COLUMNS, _in_lock_order(pages))


def record_firsts(db: Session, pages: Sequence[PageVersion]) -> None:
    """Do as `record` does, but quicker, for URLs that are not known to have a page."""
    if not db.copy("pages", _TYPED_COLUMNS, _in_lock_order(pages)):
        record(db, pages)


def confirm(db: Session, pages: Sequence[PageVersion]) -> None:
    """Note that these versions have been seen again, without writing their content anew."""
    sql = f"""
        UPDATE pages
        SET checked_at = batch.checked_at, period = batch.period, meta = batch.meta
        FROM batch
        WHERE {_SAME_VERSION}
    """
    rows = [(*_primary_key(page), page.checked_at, page.period, page.meta) for page in _in_lock_order(pages)]
    db.bulk(sql, f"{_KEY_COLUMNS}, checked_at float8, period float8, meta bytea", rows)


def revise(db: Session, pages: Sequence[PageVersion]) -> None:
    """Replace what was extracted, unless the URL has been fetched again meanwhile."""
    assignments = ", ".join(f"{name} = batch.{name}" for name in _EXTRACTED_COLUMNS)
    sql = f"""
        UPDATE pages
        SET {assignments}
        FROM batch
        WHERE {_SAME_VERSION} AND pages.fetched_at = batch.fetched_at
    """
    db.bulk(sql, _TYPED_COLUMNS, _in_lock_order(pages))


def retire(db: Session, pages: Sequence[PageVersion], run: int) -> set[UrlId]:
    """Mark these versions as no longer live from `run` on. Returns the URLs whose versions were live until now."""
    sql = f"""
        UPDATE pages
        SET until = :run
        FROM batch
        WHERE {_SAME_VERSION} AND until IS NULL
        RETURNING pages.site_id, pages.key
    """
    retired = db.bulk(sql, _KEY_COLUMNS, sorted(map(_primary_key, pages)), run=run)
    return {UrlId(site_id, key) for site_id, key in retired}


def move(db: Session, pages: Sequence[PageVersion]) -> None:
    """Point versions at the segment that their records were copied to, unless they have been fetched again."""
    sql = f"""
        UPDATE pages
        SET segment = batch.segment, start = batch.start
        FROM batch
        WHERE {_SAME_VERSION} AND pages.fetched_at = batch.fetched_at
    """
    rows = [(*_primary_key(page), page.fetched_at, page.segment, page.start) for page in _in_lock_order(pages)]
    db.bulk(sql, f"{_KEY_COLUMNS}, fetched_at float8, segment text, start int8", rows)


def drop(db: Session, pages: Sequence[PageVersion]) -> None:
    """Delete these versions."""
    sql = """
        DELETE FROM pages
        WHERE (site_id, key, version) IN (SELECT * FROM batch)
    """
    db.bulk(sql, _KEY_COLUMNS, sorted(map(_primary_key, pages)))


def drop_refusals(db: Session, url_ids: Collection[UrlId], run: int) -> None:
    """Delete the refusals and redirects that one run got for these URLs, which are to be asked for again."""
    sql = """
        DELETE FROM pages
        WHERE (site_id, key) IN (SELECT * FROM batch) AND run = :run AND status >= 300
    """
    db.bulk(sql, ID_COLUMNS, id_rows(url_ids), run=run)


def _in_lock_order(pages: Iterable[PageVersion]) -> list[PageVersion]:
    return sorted(pages, key=_primary_key)


def versions(db: Session, url_ids: Collection[UrlId], *, with_content: bool = True) -> list[PageVersion]:
    """All the versions of these URLs. Each URL's newest comes first."""
    return _select(db, url_ids, limit=_ALL_VERSIONS, with_content=with_content)


def latest(db: Session, url_ids: Collection[UrlId], *, with_content: bool = True) -> dict[UrlId, PageVersion]:
    """Each URL's last answer, good or not."""
    return _by_url(_select(db, url_ids, limit=1, with_content=with_content))


def live(db: Session, url_ids: Collection[UrlId], *, with_content: bool = True) -> dict[UrlId, PageVersion]:
    """Each URL's last good answer, unless it has been removed."""
    return _by_url(_select(db, url_ids, where="until IS NULL", limit=1, with_content=with_content))


def live_from_latest(
    db: Session, last: Mapping[UrlId, PageVersion], *, with_content: bool = True
) -> dict[UrlId, PageVersion]:
    """What `live` gives, for a caller that has the `latest` versions. Those are nearly always the live ones."""
    already_live = {url_id: page for url_id, page in last.items() if page.until is None}
    may_have_older = [url_id for url_id, page in last.items() if page.until is not None and page.version > 1]
    return already_live | live(db, may_have_older, with_content=with_content)


def as_of(db: Session, url_ids: Collection[UrlId], run: int, *, with_content: bool = True) -> dict[UrlId, PageVersion]:
    """The versions that were live when a run ended."""
    was_live = "run <= :run AND (until IS NULL OR until > :run)"
    return _by_url(_select(db, url_ids, where=was_live, run=run, limit=1, with_content=with_content))


def _select(
    db: Session, url_ids: Collection[UrlId], *, where: str = "true", limit: int, with_content: bool, **values: int
) -> list[PageVersion]:
    """Of each URL, the newest `limit` versions that meet a condition."""
    columns = PageVersion._fields if with_content else PageVersion._fields[:-1]
    sql = f"""
        SELECT {", ".join(columns)}
        FROM pages
        WHERE site_id = batch.site_id AND key = batch.key AND {where}
        ORDER BY version DESC
        LIMIT :limit
    """
    return [PageVersion(*row) for row in db.each(sql, ID_COLUMNS, id_rows(url_ids), limit=limit, **values)]


def _by_url(pages: Iterable[PageVersion]) -> dict[UrlId, PageVersion]:
    return {page.url_id: page for page in pages}


def count_live(db: Session, site: int) -> int:
    """How many pages a site has now."""
    sql = """
        SELECT count(*)
        FROM pages
        WHERE site_id = :site_id AND until IS NULL
    """
    return int(db.value(sql, site_id=site))
