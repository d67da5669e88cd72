"""The manuals that are searched, as Debian installs them."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import lxml.html

from benchmarks import rig


class Manual(NamedTuple):
    package: str
    folder: Path
    index_pages: str  # A pattern for the pages that are left out of the crawl, because they hold the answers.


SPHINX_INDEXES = r"genindex.*\.html|py-modindex\.html"
MANUALS = {
    "django": Manual("python-django-doc", Path("/usr/share/doc/python-django-doc/html"), SPHINX_INDEXES),
    "git": Manual("git-doc", Path("/usr/share/doc/git-doc"), r"howto-index\.html|api-index\.html"),
    "postgres": Manual("postgresql-doc-15", rig.MANUALS["postgresql-doc-15"], r"bookindex\.html"),
    "python": Manual("python3.11-doc", rig.MANUALS["python3.11-doc"], SPHINX_INDEXES),
    "sqlite": Manual("sqlite3-doc", rig.MANUALS["sqlite3-doc"], r"keyword_index\.html|_crossref\.html|sitemap\.html"),
}


@cache
def page_paths(manual: str) -> list[str]:
    """Every page but the index pages."""
    folder = MANUALS[manual].folder
    paths = (file.relative_to(folder).as_posix() for file in folder.rglob("*.html"))
    return sorted(path for path in paths if not re.search(MANUALS[manual].index_pages, path))


def read_page(manual: str, path: str) -> str:
    return (MANUALS[manual].folder / path).read_text(encoding="utf-8", errors="replace")


def parse_page(manual: str, path: str) -> lxml.html.HtmlElement:
    # As bytes, because lxml refuses a string that has an XML declaration.
    parser = lxml.html.HTMLParser(encoding="utf-8")
    return lxml.html.document_fromstring(read_page(manual, path).encode(), parser=parser)


def one_line(text: str) -> str:
    return " ".join(text.split())
