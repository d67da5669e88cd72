"""The ledger of the chunks that have been given out. Its tables are explained in models/tables/chunks.py.

Every transaction that writes begins with `lock`, so entries are numbered in the order of the commits.
"""

import uuid
from collections.abc import Collection, Container, Mapping, Sequence
from typing import NamedTuple

from crawler.core.errors import NotFoundError
from crawler.core.records import UrlId
from crawler.models.batch_table import one_column
from crawler.models.session import Session
from crawler.models.url_rows import ID_COLUMNS

_OF_LEDGER = "crawl_id = :crawl_id AND size = :size"
# A page is looked up without its crawl, and with its size in the batch. While a table is new and has no statistics,
# Postgres would otherwise read the whole ledger for each page.
_PAGE_COLUMNS = f"{ID_COLUMNS}, size int"
_SAME_PAGE = "chunk_pages.site_id = batch.site_id AND chunk_pages.key = batch.key AND chunk_pages.size = batch.size"
_STATE = f"SELECT uid, mark, position, epoch, last FROM chunk_ledgers WHERE {_OF_LEDGER}"


class LedgerId(NamedTuple):
    """A crawl has a ledger for each size of chunk that has been asked for."""

    crawl_id: int
    size: int


class LedgerState(NamedTuple):
    """A row of `chunk_ledgers`."""

    uid: str
    mark: str
    position: int
    epoch: int
    last: int


class Listing(NamedTuple):
    """What decides whether a page has chunks."""

    site_id: int
    key: bytes
    url: str
    fingerprint: bytes | None
    rank: bytes
    page_fingerprint: bytes | None
    is_catch_all: bool


class Entry(NamedTuple):
    """The latest news of one chunk."""

    number: int
    url_id: UrlId
    url: str
    id: str
    hash: str | None  # None if the chunk is gone.


def sizes(db: Session, crawl_id: int) -> list[int]:
    """The sizes for which a crawl has ledgers."""
    return db.column("SELECT size FROM chunk_ledgers WHERE crawl_id = :crawl_id ORDER BY size", crawl_id=crawl_id)


def create(db: Session, ledger: LedgerId) -> None:
    """Add a ledger, unless another reader just has, or the crawl has been deleted."""
    sql = """
        INSERT INTO chunk_ledgers (crawl_id, size, uid)
        SELECT id, :size, :uid FROM crawls WHERE id = :crawl_id
        ON CONFLICT DO NOTHING
    """
    db.execute(sql, uid=uuid.uuid4().hex[:8], **ledger._asdict())


def state(db: Session, ledger: LedgerId) -> LedgerState:
    return _state(db, _STATE, ledger)


def lock(db: Session, ledger: LedgerId) -> LedgerState:
    return _state(db, f"{_STATE} FOR UPDATE", ledger)


def _state(db: Session, sql: str, ledger: LedgerId) -> LedgerState:
    row = db.row(sql, **ledger._asdict())
    if not row:
        raise NotFoundError("The crawl was deleted while its chunks were being read.")
    return LedgerState(*row)


def move(db: Session, ledger: LedgerId, *, mark: str, position: int) -> None:
    """Set a ledger's place in the event log, which begins a new epoch."""
    sql = f"""
        UPDATE chunk_ledgers
        SET mark = :mark, position = :position, epoch = epoch + 1
        WHERE {_OF_LEDGER}
    """
    db.execute(sql, mark=mark, position=position, **ledger._asdict())


def relist(db: Session, ledger: LedgerId, url_ids: Collection[UrlId], listings: Sequence[Listing]) -> None:
    """Make these pages stale and give them new listings, if any. Copies that they hide or reveal become stale too."""
    fingerprints = {listing.fingerprint for listing in listings if listing.fingerprint}
    fingerprints.update(_fingerprints(db, ledger, url_ids))
    shown_before = _originals(db, ledger, fingerprints)

    _set(db, ledger, url_ids, "fingerprint = NULL, page_fingerprint = NULL, is_catch_all = false, is_stale = true")
    sql = """
        INSERT INTO chunk_pages (crawl_id, size, site_id, key, url, fingerprint, rank, page_fingerprint, is_catch_all)
        SELECT :crawl_id, :size, * FROM batch WHERE true
        ON CONFLICT (site_id, key, size) DO UPDATE
        SET fingerprint = excluded.fingerprint,
            page_fingerprint = excluded.page_fingerprint,
            is_catch_all = excluded.is_catch_all
    """
    columns = f"{ID_COLUMNS}, url text, fingerprint bytea, rank bytea, page_fingerprint bytea, is_catch_all bool"
    db.bulk(sql, columns, listings, **ledger._asdict())

    shown_after = _originals(db, ledger, fingerprints)
    _set(db, ledger, (shown_before ^ shown_after).difference(url_ids), "is_stale = true")


def _page_rows(ledger: LedgerId, url_ids: Collection[UrlId]) -> list[tuple[int, bytes, int]]:
    return [(url_id.site, url_id.key, ledger.size) for url_id in url_ids]


def _set(db: Session, ledger: LedgerId, url_ids: Collection[UrlId], assignments: str) -> None:
    sql = f"UPDATE chunk_pages SET {assignments} FROM batch WHERE {_SAME_PAGE}"
    db.bulk(sql, _PAGE_COLUMNS, _page_rows(ledger, url_ids))


def _fingerprints(db: Session, ledger: LedgerId, url_ids: Collection[UrlId]) -> set[bytes]:
    sql = f"SELECT fingerprint FROM chunk_pages WHERE {_SAME_PAGE} LIMIT 1"
    rows = db.each(sql, _PAGE_COLUMNS, _page_rows(ledger, url_ids))
    return {fingerprint for (fingerprint,) in rows if fingerprint}


def _originals(db: Session, ledger: LedgerId, fingerprints: Collection[bytes]) -> set[UrlId]:
    """For each title and text, the one page that has its chunks."""
    sql = f"""
        SELECT site_id, key
        FROM chunk_pages
        WHERE {_OF_LEDGER} AND fingerprint = batch.fingerprint
        ORDER BY rank
        LIMIT 1
    """
    return {UrlId(*row) for row in db.each(sql, "fingerprint bytea", one_column(fingerprints), **ledger._asdict())}


def shown(db: Session, ledger: LedgerId, url_ids: Collection[UrlId]) -> dict[UrlId, str]:
    """The URLs of those of these pages that have chunks."""
    originals = _originals(db, ledger, _fingerprints(db, ledger, url_ids)).intersection(url_ids)
    sql = f"SELECT site_id, key, url FROM chunk_pages WHERE {_SAME_PAGE} LIMIT 1"
    rows = db.each(sql, _PAGE_COLUMNS, _page_rows(ledger, originals))
    return {UrlId(site_id, key): url for site_id, key, url in rows}


def catch_alls(db: Session, ledger: LedgerId, site_id: int) -> list[UrlId]:
    """A site's pages that were listed with the text that it gives for any path, or that have that text now."""
    sql = """
        SELECT site_id, key
        FROM chunk_pages
        WHERE site_id = :site_id AND size = :size
            AND (is_catch_all OR page_fingerprint = (SELECT catch_all FROM sites WHERE id = :site_id))
    """
    return [UrlId(*row) for row in db.rows(sql, site_id=site_id, size=ledger.size)]


def outdate_templates(db: Session, ledger: LedgerId, marks: Mapping[int, str]) -> None:
    """Given the mark of some sites' templates, make those of their pages stale that were cut with another."""
    sql = """
        UPDATE chunk_pages
        SET is_stale = true
        WHERE site_id = :site_id AND size = :size AND template != :mark AND NOT is_stale
    """
    for site_id, mark in marks.items():
        db.execute(sql, site_id=site_id, mark=mark, size=ledger.size)


def stale(db: Session, ledger: LedgerId, after: UrlId, limit: int, *, only_cut: bool) -> list[UrlId]:
    """The next pages that must be cut. With `only_cut`, those that never have been are passed over."""
    sql = f"""
        SELECT site_id, key
        FROM chunk_pages
        WHERE is_stale AND {_OF_LEDGER} AND (site_id, key) > (:site_id, :key)
            AND (template IS NOT NULL OR NOT :only_cut)
        ORDER BY site_id, key
        LIMIT :limit
    """
    rows = db.rows(sql, site_id=after.site, key=after.key, limit=limit, only_cut=only_cut, **ledger._asdict())
    return [UrlId(*row) for row in rows]


def note_cut(
    db: Session, ledger: LedgerId, templates: Mapping[UrlId, str | None], still_stale: Container[UrlId]
) -> None:
    """Note that these pages have been cut, each with the template of this mark."""
    sql = f"""
        UPDATE chunk_pages
        SET template = batch.template, is_stale = batch.is_stale
        FROM batch
        WHERE {_SAME_PAGE}
            AND (chunk_pages.is_stale OR batch.is_stale OR chunk_pages.template != batch.template)
    """
    rows = [(url_id.site, url_id.key, ledger.size, mark, url_id in still_stale) for url_id, mark in templates.items()]
    db.bulk(sql, f"{_PAGE_COLUMNS}, template text, is_stale bool", rows)


def hashes(db: Session, ledger: LedgerId, url_ids: Collection[UrlId]) -> dict[UrlId, dict[str, str]]:
    """The hash of each chunk that these pages have, by its id."""
    sql = """
        SELECT site_id, key, id, hash
        FROM chunk_entries
        WHERE site_id = batch.site_id AND key = batch.key AND size = batch.size AND hash IS NOT NULL
        ORDER BY id
    """
    found: dict[UrlId, dict[str, str]] = {url_id: {} for url_id in url_ids}
    for site_id, key, chunk_id, chunk_hash in db.each(sql, _PAGE_COLUMNS, _page_rows(ledger, url_ids)):
        found[UrlId(site_id, key)][chunk_id.hex()] = chunk_hash.hex()
    return found


def append(db: Session, ledger: LedgerId, last: int, changes: Sequence[tuple[UrlId, str, str | None]]) -> None:
    """Give chunks new hashes, or None, in entries that are numbered on from `last`. Their old entries go."""
    sql = """
        INSERT INTO chunk_entries (crawl_id, size, site_id, key, id, hash, number)
        SELECT :crawl_id, :size, * FROM batch WHERE true
        ON CONFLICT (site_id, key, size, id) DO UPDATE
        SET hash = excluded.hash, number = excluded.number
    """
    rows = [
        (url_id.site, url_id.key, bytes.fromhex(chunk_id), bytes.fromhex(chunk_hash) if chunk_hash else None, number)
        for number, (url_id, chunk_id, chunk_hash) in enumerate(changes, start=last + 1)
    ]
    db.bulk(sql, f"{ID_COLUMNS}, id bytea, hash bytea, number int8", rows, **ledger._asdict())
    db.execute(f"UPDATE chunk_ledgers SET last = :last WHERE {_OF_LEDGER}", last=last + len(rows), **ledger._asdict())


def entries(db: Session, ledger: LedgerId, after: int, limit: int) -> list[Entry]:
    """The next entries after the one with this number."""
    sql = f"""
        SELECT number, site_id, key, id, hash, (
            SELECT url FROM chunk_pages WHERE site_id = entry.site_id AND key = entry.key AND size = entry.size
        )
        FROM chunk_entries entry
        WHERE {_OF_LEDGER} AND number > :after
        ORDER BY number
        LIMIT :limit
    """
    rows = db.rows(sql, after=after, limit=limit, **ledger._asdict())
    return [
        Entry(number, UrlId(site_id, key), url, chunk_id.hex(), chunk_hash.hex() if chunk_hash else None)
        for number, site_id, key, chunk_id, chunk_hash, url in rows
    ]


def add_checkpoint(db: Session, ledger: LedgerId, position: int, number: int) -> None:
    """Note that at this place in the event log, a reader had all up to this entry. The lowest number stays."""
    lock(db, ledger)
    sql = """
        INSERT INTO chunk_checkpoints (crawl_id, size, position, number)
        VALUES (:crawl_id, :size, :position, :number)
        ON CONFLICT (crawl_id, size, position) DO UPDATE
        SET number = excluded.number
        WHERE excluded.number < chunk_checkpoints.number
    """
    db.execute(sql, position=position, number=number, **ledger._asdict())


def checkpoints_around(db: Session, ledger: LedgerId, position: int) -> tuple[int | None, int | None]:
    """The places of the last checkpoint before this place in the event log, and of the first that is not."""
    sql = f"""
        SELECT (SELECT max(position) FROM chunk_checkpoints WHERE {_OF_LEDGER} AND position < :position),
            (SELECT min(position) FROM chunk_checkpoints WHERE {_OF_LEDGER} AND position >= :position)
    """
    ((before, after),) = db.rows(sql, position=position, **ledger._asdict())
    return before, after


def least_read(db: Session, ledger: LedgerId, position: int) -> int:
    """The entry up to which every reader with a checkpoint at this place, or a later one, had all."""
    sql = f"SELECT min(number) FROM chunk_checkpoints WHERE {_OF_LEDGER} AND position >= :position"
    return int(db.value(sql, position=position, **ledger._asdict()))
