"""Fill the table `targets` with what pages name as their canonical URL and their other languages."""

import sqlite3

from crawler.api.preview.sitemaps import stored_sitemaps
from crawler.core.records import Link
from crawler.core.states import State
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.link_targets import alternate_links
from crawler.extract.sitemaps import read_sitemap
from crawler.features.audit.survey.bodies import Body
from crawler.features.audit.survey.index_pages import page_at
from crawler.features.audit.survey.stored_pages import StoredPage
from crawler.models import scans, twins
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.rules.twins import as_recorded
from crawler.rules.urls import is_web, plain_escapes, resolve
from crawler.store.base import Store


class TargetCheck:
    """Fills the tables `targets`, `return_links` and `unread_pages`."""

    where = "is_good AND type = 'html'"  # A tested link may link back too.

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

    def read(self, page: StoredPage, body: Body) -> None:
        links = self._alternates_of(page, body)
        if links is None:
            self._db.execute("INSERT OR IGNORE INTO unread_pages VALUES (?)", [page.url])

        targets: list[tuple[str, str | None]] = [(self._spelled(link.url), link.text) for link in links or ()]
        self._add_return_links(page.url, [target for target, _ in targets])
        if not page.is_page:
            return
        canonical = page.version.read_meta().canonical
        if canonical:
            targets.append((self._normalised(canonical), None))
        rows = [(page.id, target, language) for target, language in dict.fromkeys(targets)]
        self._db.executemany("INSERT INTO targets (source, url, language) VALUES (?, ?, ?)", rows)

    def finish(self) -> None:
        self._db.execute("CREATE INDEX targets_source ON targets (source, language)")
        if self._db.execute("SELECT 1 FROM targets WHERE language IS NOT NULL").fetchone():
            self._add_sitemaps()

    def _alternates_of(self, page: StoredPage, body: Body) -> list[Link] | None:
        """None if they cannot be known. A page that 0.1.0 stored has them only in its body."""
        content = page.version.read_content()
        if content and content.alternates is not None:
            return content.alternates
        is_check = page.version.until is not None  # Its answer is never live, and has only its start stored.
        markup = None if is_check else body.markup
        if not markup:
            return None
        return alternate_links(self._extraction, page.url, markup.base(), markup.alternates(), markup.headers)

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
            SELECT without_index_file(:url), without_index_file(coalesce(max(final), :target))
            FROM redirects WHERE url = :target"""
        self._db.executemany(sql, [{"url": url, "target": target} for target in targets])

    def _normalised(self, url: str) -> str:
        return self._spelled(self._extraction.normalise(url)) if is_web(url) else url

    def _spelled(self, url: str) -> str:
        """A link's URL as the survey has it."""
        return page_at(self._db, plain_escapes(as_recorded(url, self._twins))) if is_web(url) else url
