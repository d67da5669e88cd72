"""Turn a page into a document of the index."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from msgspec import msgpack
from tantivy import Document

from crawler.core.compression import compress
from crawler.core.records import Content, Meta
from crawler.features.search.index.languages import Language, language_of
from crawler.features.search.index.listings import DedupRecord, document_with
from crawler.features.search.index.schema import SHOWN, TEMPLATE, site_tags, title_tags
from crawler.features.search.index.text_store import StoredText
from crawler.rules.urls import origin_of

_LONGEST_PASSAGE = 3500  # Characters.


class PageDocument(NamedTuple):
    """A page that is ready to be added: its document for tantivy, and its record for the text store."""

    key: bytes
    document: Document
    stored_text: bytes = b""  # An encoded `StoredText`, or nothing for a hidden page.


def hidden_document(listing: DedupRecord) -> PageDocument:
    """The document of a duplicate, which no search finds."""
    return PageDocument(listing.key, document_with(listing))


def searchable_document(listing: DedupRecord, title: str | None, meta: Meta, content: Content) -> PageDocument:
    """The document of a page that searches find."""
    document = document_with(listing)

    language = language_of(meta.language, content.text)
    _add_words(document, language, title or "", meta.description or "", content)

    origin = origin_of(listing.url)
    document.add_text("path", unquote(listing.url[len(origin) :]))
    tags = [SHOWN, f"type:{meta.type}", f"language:{language.code}", *site_tags(origin), *title_tags(title)]
    for tag in tags:
        document.add_text("tags", tag)

    stored_text = StoredText(
        url=listing.url,
        title=title,
        description=meta.description,
        type=meta.type,
        language=language.code,
        passages=[memoryview(compress(passage.encode())) for passage in _passages(content.text)],
    )
    return PageDocument(listing.key, document, msgpack.encode(stored_text))


def template_document(listing: DedupRecord, title: str | None, language: str | None, text: str) -> PageDocument:
    """The document of a site's template, which searches find only if no page will do."""
    page = searchable_document(listing, title, Meta(language=language), Content(text=text, links=[]))
    page.document.add_text("tags", TEMPLATE)
    return page


def _add_words(document: Document, language: Language, title: str, description: str, content: Content) -> None:
    title_stems, title_spellings = language.analyse(title)
    description_stems, description_spellings = language.analyse(description)
    text_stems, spellings = language.analyse(content.text)

    document.add_text("title", title_stems)
    for stems in (title_stems, description_stems, text_stems):
        document.add_text("body", stems)
    for heading in content.headings:  # Their spellings are among the text's.
        document.add_text("headings", language.stems(heading))

    spellings |= title_spellings | description_spellings
    document.add_text("spellings", " ".join(spellings))


def _passages(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = _passage_end(text, start)
        yield text[start:end]
        start = end


def _passage_end(text: str, start: int) -> int:
    """A passage ends after a line break in its last quarter, or else after a space there, or else at full length."""
    latest = start + _LONGEST_PASSAGE
    if latest >= len(text):
        return len(text)

    earliest = latest - _LONGEST_PASSAGE // 4
    for separator in ("\n", " "):
        position = text.rfind(separator, earliest, latest)
        if position >= 0:
            return position + 1
    return latest
