"""Read the titles and texts by which an index tells a copy from a page of its own."""

from collections.abc import Collection
from hashlib import blake2b

from crawler.core.records import Content, Meta
from crawler.features.search.index.agreement import PageText
from crawler.features.search.index.listings import DedupRecord
from crawler.models import pages
from crawler.models.pages import PageVersion
from crawler.models.session import Session


def title_hash(page: PageVersion, meta: Meta) -> bytes:
    """A listing's `title_hash`. A file's title may be only its name, which its copies do not share."""
    if not page.title or meta.type != "html":
        return b""
    return blake2b(page.title.casefold().encode(), digest_size=8).digest()


def read_texts(db: Session, listings: Collection[DedupRecord]) -> dict[bytes, PageText]:
    """The texts of these pages, by their keys. One that has changed since it was listed is left to its next event."""
    live_pages = pages.live(db, [listing.url_id for listing in listings])
    texts = {}
    for listing in listings:
        page = live_pages.get(listing.url_id)
        if page and page.fingerprint == (listing.fingerprint or pages.NO_TEXT):
            texts[listing.key] = _page_text(listing.url, page)
    return texts


def _page_text(url: str, page: PageVersion) -> PageText:
    content = page.read_content() or Content(text="", links=[])
    parts = [page.title, page.read_meta().description, content.text]
    return PageText(url, "\n".join(filter(None, parts)), [link.text for link in content.links])
