"""Pages that may be behind a wall, until the end of their run decides."""

from collections.abc import Collection

from crawler.core.records import UrlId
from crawler.models.session import Session


def add(db: Session, crawl_id: int, url_ids: Collection[UrlId]) -> None:
    sql = "INSERT INTO doubts SELECT :id, site_id, key FROM batch WHERE true ON CONFLICT DO NOTHING"
    db.bulk(sql, "site_id int, key bytea", sorted((url_id.site, url_id.key) for url_id in url_ids), id=crawl_id)


def exist(db: Session, crawl_id: int) -> bool:
    return bool(db.rows("SELECT 1 FROM doubts WHERE crawl_id = :id LIMIT 1", id=crawl_id))


def site_ids(db: Session, crawl_id: int) -> list[int]:
    return [site for (site,) in db.rows("SELECT DISTINCT site_id FROM doubts WHERE crawl_id = :id", id=crawl_id)]


def after(db: Session, crawl_id: int, last: UrlId, limit: int) -> list[UrlId]:
    """The next few of one site."""
    sql = "SELECT key FROM doubts WHERE crawl_id = :id AND site_id = :site AND key > :key ORDER BY key LIMIT :limit"
    return [UrlId(last.site, key) for (key,) in db.rows(sql, id=crawl_id, site=last.site, key=last.key, limit=limit)]


def clear(db: Session, crawl_id: int) -> None:
    db.rows("DELETE FROM doubts WHERE crawl_id = :id", id=crawl_id)
