"""Make one page of a folder and its index file, such as / and /index.html, if they have the same text.

The page is known by the first of its URLs, which is the folder's. The others are its copies. They keep their rows in
the table `urls`, though not as pages, and whatever leads to one is made to lead to the page.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial

from msgspec.structs import replace

from crawler.core.records import Link, UrlId
from crawler.features.audit.schema import IS_GOOD_PAGE
from crawler.features.audit.survey.links import PageLinks
from crawler.models import pages
from crawler.models.database import Database
from crawler.output.urlsets import target_of, url_set

_INDEX_FILE = re.compile(r"^([^?]*/)(?:index|default)\.(?:[sx]?html?|php|aspx?|jsp|cfm|cgi)(?=\?|$)", re.IGNORECASE)
_CACHED_URLS = 10_000

# Pages with no text are told apart by their size.
_FILL_COPIES = f"""
    INSERT INTO copies
    SELECT url, page FROM (
        SELECT url, min(url) OVER (PARTITION BY without_index_file(url), coalesce(fingerprint, size)) AS page
        FROM urls WHERE {IS_GOOD_PAGE} AND redirect_to IS NULL)
    WHERE url != page"""

_ITSELF_AND_ITS_COPIES = """urls spelling
    WHERE spelling.url IN (SELECT urls.url UNION ALL SELECT url FROM copies WHERE page = urls.url)"""
_MERGE_ROWS = f"""
    UPDATE urls SET
        (depth, found_on, in_sitemap) = (
            SELECT depth, found_on, in_sitemap FROM {_ITSELF_AND_ITS_COPIES}
            ORDER BY depth IS NULL, depth, in_sitemap DESC, spelling.url),
        (is_seed, seconds) = (SELECT max(is_seed), max(seconds) FROM {_ITSELF_AND_ITS_COPIES})
    WHERE url IN (SELECT page FROM copies)"""

# A page may give its other spelling as its canonical URL, though nothing links to that. It is then taken for a copy.
_MERGE_CANONICALS = """
    UPDATE urls SET canonical = url
    WHERE CASE WHEN canonical != url THEN without_index_file(canonical) = without_index_file(url) END
    AND NOT EXISTS (
        SELECT 1 FROM urls named
        WHERE named.url = urls.canonical AND (is_page OR NOT is_good OR redirect_to IS NOT NULL))"""


def without_index_file(url: str) -> str:
    return _INDEX_FILE.sub(r"\1", url)


def merge_index_pages(db: sqlite3.Connection) -> None:
    """Fill the table `copies`, and change `urls` to match."""
    db.execute(_FILL_COPIES)
    db.execute("CREATE INDEX copies_page ON copies (page)")
    db.execute(_MERGE_ROWS)
    db.execute("UPDATE urls SET is_page = FALSE, is_copy = TRUE WHERE url IN (SELECT url FROM copies)")
    for column in ("redirect_to", "canonical"):
        db.execute(f"""
            UPDATE urls SET {column} = (SELECT page FROM copies WHERE copies.url = urls.{column})
            WHERE {column} IN (SELECT url FROM copies)""")
    db.execute(_MERGE_CANONICALS)


def page_at(db: sqlite3.Connection, url: str) -> str:
    """The URL by which the survey knows the page at this one."""
    row = db.execute("SELECT page FROM copies WHERE url = ?", [url]).fetchone()
    return str(row[0]) if row else url


class MergedLinks:
    """Gives each page's links as they would be if no page had copies."""

    def __init__(self, db: sqlite3.Connection, database: Database) -> None:
        self._db = db
        self._database = database
        self._copies = url_set(url for (url,) in db.execute("SELECT url FROM copies"))
        self._copied_pages = url_set(url for (url,) in db.execute("SELECT page FROM copies"))
        self._page_at = lru_cache(maxsize=_CACHED_URLS)(partial(page_at, db))

    def of(self, all_pages: Iterable[PageLinks]) -> Iterator[PageLinks]:
        for page in all_pages:
            links = self._led_to_pages(page.links)
            if page.url in self._copied_pages:  # The same text may stand beside another menu.
                places = {(link.url, link.fragment) for link in links}
                of_copies = self._led_to_pages(self._links_of_copies(page.url))
                links += [link for link in of_copies if (link.url, link.fragment) not in places]
            yield page._replace(links=links)

    def _led_to_pages(self, links: list[Link]) -> list[Link]:
        """This sees every link of the crawl, so for a plain one it makes no call."""
        copies = self._copies
        return [
            self._led_to_page(link) if link.url in copies or link.insecure or "%" in link.url else link
            for link in links
        ]

    def _led_to_page(self, link: Link) -> Link:
        target = target_of(link)
        if target not in self._copies:
            return link
        url = self._page_at(target)
        return replace(link, url=url.replace("https", "http", 1) if link.insecure else url)

    def _links_of_copies(self, url: str) -> list[Link]:
        rows = self._db.execute("SELECT site, key FROM copies JOIN urls USING (url) WHERE page = ?", [url])
        links = []
        for copy in self._database.read(pages.latest, {UrlId(site, key) for site, key in rows}).values():
            content = copy.read_content()
            if content:
                links += content.links + content.embeds
        return links
