"""Copy what an audit needs of a crawl into a scratch database, where it can be joined and sorted in bounded memory."""

import sqlite3
from collections.abc import Collection, Iterator
from functools import cached_property, partial

from crawler.core.options import Options
from crawler.core.runs import Run
from crawler.core.states import RunState
from crawler.engine.lost_bodies import Losses
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.features.audit.kinds import KINDS_BY_NAME
from crawler.features.audit.kinds.base import ReportKind
from crawler.features.audit.schema import IS_GOOD_PAGE, REFUSED, TABLES, URL_COLUMNS, WAS_FETCHED, Topic, Url
from crawler.features.audit.survey.bodies import PageCheck, run_checks
from crawler.features.audit.survey.broken import gather_broken_links
from crawler.features.audit.survey.fragments import FragmentCheck
from crawler.features.audit.survey.functions import add_functions
from crawler.features.audit.survey.index_pages import MergedLinks, merge_index_pages, page_at
from crawler.features.audit.survey.links import (
    LinkCollector,
    PageLinks,
    collect_links_to_missing_fragments,
    links_by_page,
)
from crawler.features.audit.survey.markup import MarkupCheck
from crawler.features.audit.survey.migration.comparison import compare_with_old_site
from crawler.features.audit.survey.migration.coverage import Coverage
from crawler.features.audit.survey.near_duplicates import NearDuplicateCheck
from crawler.features.audit.survey.orphans import find_unreached, first_unread_page
from crawler.features.audit.survey.own_files import judge_own_files
from crawler.features.audit.survey.previews import any_link_to, names_itself, production_origin
from crawler.features.audit.survey.redirects import follow_redirects
from crawler.features.audit.survey.seeds import copy_seeds
from crawler.features.audit.survey.shells import mark_shells
from crawler.features.audit.survey.sitemaps import SitemapCoverage, survey_sitemaps
from crawler.features.audit.survey.targets import TargetCheck
from crawler.features.audit.survey.urls import urls_of
from crawler.models import runs
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.rules.urls import plain_escapes
from crawler.store.base import Store

_BROKEN = KINDS_BY_NAME["broken"]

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
            OR url IN (SELECT url FROM targets)
            OR EXISTS (SELECT 1 FROM links WHERE topic = '{Topic.INLINK}' AND links.url = urls.url)))
    UPDATE urls SET problem = NULL
    WHERE problem IS NOT NULL
    AND url NOT IN (SELECT url FROM reachable UNION SELECT final FROM reachable JOIN redirects USING (url))"""

# Whatever counts broken links counts these, so that all parts of a report agree.
_CREATE_BROKEN_LINKS = f"""
    CREATE TABLE broken_links AS
    SELECT url, coalesce(host(url), '(no host)') AS host, status, problem
    FROM ({_BROKEN.sql}) WHERE problem != '{REFUSED}'"""


class Survey:
    """A copy of a crawl in the scratch database `db`, with the tables that `schema` describes.

    `state` is what the status says of the `run`, which is the latest.
    """

    def __init__(
        self, db: sqlite3.Connection, database: Database, store: Store, crawl: Crawl, run: Run, state: str
    ) -> None:
        self.db = db
        self.state = state
        self.options = Options.model_validate(crawl.options)
        # The pages of a run with --single join those of the last complete one, if there is one.
        self.has_only_single_pages = run.plan.single and not database.read(runs.last_complete, crawl.id)
        self._database = database
        self._store = store
        self._crawl = crawl
        self._extraction = ExtractionConfig(self.options)
        self._counts: dict[str, dict[str | None, int]] = {}

        # What `take` finds out.
        self.url = ""  # The one that `--url` names, as the survey spells it.
        self.production: str | None = None  # The origin that the site was built for, if this is a preview.
        self.losses = Losses(store, crawl)  # Of the pages whose bodies were to be checked.
        self.unread_page: str | None = None  # One that may link to what seem to be orphans.
        self.knows_all_links = False  # So what no link leads to is surely an orphan.
        self.migration: Coverage | None = None

    def take(self, kinds: Collection[ReportKind], url: str | None) -> None:
        """Fill the tables with what these kinds of report need."""
        if any(kind.needs_broken_links for kind in kinds):
            kinds = {*kinds, _BROKEN}
        self._survey_urls(url, with_seeds=any(kind.needs_seeds for kind in kinds))
        self._survey_links(kinds)
        self._survey_pages(kinds)
        gather_broken_links(self.db)
        self.db.execute("CREATE INDEX links_url ON links (topic, url, source)")

        if any(kind.drops_stale_problems for kind in kinds):
            self.db.execute(_DROP_STALE_PROBLEMS)
        if _BROKEN in kinds:
            self.db.execute(_CREATE_BROKEN_LINKS)
        if any(kind.needs_unreached for kind in kinds):
            self._find_orphans()
        if any(kind.needs_old_crawl for kind in kinds):
            self.migration = compare_with_old_site(self.db, self._database, self._store, self._crawl)

    @property
    def good_pages(self) -> int:
        return self.count(IS_GOOD_PAGE)

    @cached_property
    def links_to_production(self) -> bool:
        return self.production is not None and any_link_to(self.production, self.links_by_page())

    @cached_property
    def sitemaps(self) -> SitemapCoverage:
        return survey_sitemaps(self.db, self._database, self._store, self._crawl, self._extraction)

    def count(self, condition: str) -> int:
        """How many rows of the table `urls` meet it."""
        return sum(self.count_by_reason(condition).values())

    def count_by_reason(self, condition: str) -> dict[str | None, int]:
        """The commonest reason comes first. Many kinds ask the same once the survey is taken, so answers are kept."""
        if condition not in self._counts:
            sql = f"SELECT reason, count(*) FROM urls WHERE {condition} GROUP BY reason ORDER BY count(*) DESC, reason"
            self._counts[condition] = dict(self.db.execute(sql))
        return self._counts[condition]

    def links_by_page(self) -> Iterator[PageLinks]:
        return MergedLinks(self.db, self._database).of(links_by_page(self.db, self._database, self._crawl.id))

    def _survey_urls(self, chosen_url: str | None, *, with_seeds: bool) -> None:
        db = self.db
        add_functions(db, self.options.exclude)
        for statement in TABLES:
            db.execute(statement)

        self._copy_urls(with_seeds=with_seeds)
        merge_index_pages(db)
        follow_redirects(db)
        mark_shells(db, self._database)
        self.production = production_origin(db)
        db.create_function("names_itself", 2, partial(names_itself, production=self.production), deterministic=True)
        if with_seeds:
            copy_seeds(db, self._database, self._crawl.id, self._extraction.normalise)
        if chosen_url:
            self.url = page_at(db, plain_escapes(self._extraction.normalise(chosen_url)))
        db.execute(_FILL_CHOSEN_URLS, {"url": self.url})

    def _survey_links(self, kinds: Collection[ReportKind]) -> None:
        has_files = self.options.check_files or self.options.assets
        collector = LinkCollector(self.db, kinds, self.url, has_files=has_files)
        if collector.is_needed:
            collector.collect(self.links_by_page())
        if has_files:
            judge_own_files(self.db, self._database)

    def _survey_pages(self, kinds: Collection[ReportKind]) -> None:
        db = self.db
        checks: list[PageCheck] = []
        if any(kind.needs_targets or kind.drops_stale_problems for kind in kinds):
            checks.append(TargetCheck(db, self._database, self._store, self._crawl, self._extraction))
        if any(kind.needs_fragments for kind in kinds) and self.options.keep_bodies:
            checks.append(FragmentCheck(db, self._database, self._store, self._extraction))
        if any(kind.needs_markup for kind in kinds) and self.options.keep_bodies:
            checks.append(MarkupCheck(db, self._extraction))
        if any(kind.needs_similar for kind in kinds):
            checks.append(NearDuplicateCheck(db, self._database))
        run_checks(db, self._database, self._store, self.options, checks, self.losses)

        if db.execute("SELECT 1 FROM fragments WHERE is_missing").fetchone():
            collect_links_to_missing_fragments(db, self.links_by_page())

    def _find_orphans(self) -> None:
        find_unreached(self.db)
        self.unread_page = first_unread_page(self.db)
        is_complete = self.state == RunState.COMPLETE and self.options.follow
        self.knows_all_links = is_complete and not self.unread_page and not self.links_to_production

    def _copy_urls(self, *, with_seeds: bool) -> None:
        placeholders = ", ".join("?" for _ in Url._fields)
        urls = urls_of(self._database, self._crawl.id, self._extraction, with_seeds=with_seeds)
        self.db.executemany(f"INSERT INTO urls ({URL_COLUMNS}) VALUES ({placeholders})", urls)
        self.db.execute("CREATE INDEX urls_url ON urls (url, is_page DESC)")
        self.db.execute(_DROP_REPEATED_URLS)
