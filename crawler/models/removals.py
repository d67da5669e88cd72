"""Pages that have vanished, until they are removed or come back."""

from collections.abc import Collection, Mapping

from crawler.core.records import UrlId
from crawler.models.session import Session

_REF = "site_id int, key bytea"


def add(db: Session, crawl_id: int, reasons: Mapping[UrlId, str]) -> None:
    sql = """
        INSERT INTO removals (crawl_id, site_id, key, reason) SELECT :id, site_id, key, reason FROM batch WHERE true
        ON CONFLICT (crawl_id, site_id, key) DO UPDATE SET reason = excluded.reason"""
    db.bulk(
        sql,
        f"{_REF}, reason text",
        sorted((url_id.site, url_id.key, why) for url_id, why in reasons.items()),
        id=crawl_id,
    )


def add_held(db: Session, crawl_id: int, url_ids: Collection[UrlId], reason: str) -> None:
    """Only `crawler confirm` removes these."""
    sql = """
        INSERT INTO removals SELECT :id, site_id, key, :reason, true FROM batch WHERE true
        ON CONFLICT (crawl_id, site_id, key) DO UPDATE SET reason = excluded.reason, held = true"""
    db.bulk(sql, _REF, sorted((url_id.site, url_id.key) for url_id in url_ids), id=crawl_id, reason=reason)


def release(db: Session, crawl_id: int, url_ids: Collection[UrlId]) -> None:
    """These have been found gone once more, so their hold is decided anew."""
    sql = """
        UPDATE removals SET held = false
        WHERE (crawl_id, site_id, key) IN (SELECT :id, site_id, key FROM batch) AND held"""
    db.bulk(sql, _REF, sorted((url_id.site, url_id.key) for url_id in url_ids), id=crawl_id)


def take(db: Session, crawl_id: int, url_ids: Collection[UrlId]) -> set[UrlId]:
    """Gives those that were there."""
    sql = """
        DELETE FROM removals WHERE (crawl_id, site_id, key) IN (SELECT :id, site_id, key FROM batch)
        RETURNING site_id, key"""
    return {
        UrlId(*row) for row in db.bulk(sql, _REF, sorted((url_id.site, url_id.key) for url_id in url_ids), id=crawl_id)
    }


def any_new(db: Session, crawl_id: int) -> bool:
    return bool(db.rows("SELECT 1 FROM removals WHERE crawl_id = :id AND NOT held LIMIT 1", id=crawl_id))


def by_site(db: Session, crawl_id: int) -> list[tuple[int, int]]:
    return db.rows("SELECT site_id, count(*) FROM removals WHERE crawl_id = :id GROUP BY site_id", id=crawl_id)


def count_for(db: Session, crawl_id: int, site: int, reasons: Collection[str]) -> int:
    sql = "SELECT reason, count(*) FROM removals WHERE crawl_id = :id AND site_id = :site GROUP BY reason"
    return sum(count for reason, count in db.rows(sql, id=crawl_id, site=site) if reason in reasons)


def some(db: Session, crawl_id: int, site: int, limit: int, *, held: bool) -> dict[UrlId, str]:
    sql = "SELECT key, reason FROM removals WHERE crawl_id = :id AND site_id = :site AND held = :held LIMIT :limit"
    return {UrlId(site, key): why for key, why in db.rows(sql, id=crawl_id, site=site, held=held, limit=limit)}


def hold(db: Session, crawl_id: int, site: int) -> None:
    db.rows(
        "UPDATE removals SET held = true WHERE crawl_id = :id AND site_id = :site AND NOT held", id=crawl_id, site=site
    )


def count_held(db: Session, crawl_id: int) -> int:
    return int(db.value("SELECT count(*) FROM removals WHERE crawl_id = :id AND held", id=crawl_id))
