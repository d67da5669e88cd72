"""A large site with the sizes, titles and lines of three real manuals.

Each page keeps two thirds of a real page's lines and takes the rest from another, so that none is a duplicate. Headings
and definitions have ids, and paragraphs link to them by their words.
"""

import html
import json
import random
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import crawler
from benchmarks import rig

PAGES = 20_000
CHILDREN_PER_PAGE = 20
SHARE_WITH_LINK = 0.15  # Of the paragraphs.
DEFINITION = re.compile(r"(class |exception )?(?P<name>[A-Za-z_]\w*(\.[A-Za-z_]\w*)+)(\(.*\))?¶?")


class Page(NamedTuple):
    title: str
    text: str


class Anchor(NamedTuple):
    """What makes a line a place that links can point at."""

    tag: str
    id: str
    words: str


def real_pages_in(work: Path) -> list[Page]:
    """The manuals' pages. They are crawled unless `work` has them."""
    file = work / "manuals.json"
    if not file.exists():
        with _finished_as(file) as draft:
            draft.write_text(json.dumps(_crawl_manuals(draft.parent)))
    return [Page(*page) for page in json.loads(file.read_text())]


def site_in(work: Path, pages: int = PAGES) -> Path:
    """The site's folder. It is written unless `work` has it."""
    site = work / f"site-{pages}"
    if not site.exists():
        with _finished_as(site) as draft:
            _write_site(real_pages_in(work), draft, pages)
    return site


def crawl_once(site: Path, data: Path) -> None:
    """Crawl the site into `data` unless that exists, and print the time taken."""
    if not data.exists():
        with _finished_as(data) as draft, rig.nginx(site, draft.parent) as (url,):
            status = rig.crawl(url, "large", draft, "--no-traps", "--public")
        print(f"{status['index']['pages']:,} pages crawled and indexed in {status['wall']:.0f} s")


@contextmanager
def _finished_as(path: Path) -> Iterator[Path]:
    """A path to write to, which is renamed at the end, so that interrupted work is never reused."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name).absolute()
        yield draft
        draft.rename(path)


def _crawl_manuals(work: Path) -> list[Page]:
    data = work / "data"
    real_pages = []
    for name, folder in rig.MANUALS.items():
        with rig.nginx(folder, work) as (url,):
            rig.crawl(url, name, data, "--no-index")
        for page in crawler.pages(name, data=data):
            if page["status"] == 200 and page["title"] and page["text"] and not page["duplicate_of"]:
                real_pages.append(Page(page["title"], page["text"]))
    return sorted(real_pages)


def _write_site(real_pages: list[Page], folder: Path, pages: int) -> None:
    rng = random.Random(1)
    real_pages = rng.sample(real_pages, len(real_pages))  # So that a small site has pages of each manual.
    real_lines = [[line for line in page.text.splitlines() if line.strip()] for page in real_pages]
    originals = [number % len(real_pages) for number in range(pages)]
    lines_of_pages = [_mix(real_lines[original], rng.choice(real_lines), rng) for original in originals]

    links = [
        f'<a href="{_file_name(number)}#{anchor.id}">{html.escape(anchor.words)}</a>'
        for number, lines in enumerate(lines_of_pages)
        for anchor in filter(None, map(_anchor_of, lines))
    ]

    folder.mkdir()
    for number, lines in enumerate(lines_of_pages):
        title = html.escape(real_pages[originals[number]].title)
        head = f"<!doctype html><meta charset=utf-8><title>{title}</title>"
        body = f"{_menu(number, pages)}<h1>{title} {number}</h1>{_content(lines, links, rng)}"
        (folder / _file_name(number)).write_text(head + body)


def _mix(lines: list[str], other_lines: list[str], rng: random.Random) -> list[str]:
    return [line if rng.random() < 2 / 3 else rng.choice(other_lines) for line in lines]


def _file_name(number: int) -> str:
    return f"{number or 'index'}.html"


@cache
def _anchor_of(line: str) -> Anchor | None:
    definition = DEFINITION.fullmatch(line)
    if definition:
        return Anchor(tag="dt", id=definition["name"], words=definition["name"])
    if len(line) < 40 and line.istitle():
        return Anchor(tag="h2", id="-".join(re.findall(r"\w+", line.lower())), words=line)
    return None


def _menu(number: int, pages: int) -> str:
    """The menus make a tree, so that every page can be reached."""
    first_child = number * CHILDREN_PER_PAGE + 1
    children = range(first_child, min(first_child + CHILDREN_PER_PAGE, pages))
    links = "".join(f'<a href="{_file_name(child)}">on</a>' for child in children)
    return f"<nav>{links}</nav>"


def _content(lines: list[str], links: list[str], rng: random.Random) -> str:
    blocks = []
    ids = set()
    for line in lines:
        text = html.escape(line)
        anchor = _anchor_of(line)
        if anchor and anchor.id not in ids:
            ids.add(anchor.id)
            element = f'<{anchor.tag} id="{anchor.id}">{text}</{anchor.tag}>'
            blocks.append(f"<dl>{element}</dl>" if anchor.tag == "dt" else element)
        elif len(line) > 80 and rng.random() < SHARE_WITH_LINK:
            blocks.append(f"<p>{text} See {rng.choice(links)}.</p>")
        else:
            blocks.append(f"<p>{text}</p>")
    return "".join(blocks)
