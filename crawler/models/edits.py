"""Edits that wait to be weighed against the rest of their site, before they are announced as changes."""

from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import NamedTuple

from msgspec import json

from crawler.core.compression import compress, decompress
from crawler.core.records import UrlId
from crawler.models.batch_table import one_column
from crawler.models.session import Row, Session
from crawler.models.url_rows import ID_COLUMNS
from crawler.rules.edits.sites import EditedPage

LONGEST_WAIT = 3600.0  # Seconds, in a run that goes on.

_KEY_COLUMNS = f"{ID_COLUMNS}, version int"
_SAME_ROW = """
    crawl_id = :crawl_id AND edits.site_id = batch.site_id AND edits.key = batch.key AND edits.version = batch.version
"""
_OF_SITE = "crawl_id = :crawl_id AND site_id = :site_id"
_COLUMNS = "page, version, calm_period, is_probed"
_page_decoder = json.Decoder(EditedPage)


class Step(IntEnum):
    """How far a row has come. A site's rows stay until all are announced, so that a second try weighs them alike."""

    NEW = 0
    TAKEN = 1  # It is among those that are being weighed together.
    ANNOUNCED = 2


class Waiting(NamedTuple):
    """A row of the table `edits`, where its columns are explained."""

    page: EditedPage
    version: int
    calm_period: float | None
    is_probed: bool = False

    @property
    def key(self) -> tuple[int, bytes, int]:
        return self.page.url_id.site, self.page.url_id.key, self.version


def add(db: Session, crawl_id: int, waiting: Sequence[Waiting]) -> None:
    sql = """
        INSERT INTO edits (crawl_id, site_id, key, version, at, calm_period, page)
        SELECT :crawl_id, batch.* FROM batch WHERE true
        ON CONFLICT DO NOTHING
    """
    rows = [(*each.key, each.page.changed_at, each.calm_period, compress(json.encode(each.page))) for each in waiting]
    db.bulk(sql, f"{_KEY_COLUMNS}, at float8, calm_period float8, page bytea", rows, crawl_id=crawl_id)


def exist(db: Session, crawl_id: int) -> bool:
    return db.exists("SELECT 1 FROM edits WHERE crawl_id = :crawl_id LIMIT 1", crawl_id=crawl_id)


def by_site(db: Session, crawl_id: int) -> dict[int, int]:
    """The number of rows of each site that has any."""
    sql = "SELECT site_id, count(*) FROM edits WHERE crawl_id = :crawl_id GROUP BY site_id"
    return dict(db.rows(sql, crawl_id=crawl_id))


def take(db: Session, crawl_id: int, site_id: int) -> float | None:
    """Have a site's rows weighed together, and give the time of the oldest. Once some are announced, no more join."""
    sql = f"""
        UPDATE edits
        SET step = {Step.TAKEN}
        WHERE {_OF_SITE} AND step = {Step.NEW}
            AND NOT EXISTS (SELECT 1 FROM edits WHERE {_OF_SITE} AND step = {Step.ANNOUNCED})
    """
    db.execute(sql, crawl_id=crawl_id, site_id=site_id)
    oldest: float | None = db.value(f"SELECT min(at) FROM edits WHERE {_OF_SITE}", crawl_id=crawl_id, site_id=site_id)
    return oldest


def taken_after(db: Session, crawl_id: int, last: tuple[int, bytes, int], limit: int) -> list[Waiting]:
    """The next of a site's taken rows, in the order of their keys."""
    sql = f"""
        SELECT {_COLUMNS}
        FROM edits
        WHERE {_OF_SITE} AND (key, version) > (:key, :version) AND step != {Step.NEW}
        ORDER BY key, version
        LIMIT :limit
    """
    site_id, key, version = last
    rows = db.rows(sql, crawl_id=crawl_id, site_id=site_id, key=key, version=version, limit=limit)
    return [_from_row(row) for row in rows]


def probed(db: Session, crawl_id: int, site_id: int) -> list[UrlId]:
    """A site's pages that have been queued again."""
    keys = db.column(f"SELECT key FROM edits WHERE {_OF_SITE} AND is_probed", crawl_id=crawl_id, site_id=site_id)
    return [UrlId(site_id, key) for key in keys]


def mark_probed(db: Session, crawl_id: int, waiting: Collection[Waiting]) -> None:
    sql = f"UPDATE edits SET is_probed = true FROM batch WHERE {_SAME_ROW}"
    db.bulk(sql, _KEY_COLUMNS, sorted(each.key for each in waiting), crawl_id=crawl_id)


def mark_announced(db: Session, crawl_id: int, waiting: Collection[Waiting]) -> set[tuple[int, bytes, int]]:
    """Returns the keys of those that nobody had announced yet."""
    sql = f"""
        UPDATE edits
        SET step = {Step.ANNOUNCED}
        FROM batch
        WHERE {_SAME_ROW} AND step = {Step.TAKEN}
        RETURNING edits.site_id, edits.key, edits.version
    """
    rows = db.bulk(sql, _KEY_COLUMNS, sorted(each.key for each in waiting), crawl_id=crawl_id)
    return {(site_id, key, version) for site_id, key, version in rows}


def clear_announced(db: Session, crawl_id: int, site_id: int) -> bool:
    """Returns whether there were any."""
    condition = f"{_OF_SITE} AND step = {Step.ANNOUNCED}"
    first = f"SELECT 1 FROM edits WHERE {condition} ORDER BY key, version LIMIT 1 FOR UPDATE"
    if not db.exists(first, crawl_id=crawl_id, site_id=site_id):
        return False
    db.execute(f"DELETE FROM edits WHERE {condition}", crawl_id=crawl_id, site_id=site_id)
    return True


def pop(db: Session, crawl_id: int, site_ids: Collection[int]) -> list[Waiting]:
    """Delete and give all the rows of some sites that have few."""
    sql = f"""
        DELETE FROM edits
        WHERE crawl_id = :crawl_id AND site_id IN (SELECT id FROM batch)
        RETURNING {_COLUMNS}
    """
    rows = db.bulk(sql, "id int", one_column(site_ids), crawl_id=crawl_id)
    return sorted(map(_from_row, rows), key=lambda each: each.key)


def _from_row(row: Row) -> Waiting:
    page, version, calm_period, is_probed = row
    return Waiting(_page_decoder.decode(decompress(page)), version, calm_period, bool(is_probed))
