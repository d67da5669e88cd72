"""Turn a page into a document of the index."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from msgspec import msgpack
from msgspec.structs import replace
from tantivy import Document

from crawler.core.compression import compress_lightly
from crawler.core.records import Content, Link, Meta
from crawler.features.search.index.definitions import row_names
from crawler.features.search.index.languages import Language, language_of
from crawler.features.search.index.links import link_tags, url_hash
from crawler.features.search.index.listings import DedupRecord, document_with
from crawler.features.search.index.outline import Outline, outline_of
from crawler.features.search.index.page_words import page_words
from crawler.features.search.index.schema import SHOWN, TEMPLATE, WEIGHT, site_tags, title_tags, weight_value
from crawler.features.search.index.text_store import StoredText
from crawler.rules.urls import origin_of

_LONGEST_PASSAGE = 3500  # Characters.
_BETWEEN_HEADINGS = "|"  # No word is this, so no phrase runs from one heading into the next.
_FIRST_QUALIFIED_NAME = re.compile(r"(?m)^ ([^ .]*\.[^ ]+)")

# A page with more of its text in links is taken for a list of other pages, and one with more code for a source file.
_ORDINARY_LINK_SHARE = 0.25
_ORDINARY_CODE_SHARE = 0.7
_MOST_DAMPING = 0.5  # For a page that has nothing else.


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
    language = language_of(meta.language, content.text)
    outline, outline_tags = outline_of(content, language, is_pdf=meta.type == "pdf")
    links = content.links_in_content
    stored_text = _stored_text(listing.url, title, meta, language, content.text, outline)

    document = document_with(listing)
    _add_words(document, [title or "", meta.description or "", content.text, _qualified_names(outline)])
    document.add_text("title", stored_text.title_stems)
    document.add_text("headings", outline.stems.replace("\n", _BETWEEN_HEADINGS))
    document.add_float(WEIGHT, weight_value(listing.boost * _damping(content, links)))

    origin = origin_of(listing.url)
    document.add_text("path", unquote(listing.url[len(origin) :]))
    tags = [SHOWN, f"type:{meta.type}", f"language:{language.code}", f"origin:{origin}", f"url:{url_hash(listing.url)}"]
    tags += [*site_tags(origin), *title_tags(title), *outline_tags, *link_tags(listing.url, links, language)]
    tags += [f"row:{name}" for name in row_names(content)]
    for tag in tags:
        document.add_text("tags", tag)
    return PageDocument(listing.key, document, msgpack.encode(stored_text))


def reserve_document(listing: DedupRecord, title: str | None, meta: Meta, content: Content) -> PageDocument:
    """A document that searches find only if no page that is shown will do. Its links count for nothing."""
    page = searchable_document(listing, title, meta, replace(content, links=[]))
    page.document.add_text("tags", TEMPLATE)
    return page


def template_document(listing: DedupRecord, title: str | None, language: str | None, text: str) -> PageDocument:
    """The document of a site's template."""
    return reserve_document(listing, title, Meta(language=language), Content(text=text, links=[]))


def _qualified_names(outline: Outline) -> str:
    """A method's term may leave out its class, by which it is looked for all the same."""
    if "." not in outline.names:
        return ""
    return " ".join(_FIRST_QUALIFIED_NAME.findall(outline.names))


def _add_words(document: Document, texts: list[str]) -> None:
    spellings = set()
    for text in filter(None, texts):
        words = page_words(text)
        document.add_text("body", words.words)
        spellings |= words.spellings
    document.add_text("spellings", " ".join(spellings))


def _damping(content: Content, links: list[Link]) -> float:
    length = max(len(content.text), 1)
    link_share = sum([len(link.text) for link in links]) / length
    code_share = sum([span.end - span.start for span in content.spans if span.role == "code"]) / length
    link_excess = (link_share - _ORDINARY_LINK_SHARE) / (1 - _ORDINARY_LINK_SHARE)
    code_excess = (code_share - _ORDINARY_CODE_SHARE) / (1 - _ORDINARY_CODE_SHARE)
    return 1 - _MOST_DAMPING * min(max(link_excess, code_excess, 0), 1)


def _stored_text(
    url: str, title: str | None, meta: Meta, language: Language, text: str, outline: Outline
) -> StoredText:
    passages = []
    starts = []
    start = 0
    while start < len(text):
        end = _passage_end(text, start)
        passages.append(memoryview(compress_lightly(text[start:end].encode())))
        starts.append(start)
        start = end

    return StoredText(
        url=url,
        title=title,
        description=meta.description,
        type=meta.type,
        language=language.code,
        passages=passages,
        outline=outline,
        title_stems=language.stems(title or ""),
        passage_starts=starts,
    )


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
