"""How close each kind of `--content`, and trafilatura, comes to the main content of pages that people have labelled.

It reads a JSON lines file, which may be packed with xz. Each line has `url`, `type`, `html` and `main_content`.
One such set is WCXB, by Murrough Foley (CC-BY-4.0).
"""

import argparse
import json
import lzma
import re
import statistics
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from crawler.extract.html import read_html

READERS = ("auto", "main", "page", "trafilatura")


class Page(NamedTuple):
    url: str
    type: str
    html: str
    main_content: str


class Scores(NamedTuple):
    precision: float
    recall: float
    f1: float


class Result(NamedTuple):
    page: Page
    scores: Scores
    seconds: float


def read_pages(path: Path) -> Iterator[Page]:
    with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as lines:
        for line in lines:
            record = json.loads(line)
            yield Page(record["url"], record["type"], record["html"], record["main_content"])


def is_held_out(url: str) -> bool:
    """Whether the page is on one of the quarter of hosts that no rule or model may be tuned on."""
    host = urlsplit(url).hostname or ""
    return zlib.crc32(host.removeprefix("www.").encode()) % 4 == 0


def word_scores(got: str, wanted: str) -> Scores:
    """Compare two texts as bags of words."""
    got_words = _words(got)
    wanted_words = _words(wanted)
    if not got_words and not wanted_words:
        return Scores(1.0, 1.0, 1.0)
    shared = (got_words & wanted_words).total()
    if not shared:
        return Scores(0.0, 0.0, 0.0)
    precision = shared / got_words.total()
    recall = shared / wanted_words.total()
    return Scores(precision, recall, 2 * precision * recall / (precision + recall))


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text.lower()))


def reader_named(name: str) -> Callable[[bytes], str | None]:
    if name != "trafilatura":
        return lambda body: read_html(body, "utf-8", content=name).text

    import trafilatura

    return trafilatura.extract


def measure(read: Callable[[bytes], str | None], page: Page) -> Result:
    body = page.html.encode("utf-8", "replace")
    began = time.process_time()
    text = read(body)
    seconds = time.process_time() - began
    return Result(page, word_scores(text or "", page.main_content), seconds)


def report(title: str, results: list[Result]) -> None:
    if not results:
        return
    by_type = defaultdict(list)
    for result in results:
        by_type[result.page.type].append(result)

    print(f"\n{title:<28}{'pages':>6}{'precision':>11}{'recall':>8}{'F1':>8}{'ms of CPU':>11}")
    for name, group in [*sorted(by_type.items()), ("all types", results)]:
        precision, recall, f1 = map(statistics.mean, zip(*(result.scores for result in group), strict=True))
        milliseconds = statistics.mean(result.seconds for result in group) * 1000
        print(f"  {name:<26}{len(group):>6}{precision:>11.3f}{recall:>8.3f}{f1:>8.3f}{milliseconds:>11.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="the labelled pages")
    parser.add_argument("--only", choices=READERS, action="append", help="measure this one; may be repeated")
    arguments = parser.parse_args()
    try:
        pages = list(read_pages(arguments.file))
    except (OSError, lzma.LZMAError) as error:
        parser.error(f"cannot read {arguments.file}: {error}")
    except (ValueError, KeyError, TypeError):
        parser.error(f"each line of {arguments.file} must be a JSON object with {', '.join(Page._fields)}")

    for name in arguments.only or READERS:
        read = reader_named(name)
        results = [measure(read, page) for page in pages]
        report(f"{name}, all pages", results)
        report(f"{name}, held out", [result for result in results if is_held_out(result.page.url)])


if __name__ == "__main__":
    main()
