"""Find the canonical and hreflang targets that a report could not judge."""

import sqlite3
from typing import NamedTuple

from crawler.features.audit.schema import IS_GOOD_PAGE

# Conditions on a row of `targets`.
CANONICAL = "language IS NULL"
ALTERNATE = "language IS NOT NULL"


class UntestedTargets(NamedTuple):
    """Whether there are any, by where they are."""

    own: bool
    in_production: bool
    outside: bool


def untested_targets(db: sqlite3.Connection, where: str, production: str | None) -> UntestedTargets:
    """Those that have no row. One that a rule refused has a row, and is in `skipped`."""
    sql = f"""
        SELECT DISTINCT CASE
            WHEN host(url) IN (SELECT host FROM urls WHERE {IS_GOOD_PAGE}) THEN 'own'
            WHEN origin(url) = ? THEN 'production'
            ELSE 'outside'
        END
        FROM (SELECT DISTINCT url FROM targets WHERE {where} AND url NOT IN (SELECT url FROM urls))
        WHERE host(url) IS NOT NULL AND why_malformed(url) IS NULL AND NOT is_excluded(url)"""
    places = {place for (place,) in db.execute(sql, [production])}
    return UntestedTargets(own="own" in places, in_production="production" in places, outside="outside" in places)


def count_unread_pages(db: sqlite3.Connection) -> int:
    """The pages, and the targets of hreflang, whose own hreflang is not known."""
    sql = f"""
        SELECT count(*) FROM unread_pages JOIN urls USING (url)
        WHERE is_page OR url IN (SELECT url FROM targets WHERE {ALTERNATE})"""
    return int(db.execute(sql).fetchone()[0])
