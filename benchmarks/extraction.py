"""Pages a second on one core for links and text, beside lxml, and for each extractor; and a cached scrape's cost."""

import argparse
import os
import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from urllib.parse import urljoin

import lxml.html
from lxml import etree

import crawler
from benchmarks import rig
from crawler.core.extracts import KINDS
from crawler.core.options import Options
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.extract.html import read_html
from crawler.rules.urls import base_of

PAGES, SIZES = 200, range(20_000, 42_000)
Pages = list[tuple[str, bytes]]


def real_pages() -> list[Path]:
    paths = sorted(path for folder in rig.MANUALS.values() for path in folder.rglob("*.html"))
    return random.Random(1).sample([path for path in paths if path.stat().st_size in SIZES], PAGES)


def ours(pages: Pages, kinds: Collection[str] = ()) -> None:
    """Each round begins with no link resolved, as a crawl does."""
    linker = ExtractionConfig(Options()).linker
    for url, body in pages:
        page = read_html(body, "utf-8", kinds=kinds, url=url)
        linker.links(url, base_of(url, page.base), page.query_encoding, page.anchors)
        assert not page.fault, page.fault


def by_lxml(pages: Pages, join: Callable[[str, str], str]) -> None:
    """Title, resolved links with their texts, and main text. It neither classifies links nor lays the text out."""
    parser = lxml.html.HTMLParser(encoding="utf-8")
    main = etree.XPath("//main | //*[@role='main']")
    for url, body in pages:
        root = lxml.html.document_fromstring(body, parser)
        root.findtext(".//title")
        for anchor in root.iter("a"):
            if (href := anchor.get("href")) is not None:
                join(url, href), " ".join(anchor.text_content().split()), anchor.get("rel")
        etree.strip_elements(root, "script", "style", "template", "svg", "nav", "footer", with_tail=False)
        " ".join([*main(root), root][0].text_content().split())


def seconds(jobs: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Median CPU time. The jobs take turns, so that a busy moment costs them all alike. The first round warms up."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            began = time.process_time()
            job()
            times[name].append(time.process_time() - began)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def extractors(paths: list[Path], rounds: int) -> None:
    pages = [(f"https://example.org{path}", path.read_bytes()) for path in paths]
    print(f"{PAGES} pages of {statistics.mean(len(body) for _, body in pages) / 1000:.0f} KB on average")
    quick = [kind for kind in KINDS if kind != "article"]
    jobs: dict[str, Callable[[], object]] = {
        "Links and text": partial(ours, pages),
        "The same by lxml": partial(by_lxml, pages, urljoin),
        "The same by lxml, with no link resolved": partial(by_lxml, pages, lambda _, href: href),
        **{f"With {kind}": partial(ours, pages, [kind]) for kind in quick},
        "With all but article": partial(ours, pages, quick),
    }
    taken = seconds(jobs, rounds) | seconds({"With article": partial(ours, pages, ["article"])}, 1)
    for name, each in taken.items():
        print(f"{name}: {PAGES / each:,.0f} pages/s")
    print(f"Links and text run at {taken['The same by lxml'] / taken['Links and text']:.1f} times the speed of lxml")


def caches(paths: list[Path], work: Path, rounds: int) -> None:
    (site := work / "site").mkdir()
    for number, path in enumerate(paths):
        shutil.copy(path, site / f"{number}.html")
    with rig.nginx(site, work) as (home,):

        def scrape_all() -> None:
            for number in range(PAGES):
                answer = crawler.scrape(f"{home}{number}.html", "markdown", rate=0, max_age="1h", data=work / "data")
                assert not answer["error"], answer["error"]

        for name, entries in (("disk", 0), ("memory", 2048)):
            os.environ["CRAWLER_SCRAPE_ENTRIES"] = str(entries)
            scrape_all()
            rig.take_log(work)
            taken = seconds({name: scrape_all}, rounds)[name]
            assert not rig.take_log(work), "a fresh hit made a request"
            print(f"A scrape for markdown from the {name} cache: {taken / PAGES * 1e6:,.0f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("extractors", "caches"))
    parser.add_argument("--rounds", type=int, default=5, help="times to go over the pages")
    arguments = parser.parse_args()
    rig.require("nginx", manuals=True)
    if arguments.only != "caches":
        extractors(real_pages(), arguments.rounds)
    if arguments.only != "extractors":
        with tempfile.TemporaryDirectory() as name:
            caches(real_pages(), Path(name), arguments.rounds)


if __name__ == "__main__":
    main()
