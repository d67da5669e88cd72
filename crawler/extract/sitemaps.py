"""Read the URLs out of a sitemap, sitemap index, text list, RSS feed or Atom feed, however sloppily written."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from lxml import etree

from crawler.core.dates import epoch_of
from crawler.extract.sloppy_xml import CONTROL_CHARACTERS, declared_entities, decode_in_chunks, repair, unescape
from crawler.rules.urls import resolve

_MAX_URL = 8192
_MAX_TITLE = 1000
_MAX_LINKS_IN_ENTRY = 100
_MAX_ALTERNATES = 500
_MAX_ELEMENTS = 4_000_000  # More than 50 MB of real entries hold.
# Elements that are still open cannot be freed. Their weight is one for each attribute or 128 characters.
_MAX_OPEN_WEIGHT = 50_000
_CHARACTERS_PER_WEIGHT = 128
_OUTSIDE_ROOT = 2  # The height of the stack between documents: the reader's own start, and its outer element.
_OUTSIDE_ENTRY = 4  # Its greatest height between entries, which is in RSS, with <rss> and <channel> open.

# Comments are matched only to be passed over.
_ROOT_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"|<(?:[\w.-]++:)?(?P<name>urlset|sitemapindex|rss|rdf|feed|html|head|body|!doctype\s+html)[\s>]",
    re.I | re.S,
)
_URL_LINE = re.compile(r"(?im)^[\ufeff \t]*(https?://[^\t\n<>]+)\t*$")
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"

_ENTRY_TAGS_BY_ROOT = {
    "urlset": ("url", "sitemap"),
    "sitemapindex": ("url", "sitemap"),
    "rss": ("item",),
    "rdf": ("item",),
    "feed": ("entry",),
}
# An entry's tag, and the tag of a child that gives its address.
_LINK_TAGS = {("url", "loc"), ("sitemap", "loc"), ("item", "link"), ("item", "guid"), ("entry", "link")}
# Of an entry's dates, the one with the higher rank is used.
_DATE_RANKS = {
    "lastmod": 2,
    "updated": 2,
    "modified": 2,
    "pubdate": 1,
    "published": 1,
    "date": 1,
    "publication_date": 1,
}


class SitemapEntry(NamedTuple):
    """A URL that a sitemap or a feed lists."""

    url: str
    is_sitemap: bool  # Listed by a sitemap index.
    modified: float | None  # Epoch seconds.
    title: str | None = None
    alternates: tuple[str, ...] = ()  # The addresses of its other languages, unresolved.


@dataclass(slots=True)
class _OpenElement:
    """An element that has not ended yet. If it is an entry, it collects what its children say about it."""

    namespace: str
    name: str
    base: str
    links: tuple[str, ...] = ()
    guid: tuple[str, ...] = ()  # The address to use if it has no link.
    ranked_date: tuple[int, str] = (0, "")
    title: str | None = None
    alternates: tuple[str, ...] = ()


def read_sitemap(body: bytes, url: str) -> Iterator[SitemapEntry]:
    """Yield the entries of the document fetched from `url`. Anything unreadable yields nothing."""
    with suppress(etree.LxmlError, UnicodeError):
        chunks = decode_in_chunks(body)
        first_chunk = next(chunks, "")  # The root element must start within this one.
        root = next((match for match in _ROOT_TAG.finditer(first_chunk) if match["name"]), None)
        if not root:
            if _is_plain_text(first_chunk):
                yield from _read_lines(chain([first_chunk], chunks, ["\n"]), url)
            return

        root_name = root["name"].lower()
        if root_name in _ENTRY_TAGS_BY_ROOT:
            # The prolog is left out, and any DTD with it. A URL that needs one of its entities is unusable.
            prolog = first_chunk[: root.start()]
            reader = _XmlReader(root_name, url, declared_entities(prolog))
            yield from reader.read(chain([first_chunk[root.start() :]], chunks))


def _is_plain_text(start: str) -> bool:
    return not start.lstrip("\ufeff \t\r\n").startswith("<") and "\0" not in start


def _read_lines(chunks: Iterable[str], base: str) -> Iterator[SitemapEntry]:
    unfinished_line = ""
    for chunk in chunks:
        text = unfinished_line[: _MAX_URL + 1] + chunk
        whole_lines, _, unfinished_line = text.replace("\r", "\n").rpartition("\n")
        for line in _URL_LINE.findall(whole_lines):
            url = _web_url(base, CONTROL_CHARACTERS.sub("", line))
            if url:
                yield SitemapEntry(url, is_sitemap=False, modified=None)


class _XmlReader:
    """Streams the entries out of one XML document, in bounded memory."""

    def __init__(self, root_name: str, url: str, entities: set[str]) -> None:
        self._is_index = root_name == "sitemapindex"
        self._entry_tags = _ENTRY_TAGS_BY_ROOT[root_name]
        self._entities = entities
        self._stack = [_OpenElement(namespace="", name="", base=url)]
        self._open_weight = 0
        self._elements_seen = 0

    def read(self, chunks: Iterable[str]) -> Iterator[SitemapEntry]:
        # The parser is never closed, as that would end a cut-off URL as if it were whole.
        parser = etree.XMLPullParser(
            ("start", "end"),
            recover=True,
            resolve_entities=False,
            no_network=True,
            remove_comments=True,
            remove_pis=True,
        )
        parser.feed(b"<_>")  # An outer element lets documents follow each other.

        for chunk in chunks:
            self._open_weight += chunk.count("=") + len(chunk) // _CHARACTERS_PER_WEIGHT
            if self._open_weight > _MAX_OPEN_WEIGHT or self._elements_seen > _MAX_ELEMENTS:
                return
            parser.feed(repair(chunk))
            for event, element in parser.read_events():
                if event == "start":
                    self._start(element)
                    continue
                if len(self._stack) <= _OUTSIDE_ROOT:  # A stray end tag has closed the outer element.
                    return
                ended = self._end(element)
                if ended.name in self._entry_tags:
                    yield from self._entries_of(ended)

    def _start(self, element: etree._Element) -> None:
        self._elements_seen += 1
        base = self._stack[-1].base
        own_base = element.get(_XML_BASE)
        if own_base:
            base = _web_url(base, unescape(own_base, self._entities)) or base

        tag = str(element.tag)
        name_start = max(tag.rfind("}"), tag.rfind(":")) + 1  # An undeclared prefix stays in the tag.
        self._stack.append(_OpenElement(tag[:name_start], tag[name_start:].lower(), base))

    def _end(self, element: etree._Element) -> _OpenElement:
        """Pass on what an element says to its entry, and free it."""
        stack = self._stack
        ended = stack.pop()
        if stack[-1].name in self._entry_tags:
            self._add_to_entry(stack[-1], ended, element)
        elif stack[-1].name == "news" and stack[-2].name == "url":  # A news sitemap.
            self._add_to_entry(stack[-2], ended, element)

        if len(stack) <= _OUTSIDE_ENTRY:
            self._open_weight = 0
        element.clear(keep_tail=True)  # The parser may still be writing to the tail.
        previous = element.getprevious()
        parent = element.getparent()
        if previous is not None and parent is not None:
            parent.remove(previous)
        return ended

    def _add_to_entry(self, entry: _OpenElement, child: _OpenElement, element: etree._Element) -> None:
        if child.name in _DATE_RANKS:
            date = unescape(element.text or "", self._entities)
            entry.ranked_date = max(entry.ranked_date, (_DATE_RANKS[child.name], date))
        elif child.name == "title" and not entry.title:
            title = unescape(element.text or "", self._entities)
            entry.title = " ".join(title.split())[:_MAX_TITLE] or None
        elif (entry.name, child.name) in _LINK_TAGS:
            is_extension = child.namespace not in (entry.namespace, "")  # Such as <image:loc>.
            has_children = len(element) > 0
            if not is_extension and not has_children and len(entry.links) < _MAX_LINKS_IN_ENTRY:
                self._add_link(entry, child, element)
        elif child.name == "link" and element.get("hreflang") and len(entry.alternates) < _MAX_ALTERNATES:
            entry.alternates += (unescape(element.get("href") or "", self._entities),)

    def _add_link(self, entry: _OpenElement, child: _OpenElement, element: etree._Element) -> None:
        attributes = {name.lower(): value.strip() for name, value in element.items()}
        is_atom = entry.name == "entry"
        written = attributes.get("href") if is_atom else element.text
        address = unescape(written or "", self._entities)
        url = _web_url(child.base, address)
        if not url:
            return

        if child.name == "guid":
            is_permalink = attributes.get("ispermalink", "").lower() != "false"
            if is_permalink and "://" in address:
                entry.guid = (url,)
        elif attributes.get("rel", "").lower() in ("", "alternate"):
            entry.links += (url,)

    def _entries_of(self, entry: _OpenElement) -> Iterator[SitemapEntry]:
        is_sitemap = self._is_index or entry.name == "sitemap"
        _, date = entry.ranked_date
        for url in entry.links or entry.guid:
            yield SitemapEntry(url, is_sitemap, epoch_of(date), entry.title, entry.alternates)


def _web_url(base: str, address: str) -> str | None:
    """The absolute http or https URL that an address stands for, or None if it is unusable."""
    if not address or len(address) > _MAX_URL or "\ufffd" in address:
        return None
    url = resolve(base, address)
    if not url or not url.startswith(("http://", "https://")) or len(url) > _MAX_URL:
        return None
    return url
