"""Follow a crawl's event log, to know which of its pages have chunks and which must be cut again.

An event says only which page to look at. Nothing is parsed here, so this is cheap beside the cutting.
"""

from collections.abc import Collection

import crawler
from crawler.core.options import Options
from crawler.core.records import UrlId, UrlRow
from crawler.core.states import Kind
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.site_templates import template_of
from crawler.features.chunks import sql
from crawler.features.chunks.sql import LedgerId, LedgerState, Listing
from crawler.models import events, frontier, pages, sites
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.rules.admission import Admission
from crawler.rules.searchable import INDEX_FILTER_OPTIONS, is_listed
from crawler.rules.urls import digest
from crawler.store.base import Store

_PAGES_PER_STEP = 2000
_RANKED_BYTES = 100  # Of a URL.
_MIXED = ""  # The mark of a ledger that readers with different options have written to.


class Lister:
    """Keeps a ledger's list of pages up to date. Any number may work on one ledger, and each step is done once."""

    def __init__(self, database: Database, store: Store, ledger: LedgerId, options: Options) -> None:
        self._database = database
        self._store = store
        self._ledger = ledger
        self._extraction = ExtractionConfig(options)
        self._admission = Admission(options)
        filters = [getattr(options, name) for name in sorted(INDEX_FILTER_OPTIONS)]
        # All that chunks depend on, beside the pages. Another release may read them otherwise.
        self.mark = digest(repr((crawler.__version__, self._extraction.mark, options.keep_bodies, filters))).hex()

    def catch_up(self) -> int:
        """Read the log as far as it goes now, and give that place. Under new options it is read from its beginning."""
        end = self._database.read(events.last, self._ledger.crawl_id)
        if self._database.read(sql.state, self._ledger).mark != self.mark:
            self._database.write(self._start_again)

        checked_sites: set[int] = set()  # A template that is learnt now is right for all the log up to `end`.
        while (state := self._database.read(sql.state, self._ledger)).position < end:
            url_ids, position = self._database.read(self._next_pages, state.position, end)
            listings = self._database.read(self._listings, url_ids)
            site_ids = {url_id.site for url_id in url_ids} - checked_sites
            templates = {site_id: self._database.read(template_of, site_id, self._store).mark for site_id in site_ids}
            if self._database.write(self._advance, state, position, url_ids, listings, templates):
                checked_sites |= site_ids
        return end

    def _start_again(self, db: Session) -> None:
        if sql.lock(db, self._ledger).mark != self.mark:
            sql.move(db, self._ledger, mark=self.mark, position=0)

    def _next_pages(self, db: Session, position: int, end: int) -> tuple[set[UrlId], int]:
        """The pages that the next commits are about, and the place where those end."""
        url_ids: set[UrlId] = set()
        for commit in events.commits(db, self._ledger.crawl_id, position, end):
            for event in commit.events:
                if not event.url_id.key:  # The site has a new catch-all.
                    url_ids.update(sql.catch_alls(db, self._ledger, event.url_id.site))
                elif not event.is_late:
                    url_ids.add(event.url_id)
            position = commit.number
            if len(url_ids) >= _PAGES_PER_STEP:
                break
        return url_ids, position

    def _listings(self, db: Session, url_ids: Collection[UrlId]) -> list[Listing]:
        live = pages.live(db, url_ids, with_content=False)
        sites_by_id = sites.get(db, {url_id.site for url_id in live})
        return [
            self._listing(row, live[row.url_id], sites_by_id[row.url_id.site].catch_all)
            for row in frontier.read(db, live)
            if row.kind == Kind.PAGE and row.is_site_page and self._extraction.keeps(row.url)
        ]

    def _listing(self, row: UrlRow, page: PageVersion, catch_all: bytes | None) -> Listing:
        has_text = page.fingerprint != pages.NO_TEXT
        is_wanted = has_text and is_listed(row, page.fingerprint, page.read_meta(), catch_all, self._admission)
        return Listing(
            site_id=row.url_id.site,
            key=row.url_id.key,
            url=row.url,
            fingerprint=digest(repr((page.fingerprint, page.title))) if is_wanted else None,
            rank=len(row.url).to_bytes(4) + row.url.encode()[:_RANKED_BYTES] + row.url_id.key,
            page_fingerprint=page.page_fingerprint,
            is_catch_all=page.page_fingerprint == catch_all,
        )

    def _advance(
        self,
        db: Session,
        as_read: LedgerState,
        position: int,
        url_ids: set[UrlId],
        listings: list[Listing],
        templates: dict[int, str],
    ) -> bool:
        """Returns False if another reader has taken the step first."""
        if sql.lock(db, self._ledger).epoch != as_read.epoch:
            return False
        sql.relist(db, self._ledger, url_ids, listings)
        sql.outdate_templates(db, self._ledger, templates)
        sql.move(db, self._ledger, mark=self.mark if as_read.mark == self.mark else _MIXED, position=position)
        return True
