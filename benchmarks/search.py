"""Search: how often a title finds its page, and speed on 20,000 pages beside SQLite FTS5.

The large site has the sizes, titles and lines of three real manuals. Each page keeps two thirds of a real page's lines
and takes the rest from another, so that none is a duplicate.
"""

import argparse
import html
import json
import random
import re
import resource
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import crawler
from benchmarks import rig
from crawler.features.search.index.languages import language

PAGES = 20_000
LINKS_PER_PAGE = 20
QUERIES = 100_000
QUERIES_COMPARED = 200  # With FTS5.
WARM_UP_QUERIES = 50


class Page(NamedTuple):
    """A page of a real manual."""

    title: str
    text: str


class WrkReport(NamedTuple):
    """What search.lua prints at the end of a run of wrk."""

    requests: int
    rate: float
    p95: float  # Milliseconds.
    errors: int
    unmarked: int  # Answers with nothing highlighted.


def crawl_manuals(work: Path) -> list[Page]:
    """Crawl the manuals, print how often a title finds its page first, and give their pages."""
    data = work / "manuals"
    real_pages = []
    for name, folder in rig.MANUALS.items():
        with rig.nginx(folder, work) as (url,):
            rig.crawl(url, name, data)

        records = crawler.pages(name, data=data)
        pages = [page for page in records if page["status"] == 200 and page["title"] and not page["duplicate_of"]]
        firsts = sum(first_url(page["title"], name, data) == page["url"] for page in pages)
        print(f"{name}: its title finds a page first for {firsts:,} of {len(pages):,} ({firsts / len(pages):.1%})")
        real_pages += [Page(page["title"], page["text"]) for page in pages if page["text"]]
    return sorted(real_pages)


def first_url(query: str, name: str, data: Path) -> str | None:
    results = crawler.search(query, name, limit=1, data=data)["results"]
    return results[0]["url"] if results else None


def write_large_site(real_pages: list[Page], folder: Path, rng: random.Random) -> None:
    folder.mkdir()
    lines_of_pages = [lines_of(page.text) for page in real_pages]
    for number in range(PAGES):
        original = number % len(real_pages)
        title = real_pages[original].title
        other_lines = rng.choice(lines_of_pages)

        lines = [f"{title} {number}"]
        for line in lines_of_pages[original]:
            is_kept = rng.random() < 2 / 3
            lines.append(line if is_kept else rng.choice(other_lines))
        (folder / f"{number or 'index'}.html").write_text(page_html(number, title, lines))


def lines_of(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


def page_html(number: int, title: str, lines: list[str]) -> str:
    """A page of the large site, whose links make a tree."""
    first_child = number * LINKS_PER_PAGE + 1
    children = range(first_child, min(first_child + LINKS_PER_PAGE, PAGES))
    links = "".join(f'<a href="{child}.html">on</a>' for child in children)

    body = ""
    for line in lines:
        is_heading = len(line) < 40 and line.istitle()
        tag = "h2" if is_heading else "p"
        body += f"<{tag}>{html.escape(line)}</{tag}>"
    return f"<!doctype html><meta charset=utf-8><title>{html.escape(title)}</title><nav>{links}</nav>{body}"


def crawl_large_site(folder: Path, data: Path, work: Path) -> None:
    """Crawl it, and print the time taken and the size of its index."""
    with rig.nginx(folder, work) as (url,):
        status = rig.crawl(url, "large", data, "--no-traps", "--public")

    index_bytes = sum(file.stat().st_size for file in (data / "store/indexes").rglob("*") if file.is_file())
    characters = sum(len(page["text"] or "") for page in crawler.pages(data=data))
    print(f"{status['index']['pages']:,} pages crawled and indexed in {status['wall']:.0f} s")
    print(f"{characters / 1e6:.0f} million characters of text, in an index of {index_bytes / 1e6:.0f} MB")


def make_queries(real_pages: list[Page], rng: random.Random) -> list[str]:
    """Distinct sets of one to four words from one page each, drawn as often as they occur there, less stop words."""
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


def measure_server(data: Path, work: Path, queries: list[str], seconds: int) -> None:
    """Print the server's rate of searches, with few connections and with many. No query is sent twice."""
    port = rig.free_port()
    command = [rig.CRAWLER, "serve", "--data", str(data), "--port", str(port), "--processes", "2"]
    with rig.listening(command, port) as server:
        time.sleep(5)  # For both processes to open the index.
        for connections in (32, 1000):
            report = run_wrk(port, queries, work, connections=connections, seconds=seconds)
            queries = queries[report.requests + connections :]
            if not queries:
                raise SystemExit("The queries ran out, so some were repeated. Give fewer --seconds.")
            print(
                f"{connections:,} connections: {report.rate:,.0f} searches/s, p95 {report.p95:,.0f} ms, "
                f"{report.errors} errors, {report.unmarked} of {report.requests:,} with nothing highlighted"
            )
        print(f"Largest server process: {rig.peak_megabytes(server.pid):.0f} MB")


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
    arguments = parser.parse_args()
    rig.require("nginx", "wrk", manuals=True)
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, hard_limit))  # For a thousand connections.

    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        data = work / "large"
        real_pages = crawl_manuals(work)
        write_large_site(real_pages, work / "site", rng)
        crawl_large_site(work / "site", data, work)

        queries = make_queries(real_pages, rng)
        measure_server(data, work, queries, arguments.seconds)
        compare_with_fts5(data, work, queries)


if __name__ == "__main__":
    main()
