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
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import crawler
from benchmarks import rig
from crawler.features.search.index.languages import language

PAGES, QUERIES, COMPARED = 20_000, 100_000, 200
Page = tuple[str, str]  # Its title and text.


def titles(work: Path) -> list[Page]:
    real = []
    for name, folder in rig.MANUALS.items():
        with rig.nginx(folder, work) as (url,):
            rig.crawl(url, name, work / "manuals")
        records = crawler.pages(name, data=work / "manuals")
        pages = [each for each in records if each["status"] == 200 and each["title"] and not each["duplicate_of"]]
        firsts = (crawler.search(page["title"], name, limit=1, data=work / "manuals")["results"] for page in pages)
        found = sum(bool(first) and first[0]["url"] == page["url"] for first, page in zip(firsts, pages, strict=True))
        print(f"{name}: its title finds a page first for {found:,} of {len(pages):,} ({found / len(pages):.1%})")
        real += [(page["title"], page["text"]) for page in pages if page["text"]]
    return sorted(real)


def large_site(real: list[Page], folder: Path, rng: random.Random) -> None:
    folder.mkdir()
    split = [(title, [line for line in text.splitlines() if line.strip()]) for title, text in real]
    for number in range(PAGES):
        (title, own), (_, other) = split[number % len(split)], rng.choice(split)
        lines = [f"{title} {number}", *(line if rng.random() < 2 / 3 else rng.choice(other) for line in own)]
        tags = ("h2" if len(line) < 40 and line.istitle() else "p" for line in lines)
        body = "".join(f"<{tag}>{html.escape(line)}</{tag}>" for tag, line in zip(tags, lines, strict=True))
        links = "".join(
            f'<a href="{each}.html">on</a>' for each in range(number * 20 + 1, min(number * 20 + 21, PAGES))
        )
        page = f"<!doctype html><meta charset=utf-8><title>{html.escape(title)}</title><nav>{links}</nav>{body}"
        (folder / f"{number or 'index'}.html").write_text(page)


def queries_from(real: list[Page], rng: random.Random) -> list[str]:
    """Distinct sets of one to four words from one page each, drawn as often as they occur there, less stop words."""
    is_idle = language("en").is_stop_word
    pages = [[word for word in re.findall(r"\b[a-z]{3,20}\b", text.lower()) if not is_idle(word)] for _, text in real]
    pages, found = [words for words in pages if len(words) > 20], dict[frozenset[str], str]()
    while len(found) < QUERIES:
        words = dict.fromkeys(rng.sample(rng.choice(pages), rng.randint(1, 4)))
        found.setdefault(frozenset(words), " ".join(words))
    queries = list(found.values())
    rng.shuffle(queries)
    return queries


def load(data: Path, work: Path, queries: list[str], seconds: int) -> None:
    port = rig.free_port()
    with rig.listening(
        [rig.CRAWLER, "serve", "--data", str(data), "--port", str(port), "--processes", "2"], port
    ) as server:
        time.sleep(5)  # For both processes to open the index.
        for connections in (32, 1000):
            (work / "paths").write_text("".join(f"/api/search?{urlencode({'q': each})}\n" for each in queries))
            command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s"]
            command += [
                "-s",
                str(Path(__file__).with_suffix(".lua")),
                f"http://127.0.0.1:{port}",
                "--",
                str(work / "paths"),
            ]
            result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
            queries = queries[result["requests"] + connections :]
            if not queries:
                raise SystemExit("The queries ran out, so some were repeated. Give fewer --seconds.")
            print(
                f"{connections:,} connections: {result['rate']:,.0f} searches/s, p95 {result['p95']:,.0f} ms, "
                f"{result['errors']} errors, {result['unmarked']} of {result['requests']:,} with nothing highlighted"
            )
        print(f"Largest server process: {rig.peak_megabytes(server.pid):.0f} MB")


def beside_fts5(data: Path, work: Path, queries: list[str]) -> None:
    """One core each and no HTTP. Both give ten ranked hits with snippets, and a total."""
    with closing(sqlite3.connect(work / "fts5.db")) as db:
        db.executescript("DROP TABLE IF EXISTS pages; PRAGMA mmap_size = 2000000000")
        db.execute("CREATE VIRTUAL TABLE pages USING fts5(url UNINDEXED, title, text, tokenize='porter unicode61')")
        rows = ((each["url"], each["title"], each["text"]) for each in crawler.pages(data=data))
        db.executemany("INSERT INTO pages VALUES (?, ?, ?)", rows)
        db.execute("INSERT INTO pages(pages, rank) VALUES ('rank', 'bm25(0, 3, 1)')")
        db.execute("INSERT INTO pages(pages) VALUES ('optimize')")
        db.commit()

        def fts5(joiner: str) -> Callable[[str], Any]:
            def ask(query: str) -> None:
                match = joiner.join(f'"{word}"' for word in query.split())
                columns = "url, title, snippet(pages, 2, '<mark>', '</mark>', '…', 32)"
                db.execute(f"SELECT {columns} FROM pages(?) ORDER BY rank LIMIT 10", [match]).fetchall()
                db.execute("SELECT count(*) FROM pages(?)", [match]).fetchall()

            return ask

        ours = _milliseconds(lambda query: crawler.search(query, data=data), queries)
        print(f"crawler.search: {ours:.2f} ms a query")
        for meaning, joiner in (("any of the words, as ours", " OR "), ("only all the words", " AND ")):
            theirs = _milliseconds(fts5(joiner), queries)
            print(
                f"FTS5 {sqlite3.sqlite_version}, matching {meaning}: {theirs:.1f} ms, {theirs / ours:.1f} times as long"
            )


def _milliseconds(ask: Callable[[str], Any], queries: list[str]) -> float:
    for query in queries[-50:]:
        ask(query)
    began = time.perf_counter()
    for query in queries[:COMPARED]:
        ask(query)
    return (time.perf_counter() - began) / COMPARED * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=15, help="for each run of wrk")
    arguments = parser.parse_args()
    rig.require("nginx", "wrk", manuals=True)
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with tempfile.TemporaryDirectory() as name:
        work, rng = Path(name), random.Random(1)
        real = titles(work)
        large_site(real, work / "site", rng)
        with rig.nginx(work / "site", work) as (url,):
            status = rig.crawl(url, "large", work / "large", "--no-traps", "--public")
        size = sum(file.stat().st_size for file in (work / "large/store/indexes").rglob("*") if file.is_file())
        text = sum(len(each["text"] or "") for each in crawler.pages(data=work / "large"))
        print(f"{status['index']['pages']:,} pages crawled and indexed in {status['wall']:.0f} s")
        print(f"{text / 1e6:.0f} million characters of text, in an index of {size / 1e6:.0f} MB")
        queries = queries_from(real, rng)
        load(work / "large", work, queries, arguments.seconds)
        beside_fts5(work / "large", work, queries)


if __name__ == "__main__":
    main()
