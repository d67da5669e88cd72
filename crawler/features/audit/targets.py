"""Fill the table `targets` with what pages name as their canonical URL and their other languages.

A crawl that tests links has stored each page's hreflang. Any other pays nothing for it, so its bodies are read again.
"""

import re
import sqlite3
from collections.abc import Iterator

from crawler.api.preview.sitemaps import stored_sitemaps
from crawler.core.records import Link, UrlId
from crawler.core.states import State
from crawler.engine.pages.bodies import stored_answer
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.link_targets import alternate_links
from crawler.extract import html
from crawler.extract.alternates import alternates_of
from crawler.extract.head import Head
from crawler.extract.sitemaps import read_sitemap
from crawler.features.audit.languages import is_language_tag
from crawler.models import pages, scans, twins
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.rules.links import tests_links
from crawler.rules.twins import as_recorded
from crawler.rules.urls import base_of, is_web, plain_escapes, resolve
from crawler.store.base import Store

_PAGES_AT_A_TIME = 100
_INDEX_FILE = re.compile(r"(?<=/)index\.html?$")


class TargetCollector:
    """Fills the tables `targets`, `return_links` and `unread_pages`."""

    def __init__(
        self, db: sqlite3.Connection, database: Database, store: Store, crawl: Crawl, extraction: ExtractionConfig
    ) -> None:
        self._db = db
        self._database = database
        self._store = store
        self._crawl = crawl
        self._extraction = extraction
        self._options = extraction.options
        self._twins = database.read(twins.of_crawl, crawl.id)

    def collect(self) -> None:
        db = self._db
        db.create_function("folder_form", 1, _folder_form, deterministic=True)
        db.create_function("is_language_tag", 1, is_language_tag, deterministic=True)
        for source, url, is_page, page in self._html_answers():
            self._add_answer(source, url, page, is_page=is_page)
        db.execute("CREATE INDEX targets_source ON targets (source, language)")

        if db.execute("SELECT 1 FROM targets WHERE language IS NOT NULL").fetchone():
            self._add_sitemaps()

    def _html_answers(self) -> Iterator[tuple[int, str, bool, PageVersion]]:
        """Those of link checks too, which may link back."""
        cursor = self._db.execute("SELECT site, key, id, url, is_page FROM urls WHERE is_good AND type = 'html'")
        while rows := cursor.fetchmany(_PAGES_AT_A_TIME):
            by_id = {UrlId(site, key): (source, url, is_page) for site, key, source, url, is_page in rows}
            latest = self._database.read(pages.latest, by_id, with_content=tests_links(self._options))
            for url_id, page in latest.items():
                yield *by_id[url_id], page

    def _add_answer(self, source: int, url: str, page: PageVersion, *, is_page: bool) -> None:
        content = page.read_content()
        links = content.alternates if content else None
        if links is None and page.until is None:  # A check's answer is never live, and has only its start stored.
            links = self._alternates_in_body(url, page)
        if links is None:
            self._db.execute("INSERT OR IGNORE INTO unread_pages VALUES (?)", [url])

        targets: list[tuple[str, str | None]] = [(self._spelled(link.url), link.text) for link in links or ()]
        self._add_return_links(url, [target for target, _ in targets])
        if not is_page:
            return
        canonical = page.read_meta().canonical
        if canonical:
            targets.append((self._normalised(canonical), None))
        rows = [(source, target, language) for target, language in dict.fromkeys(targets)]
        self._db.executemany("INSERT INTO targets (source, url, language) VALUES (?, ?, ?)", rows)

    def _alternates_in_body(self, url: str, page: PageVersion) -> list[Link] | None:
        """None if the body was not kept."""
        stored = stored_answer(self._store, self._options, page) if self._options.keep_bodies else None
        if not stored:
            return None
        headers, body = stored
        base = url
        in_markup = []
        if b"hreflang" in body.lower():  # Most pages then need no parsing.
            document = html.parse(body, headers.charset)
            base = base_of(url, Head(document, agent=self._extraction.agent, max_anchors=0).base)
            in_markup = alternates_of(document)
        return alternate_links(self._extraction, url, base, in_markup, headers)

    def _add_sitemaps(self) -> None:
        """A page may have its hreflang in a sitemap instead."""
        rows = self._database.read(scans.sitemaps, self._crawl.id)
        last_run = max((row.run for row in rows), default=0)
        answered = [row for row in rows if row.run == last_run and row.state == State.DONE]
        unread = {row.url_id: row for row in answered if (row.status or 0) < 300}
        for row, body in stored_sitemaps(self._store, self._crawl, self._options, dict(unread)):
            del unread[row.url_id]
            for entry in read_sitemap(body, row.url):
                alternates = filter(None, (resolve(entry.url, href) for href in entry.alternates))
                self._add_return_links(self._normalised(entry.url), [self._normalised(url) for url in alternates])
        if unread:  # Any page's links back may be in those.
            self._db.execute("INSERT OR IGNORE INTO unread_pages SELECT url FROM targets")

    def _add_return_links(self, url: str, targets: list[str]) -> None:
        """A link that redirects counts for where it ends."""
        sql = """
            INSERT OR IGNORE INTO return_links
            SELECT folder_form(:url), folder_form(coalesce(max(final), :target)) FROM redirects WHERE url = :target"""
        self._db.executemany(sql, [{"url": url, "target": target} for target in targets])

    def _normalised(self, url: str) -> str:
        return self._spelled(self._extraction.normalise(url)) if is_web(url) else url

    def _spelled(self, url: str) -> str:
        """A link's URL as the survey has it."""
        return plain_escapes(as_recorded(url, self._twins)) if is_web(url) else url


def _folder_form(url: str | None) -> str | None:
    """/fr/index.html is the page that others name as /fr/."""
    return url and _INDEX_FILE.sub("", url)
