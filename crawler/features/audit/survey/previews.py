"""Recognise a preview: a build of a site that is served at another origin than the one that it was built for."""

import sqlite3
from collections.abc import Iterable

from crawler.features.audit.schema import IS_GOOD_PAGE, IS_HTML_PAGE
from crawler.features.audit.survey.index_pages import without_index_file
from crawler.features.audit.survey.links import PageLinks
from crawler.rules.urls import host_of, origin_of, path_and_query

_USUAL_CANONICAL_ORIGIN = f"""
    SELECT origin(canonical) AS named FROM urls
    WHERE {IS_HTML_PAGE} AND canonical IS NOT NULL
    GROUP BY named
    HAVING 2 * count(*) > (SELECT count(*) FROM urls WHERE {IS_HTML_PAGE})"""


def production_origin(db: sqlite3.Connection) -> str | None:
    """The origin that most pages' canonical links name, if it is another site. A wrong scheme or www. is a fault."""
    row = db.execute(_USUAL_CANONICAL_ORIGIN).fetchone()
    if not row:
        return None
    origin = str(row[0])
    name = host_of(origin).removeprefix("www.")
    is_own = db.execute(f"SELECT 1 FROM urls WHERE {IS_GOOD_PAGE} AND host IN (?, ?)", [name, f"www.{name}"]).fetchone()
    return None if is_own else origin


def any_link_to(origin: str, all_pages: Iterable[PageLinks]) -> bool:
    """Whether any link leads to a page there, other than a page's link to itself."""
    prefix = f"{origin}/"
    for page in all_pages:
        for link in page.links:
            is_to_page_there = link.url.startswith(prefix) and not link.kind.endswith("_file")
            if is_to_page_there and not names_itself(page.url, link.url, origin):
                return True
    return False


def names_itself(url: str, named: str, production: str | None) -> bool:
    """Whether the `named` URL is that of the same page, here or in production, where the site may be in a folder."""
    if origin_of(named) != production:
        return named == url
    path = _bare_path(url)
    return _bare_path(named).endswith(path) if path else not _bare_path(named)


def _bare_path(url: str) -> str:
    """The same for /about, /about/, /about.html and /about/index.html."""
    return path_and_query(without_index_file(url)).removesuffix(".html").removesuffix("/")
