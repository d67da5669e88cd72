"""Copy what an audit needs of a crawl into a scratch database, where it can be joined and sorted in bounded memory."""

import sqlite3
from collections.abc import Collection, Iterator

from crawler.core.options import Options
from crawler.core.states import State
from crawler.engine.lost_bodies import Losses
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.features.audit.fragments import mark_missing_fragments
from crawler.features.audit.kinds.base import ReportKind
from crawler.features.audit.links import LinkCollector, PageLinks, collect_links_to_missing_fragments, links_by_page
from crawler.features.audit.migration.comparison import Coverage, compare_with_old_site
from crawler.features.audit.redirects import follow_redirects
from crawler.features.audit.schema import IS_GOOD_PAGE, TABLES, URL_COLUMNS, WAS_FETCHED, Topic, Url
from crawler.features.audit.seeds import copy_seeds
from crawler.features.audit.urls import urls_of
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.rules.urls import extension_of, plain_escapes
from crawler.store.base import Store

# A file is both a page that was skipped and a link that was checked. The one with an answer stands.
_DROP_REPEATED_URLS = f"""
    DELETE FROM urls WHERE id IN (
        SELECT CASE WHEN one.{WAS_FETCHED} THEN other.id ELSE one.id END
        FROM urls other JOIN urls one ON one.url = other.url AND (one.is_page OR one.id < other.id)
        WHERE NOT other.is_page)"""

_FILL_CHOSEN_URLS = """
    WITH RECURSIVE chosen (url) AS (
        SELECT :url
        UNION
        SELECT urls.url FROM chosen JOIN urls ON redirect_to = chosen.url)
    INSERT INTO chosen_urls SELECT url FROM chosen"""

# A crawl goes on from the last good version of a page that has moved or failed, and an unfinished run still has the
# URLs of the one before. What only those led to is no fault of the site as it is now.
_DROP_STALE_PROBLEMS = f"""
    WITH reachable AS (
        SELECT url FROM urls
        WHERE (problem IS NOT NULL OR redirect_to IS NOT NULL) AND (
            is_seed
            OR in_sitemap
            OR EXISTS (SELECT 1 FROM links WHERE topic = '{Topic.INLINK}' AND links.url = urls.url)))
    UPDATE urls SET problem = NULL
    WHERE problem IS NOT NULL
    AND url NOT IN (SELECT url FROM reachable UNION SELECT final FROM reachable JOIN redirects USING (url))"""


class Survey:
    """A copy of a crawl in the scratch database `db`, with the tables that `schema` describes."""

    def __init__(self, db: sqlite3.Connection, database: Database, store: Store, crawl: Crawl) -> None:
        self.db = db
        self.url = ""  # The one that `--url` names, as the survey spells it.
        self.losses = Losses(store, crawl)  # Of the pages whose fragments were to be checked.
        self.migration: Coverage | None = None
        self._database = database
        self._store = store
        self._crawl = crawl
        self.options = Options.model_validate(crawl.options)
        self._extraction = ExtractionConfig(self.options)

    def take(self, kinds: Collection[ReportKind], url: str | None) -> None:
        """Fill the tables with what these kinds of report need."""
        db = self.db
        if url:
            self.url = plain_escapes(self._extraction.normalise(url))
        db.create_function("extension", 1, extension_of)
        for statement in TABLES:
            db.execute(statement)

        needs_seeds = any(kind.needs_seeds for kind in kinds)
        self._copy_urls(with_seeds=needs_seeds)
        follow_redirects(db)
        if needs_seeds:
            copy_seeds(db, self._database, self._crawl.id, self._extraction.normalise)
        db.execute(_FILL_CHOSEN_URLS, {"url": self.url})

        collector = LinkCollector(db, kinds, self.url)
        if collector.is_needed:
            collector.collect(self._links_by_page())
        if any(kind.needs_fragments for kind in kinds):
            self._check_fragments()
        db.execute("CREATE INDEX links_url ON links (topic, url, source)")

        if any(kind.drops_stale_problems for kind in kinds):
            db.execute(_DROP_STALE_PROBLEMS)
        if any(kind.needs_old_crawl for kind in kinds):
            self.migration = compare_with_old_site(db, self._database, self._store, self._crawl)

    @property
    def untested(self) -> int:
        """How many links wait for their test. A budget can end a run before their turn, though it has every page."""
        return self._count(f"NOT is_page AND state = '{State.QUEUED.word}' AND error IS NULL")

    @property
    def good_pages(self) -> int:
        return self._count(IS_GOOD_PAGE)

    @property
    def dead_ends(self) -> int:
        """How many pages say nofollow, so that their links were not followed."""
        return self._count("is_good AND is_dead_end")

    def _count(self, condition: str) -> int:
        (count,) = self.db.execute(f"SELECT count(*) FROM urls WHERE {condition}").fetchone()
        return int(count)

    def _copy_urls(self, *, with_seeds: bool) -> None:
        placeholders = ", ".join("?" for _ in Url._fields)
        urls = urls_of(self._database, self._crawl.id, self._extraction, with_seeds=with_seeds)
        self.db.executemany(f"INSERT INTO urls ({URL_COLUMNS}) VALUES ({placeholders})", urls)
        self.db.execute("CREATE INDEX urls_url ON urls (url, is_page DESC)")
        self.db.execute(_DROP_REPEATED_URLS)

    def _links_by_page(self) -> Iterator[PageLinks]:
        return links_by_page(self.db, self._database, self._crawl.id)

    def _check_fragments(self) -> None:
        options = self._extraction.options
        if not options.keep_bodies:
            return
        missing_count = mark_missing_fragments(self.db, self._database, self._store, options, self.losses)
        if missing_count:
            collect_links_to_missing_fragments(self.db, self._links_by_page())
