"""The fields of an index, and the document that a page becomes."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from msgspec import Struct, msgpack
from tantivy import Document, Query, SchemaBuilder, Searcher

from crawler.core.compression import compress
from crawler.core.records import Content, Meta
from crawler.features.search.index.languages import language_of
from crawler.features.search.index.text_store import Text
from crawler.features.search.index.words import folded, lowered, words_of
from crawler.rules.urls import host_of, is_address, origin_of, split_origin

TYPES = ("html", "pdf", "text")
SHOWN = "shown"
_PASSAGE = 3500
_TITLE_PARTS = re.compile(r"\s(?:[–—·•»/-]|::)\s|[|｜]")

_builder = SchemaBuilder()
for _name in ("body", "title", "headings"):  # Stems. The body has the title's too, so that it alone decides a match.
    _builder.add_text_field(_name, tokenizer_name="whitespace")
_builder.add_text_field("spellings", tokenizer_name="whitespace", index_option="basic")
for _name in ("tags", "path"):
    _builder.add_text_field(_name, tokenizer_name="raw", index_option="basic")
for _name in ("key", "canonical", "fingerprint", "stands_for"):
    _builder.add_bytes_field(_name, indexed=True)
_builder.add_bytes_field("listing", stored=True)
SCHEMA = _builder.build()


class Listing(Struct, frozen=True, array_like=True):
    """What decides whether a page is shown. A duplicate has only this, so that it can take its original's place."""

    site: int
    key: bytes
    url: str
    fingerprint: bytes | None  # None if it has no text.
    canonical: bytes | None  # The key of the other URL that it names as canonical.
    stamp: bytes  # Changes with anything that is indexed.
    defers: bool = False  # To its canonical URL.
    shown: bool = False


class Indexed(NamedTuple):
    key: bytes
    document: Document
    text: bytes = b""  # A packed `Text`.


_listing = msgpack.Decoder(Listing)


def hidden(listing: Listing) -> Indexed:
    document = Document()
    document.add_bytes("listing", msgpack.encode(listing))
    document.add_bytes("key", listing.key)
    if listing.canonical:
        document.add_bytes("canonical", listing.canonical)
    if listing.fingerprint:
        document.add_bytes("fingerprint", listing.fingerprint)
    return Indexed(listing.key, document)


def shown(listing: Listing, title: str | None, meta: Meta, content: Content) -> Indexed:
    document, language = hidden(listing).document, language_of(meta.language, content.text)
    if listing.fingerprint:
        document.add_bytes("stands_for", listing.fingerprint)
    (title_stems, in_title), (described, in_description) = map(language.analyse, (title or "", meta.description or ""))
    stems, spellings = language.analyse(content.text)
    document.add_text("title", title_stems)
    for each in (title_stems, described, stems):
        document.add_text("body", each)
    for heading in content.headings:  # Their spellings are the text's.
        document.add_text("headings", language.stems(heading))
    spellings |= in_title | in_description
    document.add_text("spellings", " ".join(spellings))
    origin = origin_of(listing.url)
    document.add_text("path", unquote(listing.url[len(origin) :]))
    for tag in (SHOWN, f"type:{meta.type}", f"language:{language.code}", *site_tags(origin), *_title_tags(title)):
        document.add_text("tags", tag)
    packed = [memoryview(compress(passage.encode())) for passage in _passages(content.text)]
    text = Text(listing.url, title, meta.description, meta.type, language.code, packed)
    return Indexed(listing.key, document, msgpack.encode(text))


def read_listing(document: Document) -> Listing:
    return _listing.decode(document["listing"][0])


def count(searcher: Searcher, query: Query) -> int:
    """Unlike a search, this works out no scores."""
    return int(searcher.aggregate(query, {"all": {"filter": "*"}})["all"]["doc_count"])


def title_key(text: str) -> str:
    return folded(" ".join(words_of(lowered(text))))[:300]


def _passages(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + _PASSAGE
        if end < len(text):
            least = end - _PASSAGE // 4
            end = text.rfind("\n", least, end) + 1 or text.rfind(" ", least, end) + 1 or end
        yield text[start:end]
        start = end


def site_tags(origin: str) -> set[str]:
    """Its host with the port, and every domain that the host is in."""
    name = split_origin(origin)[0].rstrip(".")
    labels = [name] if is_address(name) else name.split(".")
    return {f"site:{host_of(origin)}", *(f"site:{'.'.join(labels[at:])}" for at in range(len(labels)))}


def _title_tags(title: str | None) -> list[str]:
    parts = _TITLE_PARTS.split(title or "")[:6]
    return [f"title:{title_key(title)}", *(f"part:{title_key(part)}" for part in parts)] if title else []
