"""Fair samples of a site's live pages. Keys are hashes, so those with the lowest are one."""

from collections import defaultdict
from collections.abc import Collection

from crawler.models.batch_table import one_column
from crawler.models.pages import PageVersion
from crawler.models.session import Session

_COUNTED_PAGES = 32


def live_pages(db: Session, site_id: int, after: bytes, limit: int) -> list[PageVersion]:
    """A site's live pages with the next keys `after` this one, in their order and without their content."""
    sql = f"""
        SELECT {", ".join(PageVersion._fields[:-1])}
        FROM pages
        WHERE site_id = :site_id AND key > :after AND until IS NULL
        ORDER BY key
        LIMIT :limit
    """
    return [PageVersion(*row) for row in db.rows(sql, site_id=site_id, after=after, limit=limit)]


def sizes(db: Session, site_ids: Collection[int]) -> dict[int, int]:
    """About how many live pages each site has, if any. A few are counted, and more are judged by how dense keys are."""
    sql = f"""
        SELECT site_id, key
        FROM pages
        WHERE site_id = batch.id AND until IS NULL
        ORDER BY key
        LIMIT {_COUNTED_PAGES}
    """
    keys = defaultdict(list)
    for site_id, key in db.each(sql, "id int", one_column(site_ids)):
        keys[site_id].append(key)
    return {site_id: _size(lowest) for site_id, lowest in keys.items()}


def _size(lowest_keys: list[bytes]) -> int:
    if len(lowest_keys) < _COUNTED_PAGES:
        return len(lowest_keys)
    last = max(lowest_keys)
    return (_COUNTED_PAGES << 8 * len(last)) // int.from_bytes(last)
