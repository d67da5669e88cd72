"""Search: speed on 20,000 pages, under load, as one types, and beside SQLite FTS5."""

import argparse
import json
import random
import re
import resource
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import crawler
from benchmarks import large_site, rig
from benchmarks.large_site import Page
from benchmarks.relevance.queries import queries as relevance_queries
from crawler.features.search.index.languages import language

QUERIES = 100_000
QUERIES_COMPARED = 200  # With FTS5.
QUERIES_TYPED = 100  # Of each kind.
WARM_UP_QUERIES = 50


class Server(NamedTuple):
    port: int
    pid: int


class WrkReport(NamedTuple):
    """What search.lua prints at the end of a run of wrk."""

    requests: int
    rate: float
    p95: float  # Milliseconds.
    errors: int
    unmarked: int  # Answers with nothing highlighted.


def print_size(data: Path) -> None:
    index_bytes = sum(file.stat().st_size for file in (data / "store/indexes").rglob("*") if file.is_file())
    characters = sum(len(page["text"] or "") for page in crawler.pages(data=data))
    print(f"{characters / 1e6:.0f} million characters of text, in an index of {index_bytes / 1e6:.0f} MB")


def make_queries(real_pages: list[Page]) -> list[str]:
    """Distinct sets of one to four words from one page each, drawn as often as they occur there, less stop words."""
    rng = random.Random(1)
    words_of_pages = [query_words(page.text) for page in real_pages]
    words_of_pages = [words for words in words_of_pages if len(words) > 20]

    queries_by_words: dict[frozenset[str], str] = {}
    while len(queries_by_words) < QUERIES:
        page_words = rng.choice(words_of_pages)
        words = dict.fromkeys(rng.sample(page_words, rng.randint(1, 4)))
        queries_by_words.setdefault(frozenset(words), " ".join(words))

    queries = list(queries_by_words.values())
    rng.shuffle(queries)
    return queries


def query_words(text: str) -> list[str]:
    english = language("en")
    return [word for word in re.findall(r"\b[a-z]{3,20}\b", text.lower()) if not english.is_stop_word(word)]


def api_names() -> list[str]:
    """A fixed sample of Python's, which the large site defines."""
    return [query.text for query in relevance_queries("python", "name")[:QUERIES_TYPED]]


@contextmanager
def serving(data: Path, program: str = rig.CRAWLER) -> Iterator[Server]:
    """`program` may be another checkout's, to compare the two."""
    port = rig.free_port()
    command = [program, "serve", "--data", str(data), "--port", str(port), "--processes", "2"]
    with rig.listening(command, port) as process:
        time.sleep(5)  # For both processes to open the index.
        yield Server(port, process.pid)


def measure_load(port: int, queries: list[str], work: Path, seconds: int) -> None:
    """Print the server's rate of searches, with few connections and with many. No query is sent twice."""
    for connections in (32, 1000):
        report = run_wrk(port, queries, work, connections=connections, seconds=seconds)
        queries = queries[report.requests + connections :]
        if not queries:
            raise SystemExit("The queries ran out, so some were repeated. Give fewer --seconds.")
        print(
            f"{connections:,} connections: {report.rate:,.0f} searches/s, p95 {report.p95:,.0f} ms, "
            f"{report.errors} errors, {report.unmarked} of {report.requests:,} with nothing highlighted"
        )


def measure_typing(port: int, kind: str, queries: list[str]) -> None:
    times = keystroke_milliseconds(port, queries)
    percentiles = statistics.quantiles(times, n=100, method="inclusive")
    print(
        f"Typing {kind}, {len(times):,} keystrokes: "
        f"median {percentiles[49]:.1f} ms, p95 {percentiles[94]:.1f} ms, p99 {percentiles[98]:.1f} ms"
    )


def keystroke_milliseconds(port: int, queries: list[str]) -> list[float]:
    """The time to answer every prefix of each query, one after another on one connection."""
    prefixes = [query[:length] for query in queries for length in range(1, len(query) + 1)]
    times = []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for prefix in prefixes:
            began = time.perf_counter()
            connection.request("GET", f"/api/search?{urlencode({'q': prefix, 'typing': 'true'})}")
            response = connection.getresponse()
            body = response.read()
            times.append((time.perf_counter() - began) * 1000)
            if response.status != 200:
                raise SystemExit(f"The search for {prefix!r} got {response.status}: {body.decode()}")
    return times


def run_wrk(port: int, queries: list[str], work: Path, *, connections: int, seconds: int) -> WrkReport:
    paths = work / "paths"
    paths.write_text("".join(f"/api/search?{urlencode({'q': query})}\n" for query in queries))

    script = Path(__file__).with_suffix(".lua")
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", str(script)]
    command = ["wrk", *options, f"http://127.0.0.1:{port}", "--", str(paths)]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return WrkReport(**json.loads(output.splitlines()[-1]))


def compare_with_fts5(data: Path, work: Path, queries: list[str]) -> None:
    """One core each and no HTTP. Both give ten ranked hits with snippets, and a total."""
    with closing(sqlite3.connect(work / "fts5.db")) as db:
        build_fts5(db, data)

        ours = milliseconds_per_query(partial(crawler.search, data=data), queries)
        print(f"crawler.search: {ours:.2f} ms a query")
        for meaning, operator in (("any of the words, as ours", "OR"), ("only all the words", "AND")):
            theirs = milliseconds_per_query(partial(search_fts5, db, operator), queries)
            ratio = theirs / ours
            print(f"FTS5 {sqlite3.sqlite_version}, matching {meaning}: {theirs:.1f} ms, {ratio:.1f} times as long")


def build_fts5(db: sqlite3.Connection, data: Path) -> None:
    db.executescript("DROP TABLE IF EXISTS pages; PRAGMA mmap_size = 2000000000")
    db.execute("CREATE VIRTUAL TABLE pages USING fts5(url UNINDEXED, title, text, tokenize='porter unicode61')")
    rows = ((page["url"], page["title"], page["text"]) for page in crawler.pages(data=data))
    db.executemany("INSERT INTO pages VALUES (?, ?, ?)", rows)
    db.execute("INSERT INTO pages(pages, rank) VALUES ('rank', 'bm25(0, 3, 1)')")
    db.execute("INSERT INTO pages(pages) VALUES ('optimize')")
    db.commit()


def search_fts5(db: sqlite3.Connection, operator: str, query: str) -> None:
    match = f" {operator} ".join(f'"{word}"' for word in query.split())
    columns = "url, title, snippet(pages, 2, '<mark>', '</mark>', '…', 32)"
    db.execute(f"SELECT {columns} FROM pages(?) ORDER BY rank LIMIT 10", [match]).fetchall()
    db.execute("SELECT count(*) FROM pages(?)", [match]).fetchall()


def milliseconds_per_query(search: Callable[[str], object], queries: list[str]) -> float:
    for query in queries[-WARM_UP_QUERIES:]:
        search(query)

    began = time.perf_counter()
    for query in queries[:QUERIES_COMPARED]:
        search(query)
    return (time.perf_counter() - began) / QUERIES_COMPARED * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=15, help="for each run of wrk")
    parser.add_argument("--pages", type=int, default=large_site.PAGES, help="of the large site")
    parser.add_argument("--work", type=Path, help="keep the site and its crawl in this folder, and reuse them")
    arguments = parser.parse_args()
    rig.require("nginx", "wrk", manuals=True)
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, hard_limit))  # For a thousand connections.

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        work = arguments.work or scratch
        work.mkdir(parents=True, exist_ok=True)
        site = large_site.site_in(work, arguments.pages)
        data = work / f"crawl-{arguments.pages}"
        large_site.crawl_once(site, data)
        print_size(data)

        queries = make_queries(large_site.real_pages_in(work))
        with serving(data) as server:
            measure_load(server.port, queries, scratch, arguments.seconds)
            measure_typing(server.port, "one to four words", queries[-QUERIES_TYPED:])
            measure_typing(server.port, "API names", api_names())
            print(f"Largest server process: {rig.peak_megabytes(server.pid):.0f} MB")
        compare_with_fts5(data, scratch, queries)


if __name__ == "__main__":
    main()
