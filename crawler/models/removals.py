"""Pages that have vanished, until they are removed or come back.

A run's end removes them, unless they are so many that it holds them for `crawler confirm`.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from crawler.core.records import UrlId
from crawler.models.session import Session
from crawler.models.url_rows import ID_COLUMNS, id_rows


class SiteRemovals(NamedTuple):
    """How many of a site's pages have vanished."""

    site_id: int
    pages: int


def add(db: Session, crawl_id: int, reasons: Mapping[UrlId, str]) -> None:
    """Note that these pages have vanished, and why. One that is held stays so."""
    sql = """
        INSERT INTO removals (crawl_id, site_id, key, reason)
        SELECT :crawl_id, site_id, key, reason FROM batch WHERE true
        ON CONFLICT (crawl_id, site_id, key) DO UPDATE
        SET reason = excluded.reason
    """
    rows = sorted((url_id.site, url_id.key, reason) for url_id, reason in reasons.items())
    db.bulk(sql, f"{ID_COLUMNS}, reason text", rows, crawl_id=crawl_id)


def add_held(db: Session, crawl_id: int, url_ids: Collection[UrlId], reason: str) -> None:
    """Note that these pages have vanished, and hold them."""
    sql = """
        INSERT INTO removals
        SELECT :crawl_id, site_id, key, :reason, true FROM batch WHERE true
        ON CONFLICT (crawl_id, site_id, key) DO UPDATE
        SET reason = excluded.reason, held = true
    """
    db.bulk(sql, ID_COLUMNS, id_rows(url_ids), crawl_id=crawl_id, reason=reason)


def hold(db: Session, crawl_id: int, site: int) -> None:
    """Hold all of a site's removals."""
    sql = """
        UPDATE removals
        SET held = true
        WHERE crawl_id = :crawl_id AND site_id = :site_id AND NOT held
    """
    db.execute(sql, crawl_id=crawl_id, site_id=site)


def release(db: Session, crawl_id: int, url_ids: Collection[UrlId]) -> None:
    """Stop holding pages that have been found gone once more, so that their hold is decided anew."""
    sql = """
        UPDATE removals
        SET held = false
        WHERE (crawl_id, site_id, key) IN (SELECT :crawl_id, site_id, key FROM batch) AND held
    """
    db.bulk(sql, ID_COLUMNS, id_rows(url_ids), crawl_id=crawl_id)


def take(db: Session, crawl_id: int, url_ids: Collection[UrlId]) -> set[UrlId]:
    """Take these pages off the list, and give those that were on it."""
    sql = """
        DELETE FROM removals
        WHERE (crawl_id, site_id, key) IN (SELECT :crawl_id, site_id, key FROM batch)
        RETURNING site_id, key
    """
    deleted = db.bulk(sql, ID_COLUMNS, id_rows(url_ids), crawl_id=crawl_id)
    return {UrlId(site_id, key) for site_id, key in deleted}


def any_new(db: Session, crawl_id: int) -> bool:
    """Whether the crawl has a removal that is not held."""
    sql = """
        SELECT 1
        FROM removals
        WHERE crawl_id = :crawl_id AND NOT held
        LIMIT 1
    """
    return db.exists(sql, crawl_id=crawl_id)


def by_site(db: Session, crawl_id: int) -> list[SiteRemovals]:
    """Count each site's removals, held or not."""
    sql = """
        SELECT site_id, count(*)
        FROM removals
        WHERE crawl_id = :crawl_id
        GROUP BY site_id
    """
    return [SiteRemovals(*row) for row in db.rows(sql, crawl_id=crawl_id)]


def count_for(db: Session, crawl_id: int, site: int, reasons: Collection[str]) -> int:
    """How many of a site's pages have vanished for one of these reasons."""
    sql = """
        SELECT reason, count(*)
        FROM removals
        WHERE crawl_id = :crawl_id AND site_id = :site_id
        GROUP BY reason
    """
    rows = db.rows(sql, crawl_id=crawl_id, site_id=site)
    return sum(count for reason, count in rows if reason in reasons)


def count_held(db: Session, crawl_id: int) -> int:
    """How many of a crawl's removals wait to be confirmed."""
    sql = """
        SELECT count(*)
        FROM removals
        WHERE crawl_id = :crawl_id AND held
    """
    return int(db.value(sql, crawl_id=crawl_id))


def of_site(db: Session, crawl_id: int, site: int, limit: int, *, held: bool) -> dict[UrlId, str]:
    """Up to `limit` of a site's removals that are held, or that are not, with their reasons."""
    sql = """
        SELECT key, reason
        FROM removals
        WHERE crawl_id = :crawl_id AND site_id = :site_id AND held = :held
        LIMIT :limit
    """
    rows = db.rows(sql, crawl_id=crawl_id, site_id=site, held=held, limit=limit)
    return {UrlId(site, key): reason for key, reason in rows}
