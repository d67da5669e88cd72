"""The attempts that gave no page, each with its reason."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from crawler.core.records import UrlId, UrlRow
from crawler.models.session import Session
from crawler.models.url_rows import ID_COLUMNS, id_rows


class Failure(NamedTuple):
    """An attempt that gave no usable answer: a row of the table `attempts`."""

    site_id: int
    key: bytes
    run: int
    at: float
    status: int | None
    reason: str
    detail: str | None

    @classmethod
    def of(cls, row: UrlRow, at: float, status: int | None, reason: str, detail: str | None) -> "Failure":
        return cls(row.url_id.site, row.url_id.key, row.run, at=at, status=status, reason=reason, detail=detail)


def record_failures(db: Session, failures: Sequence[Failure]) -> None:
    sql = f"""
        INSERT INTO attempts ({", ".join(Failure._fields)})
        SELECT * FROM batch
    """
    db.bulk(sql, f"{ID_COLUMNS}, run int, at float8, status int, reason text, detail text", failures)


def failures(db: Session, url_ids: Collection[UrlId], limit: int) -> list[Failure]:
    """Up to `limit` failed attempts of each URL, its newest first."""
    sql = f"""
        SELECT {", ".join(Failure._fields)}
        FROM attempts
        WHERE site_id = batch.site_id AND key = batch.key
        ORDER BY id DESC
        LIMIT :limit
    """
    return [Failure(*row) for row in db.each(sql, ID_COLUMNS, id_rows(url_ids), limit=limit)]
