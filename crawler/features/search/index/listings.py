"""What an index knows of each of its pages beside the words: enough to tell copies and changes."""

from msgspec import Struct, msgpack
from tantivy import Document

from crawler.core.records import UrlId
from crawler.features.search.index.schema import default_text_tag


class DedupRecord(Struct, frozen=True, array_like=True):
    """The record, stored in a page's document, that decides whether the page is shown or is a duplicate.

    A duplicate's document has only this, so that it can take its original's place.
    """

    site: int
    key: bytes
    url: str
    fingerprint: bytes | None  # None if it has no text.
    canonical: bytes | None  # The key of the other URL that it names as canonical.
    digest: bytes  # Changes with anything that is indexed.
    defers: bool = False  # To its canonical URL.
    shown: bool = False
    own_text: bytes = b""  # A hash of its indexed text, if its site's template took any of that.
    site_record: bytes = b""  # Only in the document of a site's template, which is no page.
    default_fingerprint: bytes | None = None  # As in its `Meta`.
    boost: float = 1.0  # What --boost gives its URL.
    title_hash: bytes = b""
    in_reserve: bool = False  # It defers, but has words of its own. A search finds it if no page that is shown will do.

    @property
    def url_id(self) -> UrlId:
        return UrlId(self.site, self.key)

    @property
    def is_searchable(self) -> bool:
        """Whether its document has its words."""
        return self.shown or self.in_reserve

    @property
    def copy_key(self) -> bytes | None:
        """What its exact copies share with it: their text and title. With no text, it is no copy."""
        return self.fingerprint + self.title_hash if self.fingerprint else None


_LISTING_DECODER = msgpack.Decoder(DedupRecord)


def read_listing(document: Document) -> DedupRecord:
    return _LISTING_DECODER.decode(document["listing"][0])


def document_with(listing: DedupRecord) -> Document:
    """A document that has only a listing, and the terms by which that is found."""
    document = Document()
    document.add_bytes("listing", msgpack.encode(listing))
    document.add_bytes("key", listing.key)
    if listing.canonical:
        document.add_bytes("canonical", listing.canonical)
    if listing.fingerprint:
        document.add_bytes("fingerprint", listing.fingerprint)
    if listing.copy_key:
        document.add_bytes("fingerprint", listing.copy_key)
    if listing.copy_key and listing.shown:
        document.add_bytes("stands_for", listing.copy_key)
    if listing.default_fingerprint:
        document.add_text("tags", default_text_tag(listing.default_fingerprint))
    return document
