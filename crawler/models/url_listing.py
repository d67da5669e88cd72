"""Read the few columns by which a crawl's pages are listed, for those that meet some conditions.

No index has them in any useful order, because one on the URL would add half to the table. So this reads them all.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from crawler.core.chunks import chunks
from crawler.core.states import Kind, State
from crawler.models import scans
from crawler.models.database import Database
from crawler.models.session import Rows, Session

_SITES_PER_QUERY = 200
_FIRST_ROWS = 50  # Of each of those sites. One that has more is then read alone.
_ROWS_PER_QUERY = 10_000
_LONGEST_PATTERN = 100

# The statuses for which a URL fails. One that has failed for another reason may have any status beside it.
_HAS_FAILED_BY_STATUS = f"state = {State.FAILED.value} AND (status >= 500 OR status IN (408, 429))"


class Conditions(NamedTuple):
    """Which pages to list. What is empty lets all pass."""

    runs: range  # The last run that reached it is one of these.
    states: Collection[State] = ()
    statuses: Collection[range] = ()  # With no `states`, the status must be what became of the URL.
    reason: str = ""
    text: str = ""  # In lower case. This only leaves out URLs that plainly lack it: the caller must test the rest.


def matching(database: Database, crawl_id: int, conditions: Conditions, rank: str) -> Iterator[Rows]:
    """Chunks of rows in no order, each with the number that the SQL `rank` gives, the URL, the key and the site's id.

    They come from many short queries, because an open snapshot would slow the queue down.
    """
    sql = f"""
        SELECT {rank}, url, key, site_id
        FROM urls
        WHERE site_id = batch.id AND key > batch.after AND {_where(conditions)}
        ORDER BY key
        LIMIT :limit
    """
    values = {
        "first_run": conditions.runs.start,
        "next_run": conditions.runs.stop,
        "reason": conditions.reason,
        "pattern": _like_pattern(conditions.text),
    }

    def read(db: Session, starts: list[tuple[int, bytes]], limit: int) -> Rows:
        return db.each(sql, "id int, after bytea", starts, limit=limit, **values)

    for sites in chunks(scans.sites_from(database, crawl_id, first_origin=""), _SITES_PER_QUERY):
        rows = database.read(read, [(site_id, b"") for site_id, _ in sites], _FIRST_ROWS)
        yield rows
        for site_id, last_key in _full_sites(rows):
            while more := database.read(read, [(site_id, last_key)], _ROWS_PER_QUERY):
                yield more
                if len(more) < _ROWS_PER_QUERY:
                    break
                last_key = more[-1][2]


def _full_sites(rows: Rows) -> list[tuple[int, bytes]]:
    """The sites that gave as many first rows as were asked for, each with its last key."""
    keys_by_site: dict[int, list[bytes]] = {}
    for _, _, key, site_id in rows:
        keys_by_site.setdefault(site_id, []).append(key)
    return [(site_id, max(keys)) for site_id, keys in keys_by_site.items() if len(keys) == _FIRST_ROWS]


def _where(conditions: Conditions) -> str:
    """`+ 0` keeps the planner from choosing an index on the state in place of the key."""
    clauses = [f"kind + 0 = {Kind.PAGE.value}", "run >= :first_run", "run < :next_run"]
    if conditions.states:
        states = ", ".join(f"{state:d}" for state in sorted(conditions.states))
        clauses.append(f"state + 0 IN ({states})")
    elif conditions.statuses:
        clauses.append(f"(state = {State.DONE.value} OR {_HAS_FAILED_BY_STATUS})")
    if conditions.statuses:
        spans = " OR ".join(f"status BETWEEN {span[0]:d} AND {span[-1]:d}" for span in conditions.statuses)
        clauses.append(f"({spans})")
    if conditions.reason:
        clauses.append("reason = :reason")
    if conditions.text:
        clauses.append("(url LIKE '%!%%' ESCAPE '!' OR url LIKE '%xn--%' OR lower(url) LIKE :pattern)")
    return " AND ".join(clauses)


def _like_pattern(text: str) -> str:
    """A pattern for any URL that holds the text. `_` stands for whatever LIKE might read in a way of its own."""
    plain = re.sub(r"[^a-z0-9/.-]", "_", text[:_LONGEST_PATTERN])
    return f"%{plain}%"
