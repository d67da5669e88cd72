"""The changes between two runs, counted and put in order, a page at a time."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import json

from crawler.api.lookup import OpenCrawl
from crawler.core.results import Change
from crawler.features.changes.comparison import compare_runs
from crawler.features.changes.feed import Feed
from crawler.features.changes.readings import Rereader
from crawler.output.scratch import scratch
from crawler.rules.url_text import UrlText

KINDS = ("changed", "added", "removed")  # In the order in which they are listed, after the site-wide edits.
PAGE_SIZE = 50

_ONE_PAGE = """
    SELECT change
    FROM changes
    WHERE :kind IN (kind, '')
    ORDER BY rank, url, rowid
    LIMIT :limit OFFSET :offset
"""


class Listing(NamedTuple):
    """One page of the changes of one kind, or of all."""

    counts: dict[str, int]  # Of every kind.
    changes: list[Change]
    page: int
    pages: int


def changes_between(found: OpenCrawl, old: int, new: int, *, each_page: bool) -> Iterator[Change]:
    """What one run has changed is in the log, which is quick to read, says why pages went, and outlasts pruning."""
    if new == old + 1:
        return Feed(found.database, found.crawl).read_run(new, each_page=each_page)
    return compare_runs(found.database, found.crawl.id, old, new, Rereader(found), each_page=each_page)


def listing_of(changes: Iterable[Change], *, kind: str, contains: str, page: int) -> Listing:
    """Of the changes with `contains` in a URL. An empty `kind` is any, and a page out of range is the nearest."""
    wanted = UrlText(contains)
    chosen = (change for change in changes if any(map(wanted.is_in, change["urls"])))
    with scratch() as db:
        db.execute("CREATE TABLE changes (kind TEXT, rank INTEGER, url TEXT, change BLOB)")
        db.executemany("INSERT INTO changes VALUES (?, ?, ?, ?)", map(_row_of, chosen))
        counts = dict.fromkeys(KINDS, 0)
        counts.update(db.execute("SELECT kind, count(*) FROM changes GROUP BY kind"))

        total = counts[kind] if kind else sum(counts.values())
        pages = max(math.ceil(total / PAGE_SIZE), 1)
        page = min(max(page, 1), pages)
        rows = db.execute(_ONE_PAGE, {"kind": kind, "limit": PAGE_SIZE, "offset": (page - 1) * PAGE_SIZE})
        return Listing(counts, [json.decode(change) for (change,) in rows], page, pages)


def _row_of(change: Change) -> tuple[str, int, str, bytes]:
    rank = -1 if change["pages"] > 1 else KINDS.index(change["kind"])
    return change["kind"], rank, change["url"], json.encode(change)
