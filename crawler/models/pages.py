"""What fetching yielded: pages, and the attempts that gave none."""

import hashlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import msgpack

from crawler.core.packing import compress, decompress
from crawler.core.records import Content, Meta, Ref
from crawler.models.frontier import REF, pairs
from crawler.models.session import Session

_TYPED = f"""
    {REF}, run int, status int, fetched_at float8, elapsed float8, content_type text, segment text, start int8,
    length int8, size int8, redirect_to text, fingerprint bytea, title text, meta bytea, content bytea"""
NO_TEXT = hashlib.sha256().digest()  # The fingerprint of a page that has only a title or links.
_content, _meta = msgpack.Decoder(Content), msgpack.Decoder(Meta)


class Page(NamedTuple):
    site_id: int
    key: bytes
    run: int
    status: int
    fetched_at: float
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

    def read_meta(self) -> Meta:
        return _meta.decode(self.meta)

    def read_content(self) -> Content | None:
        return _content.decode(decompress(self.content)) if self.content else None


class Failure(NamedTuple):
    site_id: int
    key: bytes
    run: int
    at: float
    status: int | None
    reason: str
    detail: str | None


def pack(content: Content) -> bytes:
    return compress(msgpack.encode(content))


def record(db: Session, pages: Sequence[Page]) -> None:
    """A run has one answer for a URL, so one that was asked for again replaces the first."""
    sql = f"""
        INSERT INTO pages ({", ".join(Page._fields)}) SELECT * FROM batch WHERE true ON CONFLICT (site_id, key, run)
        DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in Page._fields[3:])}"""
    db.bulk(sql, _TYPED, pages)


def revise(db: Session, pages: Sequence[Page]) -> None:
    """Replace what was extracted, unless the URL has been fetched again meanwhile."""
    sql = f"""
        UPDATE pages SET {", ".join(f"{name} = batch.{name}" for name in Page._fields[10:])} FROM batch
        WHERE {" AND ".join(f"pages.{name} = batch.{name}" for name in ("site_id", "key", "run", "segment"))}"""
    db.bulk(sql, _TYPED, sorted(pages, key=lambda page: page[:3]))


def existing(db: Session, refs: Collection[Ref]) -> list[Ref]:
    sql = "SELECT site_id, key FROM pages WHERE site_id = batch.site_id AND key = batch.key LIMIT 1"
    return [Ref(*row) for row in db.each(sql, REF, pairs(refs))]


def fetched_before(db: Session, refs: Collection[Ref], run: int, time: float) -> list[Ref]:
    sql = """
        SELECT site_id, key FROM pages
        WHERE site_id = batch.site_id AND key = batch.key AND run = :run AND fetched_at < :time"""
    return [Ref(*row) for row in db.each(sql, REF, pairs(refs), run=run, time=time)]


def forget_originals(db: Session, run_id: int) -> None:
    db.rows("DELETE FROM originals WHERE run_id = :id", id=run_id)


def forget(db: Session, refs: Collection[Ref], run: int) -> None:
    sql = "DELETE FROM pages WHERE (site_id, key, run) IN (SELECT site_id, key, :run FROM batch)"
    db.bulk(sql, REF, pairs(refs), run=run)


def latest(db: Session, refs: Collection[Ref], *, with_content: bool = True) -> dict[Ref, Page]:
    sql = f"""
        SELECT {", ".join(Page._fields if with_content else Page._fields[:-1])} FROM pages
        WHERE site_id = batch.site_id AND key = batch.key ORDER BY run DESC LIMIT 1"""
    return {Ref(row[0], row[1]): Page(*row) for row in db.each(sql, REF, pairs(refs))}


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


def failures(db: Session, refs: Collection[Ref], limit: int) -> list[Failure]:
    """The newest for each URL."""
    sql = f"""
        SELECT {", ".join(Failure._fields)} FROM attempts WHERE site_id = batch.site_id AND key = batch.key
        ORDER BY id DESC LIMIT :limit"""
    return [Failure(*row) for row in db.each(sql, REF, pairs(refs), limit=limit)]
