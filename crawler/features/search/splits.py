"""Build a split, which is some pages' segment, with no copy of the index; and bring a draft into line with pages.

A builder guesses which of its pages the index will show. Only the publisher sees them all, so it decides: it keeps the
documents that are as it wants them, and makes the others itself.
"""

from collections.abc import Collection, Iterable

from msgspec import Struct
from msgspec.structs import replace

from crawler.core.records import UrlId
from crawler.features.search.index.draft import Draft
from crawler.features.search.index.duplicates import FindListings, IndexEdits, reconcile
from crawler.features.search.index.listings import DedupRecord
from crawler.features.search.index.schema import default_text_tag
from crawler.features.search.index.versions import IndexSnapshot
from crawler.features.search.page_source import PageSource, TemplateOf
from crawler.rules.site_templates import SiteTemplate

_NO_TEMPLATE = SiteTemplate()


class SplitPlan(Struct, frozen=True, tag=True):
    """Some pages to look at, and all that a builder must know of the index."""

    url_ids: list[UrlId]  # One with no key stands for its site.
    indexed: dict[bytes, DedupRecord]  # By key, those of them that the index had.
    templates: dict[int, SiteTemplate]  # By site, those that are not empty.
    position: int  # How far into the log the index reaches once it has this split.
    ends_log: bool  # The log ended there.

    def find(self, field: str, values: Collection[bytes]) -> Iterable[DedupRecord]:
        """What a builder has in place of `Draft.find`."""
        if field != "key":
            return []
        return [self.indexed[key] for key in values if key in self.indexed]

    def template_of(self, site_id: int) -> SiteTemplate:
        return self.templates.get(site_id, _NO_TEMPLATE)


class Split(Struct, frozen=True):
    """How some pages were when they were read, and any documents that have been made of them."""

    listings: dict[bytes, DedupRecord | None]  # By key. None for a page that does not belong in the index.
    recut: set[bytes]  # The keys of unchanged pages from which their site's template now takes something else.
    built: list[DedupRecord] = []
    snapshot: IndexSnapshot = IndexSnapshot()  # It has a document for each of `built`.


class SplitBuilder:
    """Turns a crawl's pages into documents of a draft."""

    def __init__(self, pages: PageSource, draft: Draft, template_of: TemplateOf) -> None:
        self._pages = pages
        self._draft = draft
        self._template_of = template_of
        self.indexed_pages = 0  # Those that it has made searchable documents of.

    def build(self, plan: SplitPlan, token: str) -> Split:
        """Fill an empty draft with the documents that the index is likely to want, and put it in the store."""
        split = self._read(plan.url_ids, plan.find)
        built = self._edits(split, plan.find).added
        self._add(built)
        return Split(split.listings, split.recut, built, self._draft.snapshot(token))

    def update(self, url_ids: Collection[UrlId], split: Split | None = None) -> None:
        """Bring the draft of a whole index into line with some pages, taking what it can from their split."""
        if not split or not self._draft.fetch(split.snapshot):
            split = self._read(url_ids, self._draft.find)
        listings = split.listings | self._pages.listings(self._catch_alls(url_ids))
        edits = self._edits(replace(split, listings=listings), self._draft.find)

        wanted = set(edits.added)
        built = set(split.built)
        self._draft.delete(edits.deleted)
        self._draft.adopt(split.snapshot, unwanted=[listing.key for listing in built - wanted])
        self._add([listing for listing in edits.added if listing not in built])

    def _read(self, url_ids: Collection[UrlId], find: FindListings) -> Split:
        listings = self._pages.listings([url_id for url_id in url_ids if url_id.key])
        unchanged = []
        for indexed in find("key", listings):
            listing = listings[indexed.key]
            if listing and listing.digest == indexed.digest:
                unchanged.append(indexed)
        recut = self._pages.with_other_words(unchanged, self._template_of)
        return Split(listings, recut={listing.key for listing in recut})

    def _edits(self, split: Split, find: FindListings) -> IndexEdits:
        edits = reconcile(split.listings, find, self._pages.texts)
        recut = find("key", split.recut.difference(edits.deleted))
        redone = [listing for listing in recut if listing.is_searchable]
        return IndexEdits(deleted=edits.deleted + [listing.key for listing in redone], added=edits.added + redone)

    def _catch_alls(self, url_ids: Collection[UrlId]) -> set[UrlId]:
        """The pages that may have been indexed before their site was known to answer every path alike."""
        fingerprints = self._pages.catch_all_fingerprints({url_id.site for url_id in url_ids})
        by_text = self._draft.find("fingerprint", fingerprints)
        by_default_text = self._draft.find("tags", [*map(default_text_tag, fingerprints)])
        return {listing.url_id for listing in (*by_text, *by_default_text)}

    def _add(self, listings: list[DedupRecord]) -> None:
        if listings:
            self._draft.add(self._pages.documents(listings, self._template_of))
            self.indexed_pages += sum(listing.is_searchable for listing in listings)
