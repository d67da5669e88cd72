"""List a crawl's seeds, and say what dropping some would remove."""

import math
import string
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple
from urllib.parse import quote

from crawler.api.lookup import Data, OpenCrawl, open_crawl
from crawler.core.chunks import CHUNK
from crawler.core.records import UrlRow
from crawler.engine.runs.seed_updates import check_drops
from crawler.engine.runs.submission import Submission
from crawler.models import pages, scans, seed_lists, seeds
from crawler.models.seed_owners import owners
from crawler.models.session import Session
from crawler.rules.seeds import mark_of

_SCAN_SECONDS = 2.0  # How long to count pages before giving what there is.


class SeedPage(NamedTuple):
    """One page of the list of a crawl's seeds."""

    urls: list[str]
    total: int
    number: int
    last_number: int


class Loss(NamedTuple):
    """What a crawl would lose by a submission that drops seeds."""

    seeds: list[str]
    pages: int  # The stored pages that belong to those.
    has_counted_all: bool


def seed_page(name: str, number: int, size: int, *, contains: str = "", data: Data = None) -> SeedPage:
    """A page of the seeds that have `contains` in their URLs. A number out of range gives the nearest page."""
    as_stored = quote(contains.strip(), safe=string.punctuation, errors="replace")

    def read(db: Session) -> SeedPage:
        total = seed_lists.count(db, found.crawl.id, contains=as_stored)
        last_number = max(math.ceil(total / size), 1)
        nearest = min(max(number, 1), last_number)
        urls = seed_lists.in_order(db, found.crawl.id, contains=as_stored, offset=(nearest - 1) * size, limit=size)
        return SeedPage(urls, total, nearest, last_number)

    with open_crawl(name, data) as found:
        return found.database.read(read)


def loss_by(submission: Submission, *, data: Data = None) -> Loss:
    """Raises UsageError if the submission may not drop what it names."""
    with open_crawl(submission.name, data) as found:
        found.database.read(check_drops, found.crawl.id, submission)
        dropped = set(submission.drop_seed)
        if submission.sync_seeds:
            dropped.update(_unlisted(found, submission))
        marks = set(map(mark_of, dropped))

        count = 0
        deadline = time.monotonic() + _SCAN_SECONDS
        for rows in scans.urls(found.database, found.crawl.id, CHUNK):
            if time.monotonic() > deadline:
                return Loss(sorted(dropped), count, has_counted_all=False)
            count += found.database.read(_count_pages, found.crawl.id, rows, marks)
        return Loss(sorted(dropped), count, has_counted_all=True)


def _unlisted(found: OpenCrawl, submission: Submission) -> Iterator[str]:
    with submission.seed_list.distinct() as listed:
        last_key = b""
        while stored := found.database.read(seeds.in_force, found.crawl.id, after=last_key, limit=CHUNK):
            last_key = max(stored)
            yield from (seed.url for seed in stored.values() if seed.url not in listed)


def _count_pages(db: Session, crawl_id: int, rows: list[UrlRow], marks: Collection[bytes]) -> int:
    owned = [url_id for url_id, mark in owners(db, crawl_id, rows).items() if mark in marks]
    return len(pages.live(db, owned, with_content=False))
