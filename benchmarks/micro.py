"""The steps on every page's path, in microseconds of CPU. It warns, and never fails, at four times the baseline."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import pages
from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Content, FetchResult, Meta, Response, UrlId, UrlRow
from crawler.core.states import Kind, State
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.extract.html import read_html
from crawler.features.search.index import documents
from crawler.features.search.index.listings import DedupRecord
from crawler.models.pages import pack
from crawler.rules.novelty import Novelty, Sighting
from crawler.rules.urls import key_of
from crawler.store import warc

BASELINE = Path(__file__).with_name("baseline.json")
URL, PAGES, ALLOWED = "https://example.org/part-1/1.html", 50, 4
HEAD = b'HTTP/1.1 200 OK\r\nServer: nginx\r\nContent-Type: text/html\r\nETag: "1"\r\nContent-Length: 25000\r\n'


def steps() -> dict[str, Callable[[], object]]:
    bodies = [pages.page(number, 1000).encode() for number in range(PAGES)]
    read, linker = [read_html(body, None) for body in bodies], ExtractionConfig(Options()).linker
    contents = [
        Content(page.text, linker.links(URL, URL, "utf-8", page.anchors), spans=list(page.spans)) for page in read
    ]
    entry = FetchResult(UrlRow(UrlId(1, key_of(URL)), URL, Kind.PAGE, State.FETCHED, 1), 0, 0, None, None)
    listing = DedupRecord(1, key_of(URL), URL, None, None, b"")

    def store() -> list[bytes]:
        return [warc.outcome_record(entry, Response(200, HEAD, body), hide_cookies=False) for body in bodies]

    def judge() -> None:
        novelty = Novelty()
        for page in read:
            novelty.judge_page(Sighting(URL, 0, page.text, page.text[:32].encode(), (), lambda: None), None)

    records = store()
    return {
        "write a WARC record": store,
        "read it and its headers": lambda: [Headers(warc.read_response(each).head) for each in records],
        "parse HTML": lambda: [read_html(body, None) for body in bodies],
        "resolve links": lambda: [linker.links(URL, URL, "utf-8", page.anchors) for page in read],
        "look for a trap": judge,
        "pack text and links": lambda: list(map(pack, contents)),
        "make an index document": lambda: [
            documents.searchable_document(listing, "A title", Meta(), each) for each in contents
        ],
    }


def microseconds(step: Callable[[], object]) -> float:
    times = []
    for _ in range(10):
        began = time.process_time()
        step()
        times.append(time.process_time() - began)
    return min(times) / PAGES * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="make these figures the baseline")
    arguments, baseline = parser.parse_args(), json.loads(BASELINE.read_text())
    for name, step in steps().items():
        figure, was = microseconds(step), baseline.get(key := f"Microseconds to {name}")
        warning = f"  WARNING: over {ALLOWED} times the baseline of {was:g}" if was and figure > ALLOWED * was else ""
        print(f"{key}: {figure:.0f}{warning}")
        baseline[key] = round(figure, 1)
    if arguments.record:
        BASELINE.write_text(json.dumps(baseline, indent=2) + "\n")


if __name__ == "__main__":
    main()
