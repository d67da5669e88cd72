"""Read a crawl's pages from the database, as the listings and documents of its index."""

from collections.abc import Callable, Collection, Iterable, Iterator
from hashlib import blake2b

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core.chunks import chunks
from crawler.core.options import Options
from crawler.core.records import Content, Meta, UrlId
from crawler.core.tuning import Boosts
from crawler.engine.context import WorkerContext
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.stored_content import current_content
from crawler.features.search.index import documents
from crawler.features.search.index.agreement import PageText
from crawler.features.search.index.documents import PageDocument
from crawler.features.search.index.index_cache import Heartbeat
from crawler.features.search.index.listings import DedupRecord
from crawler.features.search.page_texts import read_texts, title_hash
from crawler.models import frontier, pages, sites
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.rules.admission import Admission
from crawler.rules.searchable import is_listed
from crawler.rules.site_templates import SiteTemplate
from crawler.rules.urls import is_web, key_of

_LISTINGS_PER_READ = 500
_DOCUMENTS_PER_READ = 50  # Fewer, because each has a page's whole text.
_UNKNOWN_DIGEST = b"?"  # No page has it, so the page is indexed again at its next event.

TemplateOf = Callable[[int], SiteTemplate]  # By the site's id.


class PageSource:
    """Says how a crawl's pages are now, and which of them belong in its index."""

    def __init__(self, context: WorkerContext, options: Options, heartbeat: Heartbeat) -> None:
        self._database = context.db
        self._store = context.store
        self._heartbeat = heartbeat
        self._extraction = ExtractionConfig(options)
        self._admission = Admission(options)
        self._boosts = Boosts(options.boost)

    def catch_all_fingerprints(self, site_ids: Collection[int]) -> set[bytes]:
        """For those of the sites that answer every path alike, the fingerprints of what they answer."""
        sites_by_id = self._database.read(sites.get, site_ids)
        return {site.catch_all for site in sites_by_id.values() if site.catch_all}

    def listings(self, url_ids: Collection[UrlId]) -> dict[bytes, DedupRecord | None]:
        """The listing of each URL, by its key. It is None for one that does not belong in the index."""
        listings: dict[bytes, DedupRecord | None] = {}
        for chunk in chunks(url_ids, _LISTINGS_PER_READ):
            listings |= self._database.read(self._read_listings, chunk)
        return listings

    def texts(self, listings: Collection[DedupRecord]) -> dict[bytes, PageText]:
        """What is compared of these pages, by their keys."""
        self._heartbeat()
        return self._database.read(read_texts, listings)

    def documents(self, listings: list[DedupRecord], template_of: TemplateOf) -> Iterator[PageDocument]:
        """The document for each listing. Only the pages that a search can find are read."""
        for chunk in chunks(listings, _DOCUMENTS_PER_READ):
            searchable_ids = [listing.url_id for listing in chunk if listing.is_searchable]
            live_pages = self._database.read(pages.live, searchable_ids)
            for listing in chunk:
                yield self._document(listing, live_pages.get(listing.url_id), template_of(listing.site))

    def with_other_words(self, indexed: Iterable[DedupRecord], template_of: TemplateOf) -> Iterator[DedupRecord]:
        """Those of these indexed pages from which their site's template now takes something else."""
        in_question = (each for each in indexed if each.is_searchable and (each.own_text or template_of(each.site)))
        for chunk in chunks(in_question, _DOCUMENTS_PER_READ):
            live_pages = self._database.read(pages.live, [listing.url_id for listing in chunk])
            for listing in chunk:
                self._heartbeat()
                page = live_pages.get(listing.url_id)
                if not page:
                    continue
                _, own_text = self._own_content(listing.url, page, template_of(listing.site))
                if own_text != listing.own_text:
                    yield listing

    def _read_listings(self, db: Session, url_ids: Collection[UrlId]) -> dict[bytes, DedupRecord | None]:
        live_pages = pages.live(db, url_ids, with_content=False)
        sites_by_id = sites.get(db, {url_id.site for url_id in url_ids})

        listings: dict[bytes, DedupRecord | None] = {url_id.key: None for url_id in url_ids}
        for row in frontier.read(db, live_pages):
            page = live_pages[row.url_id]
            meta = page.read_meta()
            catch_all = sites_by_id[row.url_id.site].catch_all
            if is_listed(row, page.fingerprint, meta, catch_all, self._admission) and self._extraction.keeps(row.url):
                listings[row.url_id.key] = self._listing(row.url, page, meta)
        return listings

    def _listing(self, url: str, page: PageVersion, meta: Meta) -> DedupRecord:
        canonical_key = None
        if meta.canonical and is_web(meta.canonical):
            canonical_key = key_of(self._extraction.normalise(meta.canonical))
        if canonical_key == page.key:
            canonical_key = None

        return DedupRecord(
            site=page.site_id,
            key=page.key,
            url=url,
            fingerprint=None if page.fingerprint == pages.NO_TEXT else page.fingerprint,
            canonical=canonical_key,
            digest=_digest(page, meta, canonical_key),
            default_fingerprint=meta.default_fingerprint,
            boost=self._boosts.of(url),
            title_hash=title_hash(page, meta),
        )

    def _document(self, listing: DedupRecord, page: PageVersion | None, template: SiteTemplate) -> PageDocument:
        if not listing.is_searchable:
            return documents.hidden_document(listing)
        if not page:  # It has been removed since its listing was read, and may be back before its event is.
            return documents.hidden_document(replace(listing, digest=_UNKNOWN_DIGEST))

        meta = page.read_meta()
        has_changed_since = _digest(page, meta, listing.canonical) != listing.digest
        if has_changed_since:
            listing = replace(listing, digest=_UNKNOWN_DIGEST)
        content, own_text = self._own_content(listing.url, page, template)
        listing = replace(listing, own_text=own_text)
        if listing.shown:
            return documents.searchable_document(listing, page.title, meta, content)

        return documents.reserve_document(listing, page.title, meta, content)

    def _own_content(self, url: str, page: PageVersion, template: SiteTemplate) -> tuple[Content, bytes]:
        """What is indexed of a page, and its listing's `own_text`."""
        content = current_content(self._store, self._extraction, url, page)
        own = template.own_content(content) if page.read_meta().type == "html" else content
        if own is content:
            return content, b""
        return own, blake2b(own.text.encode(), digest_size=8).digest()


def _digest(page: PageVersion, meta: Meta, canonical_key: bytes | None) -> bytes:
    """Of all that a page's document is made of, but for its boost: a new one has the index built again."""
    head = [page.title, canonical_key, meta.description, meta.language, meta.type]
    body = [page.fingerprint, meta.default_fingerprint, meta.structure_mark]
    return blake2b(msgpack.encode([head, body]), digest_size=8).digest()
