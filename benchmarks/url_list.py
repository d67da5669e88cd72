"""What one page of the dashboard's list of URLs costs in a crawl of a million, on SQLite and on Postgres."""

import argparse
import os
import tempfile
import time
import tracemalloc
from contextlib import closing
from pathlib import Path

from benchmarks import rig
from crawler.api.url_list import UrlQuery, list_urls
from crawler.core.chunks import chunks
from crawler.core.options import check
from crawler.core.settings import Settings
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import Submission
from crawler.models import sites
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.models.session import Session
from crawler.rules.urls import key_of

QUERIES = {
    "all": UrlQuery(),
    "status 4xx,5xx": UrlQuery(status="4xx,5xx"),
    "contains café": UrlQuery(contains="café"),
}
INSERT = """
    INSERT INTO urls (due, site_id, run, depth, kind, state, status, staleness, attempts, key, url)
    SELECT 0, site_id, 1, 3, 0, 3, status, 0, 1, key, url FROM batch
"""


def fill(database: Database, name: str, urls: int, hosts: int) -> None:
    """A crawl of 80-character URLs that are done. One in ten has escapes, and one in a hundred is a 404."""
    crawl = start(
        database, Submission(name, ["https://h0.example.org/"], check({"index": False})), is_local=False
    ).crawl
    origins = [f"https://h{number}.example.org" for number in range(hosts)]
    site_ids: dict[str, int] = {}
    for some in chunks(origins, 2000):
        site_ids |= database.write(sites.create, crawl.id, dict.fromkeys(some))
        if database.postgres:  # As autovacuum would, in a crawl that found its hosts over time.
            database.write(Session.execute, "ANALYZE sites")

    for numbers in chunks(range(urls), 100_000):
        rows = []
        for number in numbers:
            origin = origins[number // 20 % hosts]
            folder = "caf%C3%A9" if number % 10 == 0 else "tea"
            url = f"{origin}/{folder}/{number}/".ljust(80, "x")
            rows.append((site_ids[origin], 404 if number % 100 == 0 else 200, key_of(url), url))
        database.write(Session.bulk, INSERT, "site_id int, status int, key bytea, url text", rows)


def measure(label: str, urls: int, hosts: int) -> None:
    name = f"hosts-{hosts}"
    with tempfile.TemporaryDirectory() as folder:
        with closing(open_database(Settings.load(Path(folder)))) as database:
            fill(database, name, urls, hosts)

        for words, query in QUERIES.items():
            began = time.perf_counter()
            listed = list_urls(name, query, cursor=None, limit=100, data=folder)
            seconds = time.perf_counter() - began
            print(f"{label}, {hosts:,} hosts, {words}: {seconds:.1f} s for {listed.total:,}", flush=True)

        tracemalloc.start()
        list_urls(name, QUERIES["contains café"], listed.next, limit=100, data=folder)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(f"{label}, {hosts:,} hosts: {peak / 1e6:.1f} MB at most", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--urls", type=int, default=1_000_000)
    parser.add_argument("--hosts", type=int, default=1)
    arguments = parser.parse_args()

    measure("SQLite", arguments.urls, arguments.hosts)
    rig.DurablePostgres.shared_buffers = "1GB"
    with rig.DurablePostgres() as postgres:
        os.environ["CRAWLER_DATABASE_URL"] = postgres.create_database()
        measure("Postgres", arguments.urls, arguments.hosts)


if __name__ == "__main__":
    main()
