"""What must be true after a crawl, whatever befell it. Each check yields its complaints.

A rig has `cluster`, the deployment in which commands run, and `postgres`, `store`, `folder` and `harms`. Its `thaws`
are the spans of time in which a fetcher that was held up may have come back to life.
"""

import gzip
import io
import json
import zlib
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import psycopg2
from warcio import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed

from crawler.features.search.index.index_registry import IndexRegistry
from crawler.features.search.index.searcher import search
from crawler.store.base import CRAWLS
from tests.support.site import most_within, words

IN_FLIGHT = 2.5  # An answer is committed within a second; the rest allows for a loaded machine.
MAY_VARY = ("depth", "found_on", "fetched_at", "changed_at")
HOST_CONCURRENCY = 2
RATE_SPANS = (4, 20)  # Seconds. Each may hold one more second's requests, since a loaded machine bunches them.


class Harm(NamedTuple):
    """A moment at which a fetcher may have lost answers."""

    at: float
    before: float = IN_FLIGHT  # How old an answer that it had not committed may be.
    after: float = 1  # For how long it may have gone on asking.


@dataclass
class Outcome:
    records: dict = field(default_factory=dict)
    faults: list = field(default_factory=list)
    complaints: list = field(default_factory=list)
    figures: list = field(default_factory=list)  # Lines to print, whether or not anything is wrong.
    refetched: int = 0
    longest_wait: float = 0  # Between two requests to a host, or for the same page.
    seconds: float = 0


def query(postgres, sql):
    with closing(psycopg2.connect(postgres.url)) as connection, connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall()


def check_crawl(rig, command, sites, outcome, *, rate, searchable):
    """Fill in the outcome of a crawl that has ended. `searchable` is the URLs that its index should hold."""
    text = rig.cluster.cli("export").stdout
    for number, site in enumerate(sites):
        text = text.replace(f"{site.origin}/", f"site{number}/")
    lines = [json.loads(line) for line in text.splitlines()]
    outcome.records = {line["url"]: {k: v for k, v in line.items() if k not in MAY_VARY} for line in lines}

    if command.returncode:
        outcome.complaints.append(f"the command exited {command.returncode}: {command.output}")
    if len(lines) != len(outcome.records):
        outcome.complaints.append("a URL was exported twice")
    outcome.complaints += _check_database(rig, lines)
    outcome.complaints += _check_store(rig.store)
    outcome.complaints += _check_index(rig, searchable)
    for site in sites:
        outcome.complaints += check_limits(site.origin, [site], rate, HOST_CONCURRENCY)
    for site in sites:
        outcome.complaints += _check_repeats(rig, site, outcome)


def differences(calm: Outcome, hurt: Outcome):
    urls = [url for url in calm.records.keys() | hurt.records.keys() if calm.records.get(url) != hurt.records.get(url)]
    return hurt.complaints + [f"{url} differs: {hurt.records.get(url)}" for url in sorted(urls)]


def check_limits(name, sites, rate, concurrency):
    """The limits on these sites together."""
    for span in RATE_SPANS:
        requests = most_within(span, *sites)
        if requests > rate * (span + 1):
            yield f"{name} got {requests} requests in {span} s, at a limit of {rate:g} a second"
    at_once = most_at_once(sites)
    if at_once > concurrency:
        yield f"{name} got {at_once} requests at once, at a limit of {concurrency}"


def most_at_once(sites):
    """Requests that arrive within the time that an answer takes are all open together."""
    overlapping = most_within(min(site.delay for site in sites), *sites)
    return max(overlapping, *(site.most_at_once for site in sites))


def _check_database(rig, lines):
    states = [line["state"] for line in lines]
    if (counts := rig.cluster.status()["counts"]) != {state: states.count(state) for state in counts}:
        yield f"the counts do not add up: {counts}"
    if query(rig.postgres, "SELECT count(*) FROM pages") != [(states.count("done"),)]:
        yield "a page was recorded twice, or not at all"
    if blamed := query(rig.postgres, "SELECT reason, count(*) FROM attempts GROUP BY reason"):
        yield f"sites were blamed for our faults: {blamed}"
    if query(rig.postgres, "SELECT max(attempts) FROM urls") != [(1,)]:
        yield "a retry was used"


def _check_store(store):
    segments = [name for name in store.names(CRAWLS) if name.endswith(".warc.gz")]
    if not segments:
        yield "the store has no segments"
    for name in segments:
        data = store.get(name)
        try:
            gzip.decompress(data)
            for record in ArchiveIterator(io.BytesIO(data), check_digests="raise"):
                record.content_stream().read()
        except (ArchiveLoadFailed, EOFError, gzip.BadGzipFile, zlib.error):
            yield f"{name} has a torn record"


def _check_index(rig, expected):
    registry = IndexRegistry(rig.store, rig.folder / "searcher")
    registry.refresh()
    terms = f"page {words('home', 1)} {words('orphan', 1)}"  # Every page has one of these.
    held = [hit["url"] for hit in search(list(registry.indexes.values()), terms, {}, 2 * len(expected), 0)["results"]]
    if sorted(held) != sorted(expected):
        yield f"the index has {len(held)} pages of {len(expected)}, and differs in {sorted({*held} ^ {*expected})[:5]}"
    if (status := rig.cluster.status()["index"])["pages"] != len(expected) or not status["up_to_date"]:
        yield f"the index is said to be {status}"
    if query(rig.postgres, "SELECT 1 FROM consumer_parts"):
        yield "parts of the index were left over"
    if query(rig.postgres, "SELECT is_called FROM consumer_parts_id_seq") != [(True,)]:
        yield "no part of the index was handed out"


def _check_repeats(rig, site, outcome):
    """Only pages that were in flight may be fetched again."""
    starts = [hit.at for hit in site.hits]
    outcome.longest_wait = max(outcome.longest_wait, *(after - before for before, after in pairwise(starts)))

    times, half_sent = defaultdict(list), 0
    for hit in site.hits:
        times[hit.path].append(hit.at)
    for path, requests in times.items():
        for first, again in pairwise(requests):
            outcome.refetched += 1
            outcome.longest_wait = max(outcome.longest_wait, again - first)
            if any(_was_in_flight(first, harm, starts) for harm in rig.harms):
                continue
            # A fetcher held up in the act of sending finishes doing so when it thaws, on the host's two slots.
            at_thaw = any(begin <= at < end for begin, end in rig.thaws for at in (first, again))
            half_sent += at_thaw
            if not at_thaw or half_sent > HOST_CONCURRENCY:
                when = [round(at - starts[0], 1) for at in (first, again, *(harm.at for harm in rig.harms))]
                yield f"{path} was fetched at {when[:2]} s, but not in flight when fetchers were hurt: {when[2:]}"


def _was_in_flight(first, harm, starts):
    # A fetcher keeps its answers through an outage, so the last before a pause may still be in its hands.
    last_before = max((at for at in starts if first <= at <= harm.at), default=first)
    return first < harm.at + harm.after and last_before - first < harm.before
