"""Find the fragments that links name and their pages do not have.

The pages' stored bodies are parsed again for this, so that a crawl need not keep every page's ids.
"""

import sqlite3
from typing import NamedTuple
from urllib.parse import unquote

from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.features.audit.schema import IS_HTML_PAGE, Topic
from crawler.features.audit.survey.bodies import Body
from crawler.features.audit.survey.index_pages import page_at
from crawler.features.audit.survey.stored_pages import StoredPage, stored_pages
from crawler.models.database import Database
from crawler.rules.redirects import target_of
from crawler.rules.urls import plain_escapes
from crawler.store.base import Store

_MOST_REFRESHES = 10  # In a row.

# The fragment of a redirect takes the place of a link's (RFC 9110 section 10.2.2).
_DROP_REPLACED_FRAGMENTS = """
    WITH RECURSIVE replacing (url) AS (
        SELECT url FROM redirect_fragments
        UNION
        SELECT urls.url FROM replacing JOIN urls ON redirect_to = replacing.url)
    DELETE FROM fragments WHERE url IN replacing"""

_ADD_LINKS_OF_REDIRECTS = f"""
    INSERT INTO links (topic, url, source, text)
    SELECT '{Topic.FRAGMENT}', target || '#' || named.fragment, urls.id, 'redirect'
    FROM redirect_fragments named JOIN urls USING (url)
    JOIN fragments ON fragments.url = target AND fragments.fragment = named.fragment
    WHERE is_missing"""

# The page at which each URL ends that a link with a fragment names.
_FILL_LINKED_PAGES = f"""
    INSERT INTO linked_pages
    SELECT id, linked.url FROM (SELECT DISTINCT url FROM fragments) linked
    LEFT JOIN redirects USING (url)
    JOIN urls ON urls.url = coalesce(final, linked.url)
    WHERE {IS_HTML_PAGE}"""


class _Anchors(NamedTuple):
    """What a fragment may name on a page."""

    names: set[str]
    has_routes: bool  # A script may take a fragment such as #tab/2 for a path.

    def lacks(self, fragment: str) -> bool:
        name = unquote(fragment)
        if fragment in self.names or name in self.names:
            return False
        return not (self.has_routes and "/" in name)


class FragmentCheck:
    """Sets `is_missing` in the table `fragments`. Make it once the links have been collected."""

    where = "id IN (SELECT id FROM linked_pages)"

    def __init__(self, db: sqlite3.Connection, database: Database, store: Store, extraction: ExtractionConfig) -> None:
        self._db = db
        self._database = database
        self._store = store
        self._extraction = extraction

        self._add_fragments_of_redirects()
        db.execute("DELETE FROM fragments WHERE is_excluded(url || '#' || fragment)")
        db.execute("CREATE TABLE linked_pages (id INTEGER, url, PRIMARY KEY (id, url)) WITHOUT ROWID")
        db.execute(_FILL_LINKED_PAGES)

    def read(self, page: StoredPage, body: Body) -> None:
        anchors = self._anchors_of(page, body)
        if anchors is None:
            return
        named = self._db.execute(
            "SELECT url, fragment FROM linked_pages JOIN fragments USING (url) WHERE id = ?", [page.id]
        )
        rows = [(anchors.lacks(fragment), url, fragment) for url, fragment in named]
        self._db.executemany("UPDATE fragments SET is_missing = ? WHERE url = ? AND fragment = ?", rows)

    def finish(self) -> None:
        self._db.execute(_ADD_LINKS_OF_REDIRECTS)

    def _add_fragments_of_redirects(self) -> None:
        db = self._db
        db.execute("CREATE TABLE redirect_fragments (url PRIMARY KEY, target, fragment)")
        for page in stored_pages(db, self._database, "is_page AND redirect_to IS NOT NULL", with_content=False):
            answer = self._body_of(page).answer
            location = target_of(page.url, page.version.status, answer.headers.first("location")) if answer else None
            if location and "#" in location:
                sql = "INSERT INTO redirect_fragments SELECT url, redirect_to, ? FROM urls WHERE id = ?"
                db.execute(sql, [location.partition("#")[2], page.id])

        db.execute("""
            INSERT OR IGNORE INTO fragments (url, fragment)
            SELECT target, fragment FROM redirect_fragments WHERE names_a_place(fragment)""")
        db.execute(_DROP_REPLACED_FRAGMENTS)

    def _anchors_of(self, page: StoredPage, body: Body, refreshes: int = 0) -> _Anchors | None:
        """A page's own, with those of the page that it forwards to. None if they cannot be known."""
        if not body.markup:
            self._db.execute("INSERT OR IGNORE INTO absent_bodies VALUES (?)", [page.id])
            return None
        names, target, _ = body.markup.places()
        if target and self._spelled(target) != page.url:
            onward = self._anchors_behind(target, refreshes + 1)
            return onward._replace(names=names | onward.names) if onward else None

        meta = page.version.read_meta()
        if meta.thin and not meta.rendered:  # Its scripts would add them.
            return None
        has_routes = body.markup.has_scripts() and not any("/" in name for name in names)
        return _Anchors(names, has_routes)

    def _anchors_behind(self, target: str, refreshes: int) -> _Anchors | None:
        if "#" in target or refreshes > _MOST_REFRESHES:  # Its own fragment is checked as a link's.
            return None
        url = page_at(self._db, self._spelled(target))
        where = f"url = coalesce((SELECT final FROM redirects WHERE url = ?), ?) AND {IS_HTML_PAGE}"
        for page in stored_pages(self._db, self._database, where, url, url, with_content=False):
            return self._anchors_of(page, self._body_of(page), refreshes)
        return None

    def _body_of(self, page: StoredPage) -> Body:
        return Body(page, self._store, self._extraction.options)

    def _spelled(self, url: str) -> str:
        return plain_escapes(self._extraction.normalise(url))
