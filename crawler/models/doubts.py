"""Pages that may be behind a wall, until the end of their run decides."""

from collections.abc import Collection

from crawler.core.records import UrlId
from crawler.models.session import Session
from crawler.models.url_rows import ID_COLUMNS, id_rows


def add(db: Session, crawl_id: int, url_ids: Collection[UrlId]) -> None:
    """Put these pages in doubt."""
    sql = """
        INSERT INTO doubts
        SELECT :crawl_id, site_id, key FROM batch WHERE true
        ON CONFLICT DO NOTHING
    """
    db.bulk(sql, ID_COLUMNS, id_rows(url_ids), crawl_id=crawl_id)


def exist(db: Session, crawl_id: int) -> bool:
    """Whether any of a crawl's pages is in doubt."""
    return db.exists("SELECT 1 FROM doubts WHERE crawl_id = :crawl_id LIMIT 1", crawl_id=crawl_id)


def site_ids(db: Session, crawl_id: int) -> list[int]:
    """The sites that have pages in doubt."""
    return db.column("SELECT DISTINCT site_id FROM doubts WHERE crawl_id = :crawl_id", crawl_id=crawl_id)


def after(db: Session, crawl_id: int, last: UrlId, limit: int) -> list[UrlId]:
    """The next pages in doubt on the site of `last`, in the order of their keys."""
    sql = """
        SELECT key
        FROM doubts
        WHERE crawl_id = :crawl_id AND site_id = :site_id AND key > :last_key
        ORDER BY key
        LIMIT :limit
    """
    keys = db.column(sql, crawl_id=crawl_id, site_id=last.site, last_key=last.key, limit=limit)
    return [UrlId(last.site, key) for key in keys]


def clear(db: Session, crawl_id: int) -> None:
    """Forget all of a crawl's doubts."""
    db.execute("DELETE FROM doubts WHERE crawl_id = :crawl_id", crawl_id=crawl_id)
