"""A crawl's seeds as a list for people to read. No index has them by URL, so each query reads them all."""

from crawler.models.session import Session

_IS_LISTED = "crawl_id = :crawl_id AND NOT dropped AND NOT single AND lower(url) LIKE :pattern ESCAPE '!'"


def count(db: Session, crawl_id: int, *, contains: str) -> int:
    """How many of the seeds that runs start from have this text in their URLs."""
    sql = f"SELECT count(*) FROM seeds WHERE {_IS_LISTED}"
    total: int = db.value(sql, crawl_id=crawl_id, pattern=_pattern(contains))
    return total


def in_order(db: Session, crawl_id: int, *, contains: str, offset: int, limit: int) -> list[str]:
    """Some of those seeds, in alphabetical order."""
    sql = f"""
        SELECT url
        FROM seeds
        WHERE {_IS_LISTED}
        ORDER BY url
        LIMIT :limit OFFSET :offset
    """
    return db.column(sql, crawl_id=crawl_id, pattern=_pattern(contains), offset=offset, limit=limit)


def _pattern(text: str) -> str:
    escaped = text.lower().replace("!", "!!").replace("%", "!%").replace("_", "!_")
    return f"%{escaped}%"
