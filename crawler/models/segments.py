"""Which segments a crawl's pages lie in, and which of them have been found damaged or missing."""

from collections.abc import Iterable

from crawler.models.batch_table import one_column
from crawler.models.session import Session

_DAMAGED = "damaged:"  # A segment's mark is a row of `facts`, named by this and the segment's name.


def extents(db: Session, crawl_id: int) -> dict[str, int]:
    """How many bytes each segment must have, to hold the records that pages point to."""
    sql = """
        SELECT segment, max(start + length)
        FROM pages
        WHERE site_id IN (SELECT id FROM sites WHERE crawl_id = :crawl_id)
        GROUP BY segment
    """
    return dict(db.rows(sql, crawl_id=crawl_id))


def mark_damaged(db: Session, names: Iterable[str], run: int) -> None:
    """Mark segments as damaged. Changed bytes show only to a reader, and fetchers look only at a segment's size.

    `run` is the number of the last run that knew nothing of it. The first mark of a segment stands.
    """
    sql = """
        INSERT INTO facts (name, value)
        SELECT name, :run FROM batch WHERE true
        ON CONFLICT DO NOTHING
    """
    db.bulk(sql, "name text", one_column(_DAMAGED + name for name in sorted(names)), run=str(run))


def damaged(db: Session, folder: str) -> dict[str, int]:
    """The marked segments below a folder of the store, each with the run that it was marked with."""
    rows = db.rows("SELECT name, value FROM facts WHERE name LIKE :pattern", pattern=f"{_DAMAGED}{folder}/%")
    return {name.removeprefix(_DAMAGED): int(run) for name, run in rows}
