"""Find the fragments that links name and their pages do not have.

The pages' stored bodies are parsed again for this, so that a crawl need not keep every page's ids.
"""

import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

from crawler.core.records import UrlId
from crawler.engine.lost_bodies import Losses, is_readable
from crawler.engine.pages.bodies import stored_answer
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.extract.places import read_places
from crawler.features.audit.problems import names_a_place
from crawler.features.audit.schema import IS_HTML_PAGE, Topic
from crawler.models import pages
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.rules.redirects import target_of
from crawler.rules.urls import plain_escapes
from crawler.store.base import Store

_PAGES_AT_A_TIME = 100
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

_LINKED_PAGES = f"""
    SELECT linked.url, urls.url AS final, site, key FROM (SELECT DISTINCT url FROM fragments) linked
    LEFT JOIN redirects USING (url)
    JOIN urls ON urls.url = coalesce(final, linked.url)
    WHERE {IS_HTML_PAGE}"""


class FragmentChecker:
    """Sets `is_missing` in the table `fragments`. A body that is lost is added to `losses`."""

    def __init__(
        self, db: sqlite3.Connection, database: Database, store: Store, extraction: ExtractionConfig, losses: Losses
    ) -> None:
        self._db = db
        self._database = database
        self._store = store
        self._extraction = extraction
        self._losses = losses

    def check(self) -> int:
        """Returns how many fragments are missing."""
        db = self._db
        self._add_fragments_of_redirects()
        db.execute("DELETE FROM fragments WHERE is_excluded(url || '#' || fragment)")

        places_in = lru_cache(maxsize=1)(self._places_in)  # Many redirects may end at one page.
        missing_count = 0
        db.execute(f"CREATE TABLE linked_pages AS {_LINKED_PAGES}")
        for url, final, page in self._with_pages("SELECT * FROM linked_pages ORDER BY site, key"):
            places = places_in(final, page)
            if places is not None:
                missing_count += self._mark_missing(url, places)
        db.execute(_ADD_LINKS_OF_REDIRECTS)
        return missing_count

    def _add_fragments_of_redirects(self) -> None:
        db = self._db
        db.execute("CREATE TABLE redirect_fragments (url PRIMARY KEY, target, fragment)")
        redirects = "SELECT url, redirect_to, site, key FROM urls WHERE is_page AND redirect_to IS NOT NULL"
        for url, target, page in self._with_pages(redirects):
            stored = stored_answer(self._store, self._extraction.options, page)
            location = target_of(url, page.status, stored.headers.first("location")) if stored else None
            if location and "#" in location:
                db.execute("INSERT INTO redirect_fragments VALUES (?, ?, ?)", [url, target, location.partition("#")[2]])

        db.create_function("names_a_place", 1, names_a_place, deterministic=True)
        db.execute("""
            INSERT OR IGNORE INTO fragments
            SELECT target, fragment, FALSE FROM redirect_fragments WHERE names_a_place(fragment)""")
        db.execute(_DROP_REPLACED_FRAGMENTS)

    def _with_pages(self, sql: str, *parameters: str) -> Iterator[tuple[str, str, PageVersion]]:
        """The rows of a query that gives two URLs, a site and a key, each with its page in place of the last two."""
        cursor = self._db.execute(sql, parameters)
        while rows := cursor.fetchmany(_PAGES_AT_A_TIME):
            url_ids = {UrlId(site, key) for *_, site, key in rows}
            stored = self._database.read(pages.latest, url_ids, with_content=False)
            for url, other_url, site, key in rows:
                page = stored.get(UrlId(site, key))
                if page:
                    yield url, other_url, page

    def _places_in(self, url: str, page: PageVersion, refreshes: int = 0) -> set[str] | None:
        """The fragments that a page has, with those of the page that it forwards to. None if they cannot be known."""
        stored = stored_answer(self._store, self._extraction.options, page)
        if not stored:
            if not is_readable(self._store, page):
                self._losses.add(url, page.segment)
            return None
        places, target, _ = read_places(url, stored.headers, stored.body)
        if target and self._spelled(target) != url:
            onward = self._places_behind(target, refreshes + 1)
            return None if onward is None else places | onward
        meta = page.read_meta()
        return None if meta.thin and not meta.rendered else places  # Its scripts would add them.

    def _places_behind(self, target: str, refreshes: int) -> set[str] | None:
        if "#" in target or refreshes > _MOST_REFRESHES:  # Its own fragment is checked as a link's.
            return None
        sql = f"""
            SELECT url, url, site, key FROM urls
            WHERE url = coalesce((SELECT final FROM redirects WHERE url = ?), ?) AND {IS_HTML_PAGE}"""
        url = self._spelled(target)
        for final, _, page in self._with_pages(sql, url, url):
            return self._places_in(final, page, refreshes)
        return None

    def _spelled(self, url: str) -> str:
        return plain_escapes(self._extraction.normalise(url))

    def _mark_missing(self, url: str, places: set[str]) -> int:
        missing = []
        for (fragment,) in self._db.execute("SELECT fragment FROM fragments WHERE url = ?", [url]):
            if fragment not in places and unquote(fragment) not in places:
                missing.append((url, fragment))
        self._db.executemany("UPDATE fragments SET is_missing = TRUE WHERE url = ? AND fragment = ?", missing)
        return len(missing)
