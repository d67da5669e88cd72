"""What fetching yielded: pages, and the attempts that gave none."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import msgpack

from crawler.core.compression import compress, decompress
from crawler.core.records import Content, FetchResult, Meta, UrlId, UrlRow, Validators
from crawler.models.frontier import REF, pairs
from crawler.models.session import Session

_TYPED = f"""
    {REF}, version int, run int, until int, changed_at float8, status int2, fetched_at float8, checked_at float8,
    period float8, elapsed float8, content_type text, segment text, start int8, length int8, size int8,
    redirect_to text, fingerprint bytea, title text, meta bytea, content bytea"""
_SAME = " AND ".join(f"pages.{name} = batch.{name}" for name in ("site_id", "key", "version"))
NO_TEXT = hashlib.sha256().digest()  # The fingerprint of a page that has only a title or links.
_content, _meta = msgpack.Decoder(Content), msgpack.Decoder(Meta)


class PageVersion(NamedTuple):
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
    content: bytes | None = None

    @classmethod
    def of(
        cls, entry: FetchResult, status: int, media_type: str | None, segment: str, *, is_live: bool, **columns: Any
    ) -> "PageVersion":
        """An answer as its URL's first version."""
        row, at = entry.row, entry.at
        life = (1, row.run, None if is_live else row.run, at, status, at, at, None)
        record = (entry.elapsed, media_type, segment, entry.offset, entry.length)
        return cls(row.url_id.site, row.url_id.key, *life, *record, **columns)

    @property
    def url_id(self) -> UrlId:
        return UrlId(self.site_id, self.key)

    @property
    def is_good(self) -> bool:
        """A page, and not a redirect, an error or a wall."""
        meta = self.read_meta()
        return self.status < 300 and not (meta.soft_404 or meta.wall or meta.in_doubt)

    def read_meta(self) -> Meta:
        return _meta.decode(self.meta)

    def validators(self) -> Validators:
        meta = self.read_meta()
        return Validators(
            etag=meta.etag, last_modified=meta.last_modified, digest=meta.digest, fetched_at=self.fetched_at
        )

    def read_content(self) -> Content | None:
        return _content.decode(decompress(self.content)) if self.content else None

    def read_text(self) -> str:
        content = self.read_content()
        return content.text if content else ""


class Failure(NamedTuple):
    site_id: int
    key: bytes
    run: int
    at: float
    status: int | None
    reason: str
    detail: str | None

    @classmethod
    def of(cls, row: UrlRow, at: float, status: int | None, reason: str, detail: str | None) -> "Failure":
        return cls(row.url_id.site, row.url_id.key, row.run, at, status, reason, detail)


def pack(content: Content) -> bytes:
    return compress(msgpack.encode(content))


def record(db: Session, pages: Sequence[PageVersion]) -> None:
    """Add versions, or replace those with the same numbers."""
    sql = f"""
        INSERT INTO pages ({", ".join(PageVersion._fields)}) SELECT * FROM batch WHERE true
        ON CONFLICT (site_id, key, version) DO UPDATE SET
            {", ".join(f"{name} = excluded.{name}" for name in PageVersion._fields[6:])}"""
    db.bulk(sql, _TYPED, _in_order(pages))


def record_firsts(db: Session, pages: Sequence[PageVersion]) -> None:
    """The same, for URLs that are not known to have a page."""
    if not db.copy("pages", _TYPED, _in_order(pages)):
        record(db, pages)


def confirm(db: Session, pages: Sequence[PageVersion]) -> None:
    """They have been seen again."""
    sql = f"UPDATE pages SET checked_at = batch.at, period = batch.period, meta = batch.meta FROM batch WHERE {_SAME}"
    rows = [(*page[:3], page.checked_at, page.period, page.meta) for page in _in_order(pages)]
    db.bulk(sql, f"{REF}, version int, at float8, period float8, meta bytea", rows)


def revise(db: Session, pages: Sequence[PageVersion]) -> None:
    """Replace what was extracted, unless the URL has been fetched again meanwhile."""
    sql = f"""
        UPDATE pages SET {", ".join(f"{name} = batch.{name}" for name in PageVersion._fields[15:])} FROM batch
        WHERE {_SAME} AND pages.fetched_at = batch.fetched_at"""
    db.bulk(sql, _TYPED, _in_order(pages))


def retire(db: Session, pages: Sequence[PageVersion], run: int) -> set[UrlId]:
    """These versions are not the site's any more. Gives the URLs for which that is news."""
    sql = f"UPDATE pages SET until = :run FROM batch WHERE {_SAME} AND until IS NULL RETURNING pages.site_id, pages.key"
    return {
        UrlId(*row) for row in db.bulk(sql, f"{REF}, version int", [page[:3] for page in _in_order(pages)], run=run)
    }


def move(db: Session, pages: Sequence[PageVersion]) -> None:
    """Their records have been copied to another segment."""
    sql = f"""
        UPDATE pages SET segment = batch.segment, start = batch.start FROM batch
        WHERE {_SAME} AND pages.fetched_at = batch.at"""
    rows = [(*page[:3], page.fetched_at, page.segment, page.start) for page in _in_order(pages)]
    db.bulk(sql, f"{REF}, version int, at float8, segment text, start int8", rows)


def drop(db: Session, pages: Sequence[PageVersion]) -> None:
    sql = "DELETE FROM pages WHERE (site_id, key, version) IN (SELECT * FROM batch)"
    db.bulk(sql, f"{REF}, version int", [page[:3] for page in _in_order(pages)])


def forget(db: Session, url_ids: Collection[UrlId], run: int) -> None:
    """Take back the refusals of one run."""
    sql = "DELETE FROM pages WHERE (site_id, key) IN (SELECT * FROM batch) AND run = :run AND status >= 300"
    db.bulk(sql, REF, pairs(url_ids), run=run)


def versions(
    db: Session,
    /,
    url_ids: Collection[UrlId],
    where: str = "true",
    most: int = 2**31 - 1,
    *,
    with_content: bool = True,
    **values: int,
) -> list[PageVersion]:
    """Of each URL, the newest first."""
    sql = f"""
        SELECT {", ".join(PageVersion._fields if with_content else PageVersion._fields[:-1])} FROM pages
        WHERE site_id = batch.site_id AND key = batch.key AND {where} ORDER BY version DESC LIMIT :most"""
    return [PageVersion(*row) for row in db.each(sql, REF, pairs(url_ids), most=most, **values)]


def latest(db: Session, url_ids: Collection[UrlId], *, with_content: bool = True) -> dict[UrlId, PageVersion]:
    """The last answers, good or not."""
    return {page.url_id: page for page in versions(db, url_ids, most=1, with_content=with_content)}


def live(db: Session, url_ids: Collection[UrlId], *, with_content: bool = True) -> dict[UrlId, PageVersion]:
    """The last good answers, of the URLs that have not been removed."""
    return {page.url_id: page for page in versions(db, url_ids, "until IS NULL", 1, with_content=with_content)}


def standing(db: Session, last: Mapping[UrlId, PageVersion], *, with_content: bool = True) -> dict[UrlId, PageVersion]:
    """The same, given the last answers, which are nearly always the ones."""
    doubtful = [url_id for url_id, page in last.items() if page.until is not None and page.version > 1]
    found = {url_id: page for url_id, page in last.items() if page.until is None}
    return found | live(db, doubtful, with_content=with_content)


def as_of(db: Session, url_ids: Collection[UrlId], run: int, *, with_content: bool = True) -> dict[UrlId, PageVersion]:
    """The pages that the site had when a run ended."""
    where = "run <= :run AND (until IS NULL OR until > :run)"
    return {page.url_id: page for page in versions(db, url_ids, where, 1, with_content=with_content, run=run)}


def count_live(db: Session, site: int) -> int:
    return int(db.value("SELECT count(*) FROM pages WHERE site_id = :site AND until IS NULL", site=site))


def _in_order(pages: Sequence[PageVersion]) -> list[PageVersion]:
    return sorted(pages, key=lambda page: page[:3])


def forget_originals(db: Session, crawl_id: int, first: int, last: int) -> None:
    """Of the runs with these numbers and those between."""
    sql = """
        DELETE FROM originals
        WHERE run_id IN (SELECT id FROM runs WHERE crawl_id = :id AND number BETWEEN :first AND :last)"""
    db.rows(sql, id=crawl_id, first=first, last=last)


def record_originals(db: Session, run_id: int, texts: Collection[tuple[bytes, str]]) -> None:
    """The shortest URL with a text is its original, whatever the order of fetching."""
    shortest = dict(sorted(texts, key=lambda item: (len(item[1]), item[1]), reverse=True))
    in_bytes = 'COLLATE "C"' * db.postgres
    sql = f"""
        INSERT INTO originals SELECT :run, fingerprint, url FROM batch WHERE true
        ON CONFLICT (run_id, fingerprint) DO UPDATE SET url = excluded.url
        WHERE (length(excluded.url), excluded.url {in_bytes}) < (length(originals.url), originals.url)"""
    db.bulk(sql, "fingerprint bytea, url text", sorted(shortest.items()), run=run_id)


def originals(db: Session, crawl_id: int, wanted: Collection[tuple[int, bytes]]) -> dict[tuple[int, bytes], str]:
    """The original URL for each run number and fingerprint."""
    sql = """
        SELECT number, fingerprint, url FROM runs CROSS JOIN originals
        WHERE crawl_id = :id AND number = batch.run AND run_id = runs.id AND fingerprint = batch.fingerprint"""
    return {row[:2]: row[2] for row in db.each(sql, "run int, fingerprint bytea", list(wanted), id=crawl_id)}


def record_failures(db: Session, failures: Sequence[Failure]) -> None:
    sql = f"INSERT INTO attempts ({', '.join(Failure._fields)}) SELECT * FROM batch"
    db.bulk(sql, f"{REF}, run int, at float8, status int, reason text, detail text", failures)


def failures(db: Session, url_ids: Collection[UrlId], limit: int) -> list[Failure]:
    """The newest for each URL."""
    sql = f"""
        SELECT {", ".join(Failure._fields)} FROM attempts WHERE site_id = batch.site_id AND key = batch.key
        ORDER BY id DESC LIMIT :limit"""
    return [Failure(*row) for row in db.each(sql, REF, pairs(url_ids), limit=limit)]
