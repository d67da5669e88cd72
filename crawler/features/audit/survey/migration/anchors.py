"""The anchors of the old site that its pages linked to, and which of them the new site has lost."""

import sqlite3
from urllib.parse import unquote

from crawler.core.records import UrlRow
from crawler.engine.replacement import site_pages
from crawler.features.audit.survey.migration.trails import StoredSite
from crawler.features.audit.survey.problems import names_a_place
from crawler.models.pages import PageVersion
from crawler.output.urlsets import target_of
from crawler.rules.urls import is_web, plain_escapes


class LinkedAnchors:
    """A page's links to its own anchors do not count. They are its table of contents, and move with it."""

    def __init__(self, db: sqlite3.Connection, old_site: StoredSite, new_site: StoredSite) -> None:
        self._db = db
        self._old_site = old_site
        self._new_site = new_site
        db.execute("CREATE TABLE old_anchors (url, fragment, PRIMARY KEY (url, fragment)) WITHOUT ROWID")
        for chunk in site_pages(old_site.database, old_site.crawl.id, with_content=True):
            places = {place for row, page in chunk for place in _places_linked_from(row, page)}
            db.executemany("INSERT OR IGNORE INTO old_anchors VALUES (?, ?)", sorted(places))
        self._follow_old_redirects()

    def lost(self, old_url: str, old_page: PageVersion, new_url: str, new_page: PageVersion) -> list[str] | None:
        """Those that the old page had, and the new one has not. None if that cannot be known."""
        sql = "SELECT fragment FROM old_anchors WHERE url = ?"
        linked = [fragment for (fragment,) in self._db.execute(sql, [plain_escapes(old_url)])]
        if not linked or old_page.read_meta().type != "html":
            return []
        new_anchors = self._new_site.anchors_of(new_url, new_page)
        if new_anchors is None:
            return None
        absent = [fragment for fragment in linked if not _is_among(fragment, new_anchors)]
        if not absent:
            return []
        old_anchors = self._old_site.anchors_of(old_url, old_page)
        if old_anchors is None:
            return None
        return [fragment for fragment in absent if _is_among(fragment, old_anchors)]

    def _follow_old_redirects(self) -> None:
        db = self._db
        db.execute("CREATE TABLE old_targets AS SELECT DISTINCT url FROM old_anchors")
        for (url,) in db.execute("SELECT url FROM old_targets"):
            final_url = plain_escapes(self._old_site.follow(url).final_url)
            if final_url != url:
                sql = "INSERT OR IGNORE INTO old_anchors SELECT ?, fragment FROM old_anchors WHERE url = ?"
                db.execute(sql, [final_url, url])


def _is_among(fragment: str, anchors: set[str]) -> bool:
    return fragment in anchors or unquote(fragment) in anchors


def _places_linked_from(row: UrlRow, page: PageVersion) -> set[tuple[str, str]]:
    content = page.read_content()
    own_url = plain_escapes(row.url)
    places = set()
    for link in content.links if content else ():
        if link.fragment and is_web(link.url) and names_a_place(link.fragment):
            places.add((target_of(link), link.fragment.rstrip()))
    return {(url, fragment) for url, fragment in places if url != own_url}
