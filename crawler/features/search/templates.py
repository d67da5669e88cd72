"""Keep each site's template out of its pages' documents, as the site grows and changes.

The index has a record of the template that it uses for a site. That is learnt at a run's first change to the site,
whenever the site has grown fourfold, and for good once the run is over. If it has changed, the site's pages are
checked, and only those whose words differ are indexed again: most changes to a template make no difference to any.
"""

from collections.abc import Collection, Iterator
from itertools import islice

from msgspec import Struct, msgpack
from msgspec.structs import replace

from crawler.core.options import Options
from crawler.core.records import UrlId
from crawler.engine.context import WorkerContext
from crawler.engine.pages.site_templates import LearntTemplate, TemplateLearner, has_templates
from crawler.features.search.index import documents
from crawler.features.search.index.documents import PageDocument
from crawler.features.search.index.draft import Draft
from crawler.features.search.index.index_cache import Heartbeat
from crawler.features.search.index.listings import DedupRecord
from crawler.models import site_samples, sites
from crawler.models.crawls import Crawl
from crawler.models.session import Session
from crawler.rules.common_lines import FEWEST_PAGES
from crawler.rules.site_templates import SiteTemplate

_GROWTH = 4
_SITES_PER_TURN = 200  # So that new pages never wait long.

# Tags of records, by which the work that is owed is found.
_PROVISIONAL = "template:provisional"
_UNCHECKED = "template:unchecked"


class _Record(Struct, frozen=True):
    """What an index knows of a site's template. It is stored."""

    learnt: LearntTemplate = LearntTemplate()
    provisional_size: int | None = None  # The site's size when it was learnt, if more changes were on their way.
    check_after: bytes | None = None  # The pages with later keys may have been indexed with another template.


class IndexTemplates:
    """The templates of an index's sites, during one turn."""

    def __init__(self, context: WorkerContext, crawl: Crawl, draft: Draft, heartbeat: Heartbeat) -> None:
        self._database = context.db
        self._crawl = crawl
        self._draft = draft
        self._heartbeat = heartbeat
        self._options = Options.model_validate(crawl.options)
        self._learner = TemplateLearner(self._options, context.store, tick=heartbeat)
        # Both by site: as the index has them, and as they are to be.
        self._indexed: dict[int, _Record] = {}
        self._records: dict[int, _Record] = {}
        self.has_more = False  # Work is owed that did not fit in this turn.

    def of(self, site_id: int) -> SiteTemplate:
        self._load([site_id])
        return self._records[site_id].learnt.template

    def update(self, changed_sites: Collection[int], *, is_final: bool) -> None:
        """Take note that these sites' pages have changed. It `is_final` if no more changes are on their way."""
        self._load(changed_sites)
        site_ids = {*changed_sites, *(self._tagged(_PROVISIONAL) if is_final else ())}
        sizes = self._database.read(site_samples.sizes, site_ids) if has_templates(self._options) else {}

        for site_id in site_ids:
            record = self._records[site_id]
            size = sizes.get(site_id, 0)
            if size < FEWEST_PAGES and record == _Record():
                continue
            if is_final:
                self._records[site_id] = self._learn_again(site_id, record, size=None)
            elif record.provisional_size is None or size > _GROWTH * record.provisional_size:
                self._records[site_id] = self._learn_again(site_id, record, size)

    def pages_to_check(self, most: int) -> set[UrlId]:
        """The next of the pages that may have been indexed with another template. Call it once, after `update`."""
        self._tagged(_UNCHECKED)
        keys: list[bytes] = []
        for site_id, record in self._records.items():
            check_after = record.check_after if self._draft.segments else None
            room = most - len(keys)
            if check_after is not None and room:
                live = self._database.read(site_samples.live_pages, site_id, check_after, room)
                keys += [page.key for page in live]
                check_after = live[-1].key if len(live) == room else None
            self._records[site_id] = replace(record, check_after=check_after)
            self.has_more = self.has_more or check_after is not None
        return {listing.url_id for listing in self._draft.find("key", keys) if listing.is_searchable}

    def check_again(self, site_ids: Collection[int]) -> None:
        """Take note that the checks of these sites' pages have come to nothing."""
        self._load(site_ids)
        for site_id in site_ids:
            self._records[site_id] = replace(self._records[site_id], check_after=b"")

    def save(self) -> None:
        """Put the records that have changed in the draft. One that says nothing is dropped."""
        changed = self._changed_sites()
        self._draft.delete([_key(site_id) for site_id in changed])
        records = [self._document(site_id) for site_id in changed if self._records[site_id] != _Record()]
        if records:  # In a segment of their own, or those that are replaced would linger in BM25's statistics.
            self._draft.add(records)

    def _changed_sites(self) -> list[int]:
        return [site_id for site_id, record in self._records.items() if record != self._indexed[site_id]]

    def _load(self, site_ids: Collection[int]) -> None:
        unread = [site_id for site_id in site_ids if site_id not in self._records]
        self._take(self._draft.find("key", [_key(site_id) for site_id in unread]))
        for site_id in unread:
            self._indexed.setdefault(site_id, _Record())
            self._records.setdefault(site_id, _Record())

    def _tagged(self, tag: str) -> list[int]:
        """Load as many of the records with this tag as a turn has room for, and give their sites."""
        listings = self._draft.find("tags", [tag])
        site_ids = self._take(islice(listings, _SITES_PER_TURN))
        if next(listings, None):
            self.has_more = True
        return site_ids

    def _take(self, listings: Iterator[DedupRecord]) -> list[int]:
        site_ids = []
        for listing in listings:
            record = msgpack.decode(listing.site_record, type=_Record)
            self._indexed[listing.site] = record
            self._records.setdefault(listing.site, record)
            site_ids.append(listing.site)
        return site_ids

    def _learn_again(self, site_id: int, old: _Record, size: int | None) -> _Record:
        self._heartbeat()
        learnt = self._database.read(self._learn, site_id)
        check_after = old.check_after if learnt.template == old.learnt.template else b""
        return _Record(learnt, provisional_size=size, check_after=check_after)

    def _learn(self, db: Session, site_id: int) -> LearntTemplate:
        site = sites.get(db, [site_id]).get(site_id)
        if not site or site.crawl_id != self._crawl.id:  # A restored database may have given its id to another.
            return LearntTemplate()
        return self._learner.learn(db, site)

    def _document(self, site_id: int) -> PageDocument:
        record = self._records[site_id]
        page = record.learnt.page
        listing = DedupRecord(
            site=site_id,
            key=_key(site_id),
            url=page.url if page else "",
            fingerprint=None,
            canonical=None,
            digest=b"",
            site_record=msgpack.encode(record),
        )
        if page:
            document = documents.template_document(listing, page.title, page.language, page.text)
        else:
            document = documents.hidden_document(listing)

        if record.provisional_size is not None:
            document.document.add_text("tags", _PROVISIONAL)
        if record.check_after is not None:
            document.document.add_text("tags", _UNCHECKED)
        return document


def _key(site_id: int) -> bytes:
    """No page has it, because those keys are longer."""
    return site_id.to_bytes(8)
