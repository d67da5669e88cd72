"""Read the URLs out of a sitemap, sitemap index, text list, RSS feed or Atom feed, however sloppily written."""

import codecs
import html
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from html.entities import html5
from itertools import chain
from typing import NamedTuple

from lxml import etree

from crawler.core.dates import epoch_of
from crawler.rules.urls import resolve

_CHUNK = 1 << 16  # The root element must start within the first one.
_MAX_URL = 8192
_MAX_LINKS = 100  # In one entry.
_MAX_ELEMENTS = 4_000_000  # More than 50 MB of real entries hold.
_MAX_HELD = 50_000  # Weight of the elements still open, which cannot be freed: one per attribute or 128 characters.

# The parser never sees "&": once it has met any error it silently drops even "&amp;". These stand in for "&" and
# for the edges of a CDATA section until `_unescape`. No entity can be expanded either.
_AMP, _CDATA = "\x7f", "\ufdd0"
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufdd0\ufffe\uffff]+")
_UNCLOSED = re.compile(r"</?(?:br|hr|img|li|p)(?:\s[^<>\ufdd0]*+)?/?(?<!--)>", re.I)  # Raw HTML would upset nesting.
_ROOT = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?:[\w.-]++:)?(urlset|sitemapindex|rss|rdf|feed|html|head|body|!doctype\s+html)[\s>]",
    re.I | re.S,
)
_ENTRIES = {
    "urlset": ("url", "sitemap"),
    "sitemapindex": ("url", "sitemap"),
    "rss": ("item",),
    "rdf": ("item",),
    "feed": ("entry",),
}
_LINKS = {("url", "loc"), ("sitemap", "loc"), ("item", "link"), ("item", "guid"), ("entry", "link")}
# Of an entry's dates, the one with the higher number is used.
_DATES = {"lastmod": 2, "updated": 2, "modified": 2, "pubdate": 1, "published": 1, "date": 1, "publication_date": 1}


class SitemapEntry(NamedTuple):
    url: str
    is_sitemap: bool  # Listed by a sitemap index.
    modified: float | None  # Epoch seconds.
    title: str | None = None


@dataclass(slots=True)
class _Open:
    """An element that has not ended yet, and what its children have said about it."""

    space: str
    name: str
    base: str
    links: tuple[str, ...] = ()
    guid: tuple[str, ...] = ()
    date: tuple[int, str] = (0, "")
    title: str | None = None


def read_sitemap(body: bytes, url: str) -> Iterator[SitemapEntry]:
    """Yield the entries of the document fetched from `url`. Anything unreadable yields nothing."""
    with suppress(etree.LxmlError, UnicodeError):
        chunks = _text(body)
        head = next(chunks, "")
        if root := next((match for match in _ROOT.finditer(head) if match[1]), None):
            if root[1].lower() in _ENTRIES:
                # The prolog is left out, and any DTD with it; a URL that needs one of its entities is unusable.
                entities = {f"{name};" for name in re.findall(r"<!ENTITY\s+(\w+)", head[: root.start()])}
                yield from _xml(chain([head[root.start() :]], chunks), root[1].lower(), url, entities - html5.keys())
        elif not head.lstrip("\ufeff \t\r\n").startswith("<") and "\0" not in head:
            yield from _lines(chain([head], chunks, ["\n"]), url)


def _encoding(head: bytes) -> str:
    if head.startswith(codecs.BOM_UTF8):
        return "utf-8"
    if head.startswith(codecs.BOM_UTF16_LE) or head[1:4:2] == b"\0\0" != head[:4:2]:
        return "utf-16-le"
    if head.startswith(codecs.BOM_UTF16_BE) or head[:4:2] == b"\0\0" != head[1:4:2]:
        return "utf-16-be"
    if declared := re.search(rb"<\?xml\s[^<>]{0,80}encoding\s*=\s*[\"']([\w-]{1,40})", head, re.I):
        with suppress(LookupError, ValueError):
            name = codecs.lookup(declared[1].decode()).name
            # The declaration was read as ASCII, so an encoding that reads ASCII otherwise is a false claim.
            if name not in ("ascii", "utf-8") and rb"<+\u0041>".decode(name, "replace") == r"<+\u0041>":
                return {"iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}.get(name, name)
    return "cp1252" if head.decode(errors="ignore").isascii() and not head[:-3].isascii() else "utf-8"


def _text(body: bytes) -> Iterator[str]:
    """Decoded pieces that end after a tag where they can, so that repairs see tags whole."""
    decoder, rest = codecs.getincrementaldecoder(_encoding(body[:_CHUNK]))("replace"), ""
    for start in range(0, len(body), _CHUNK):
        text = rest + decoder.decode(body[start : start + _CHUNK])
        cut = text.rfind(">") + 1 or len(text)
        yield text[:cut]
        rest = text[cut:]
    yield rest


def _lines(chunks: Iterable[str], base: str) -> Iterator[SitemapEntry]:
    rest = ""
    for chunk in chunks:
        whole, _, rest = (rest[: _MAX_URL + 1] + chunk).replace("\r", "\n").rpartition("\n")
        for line in re.findall(r"(?im)^[\ufeff \t]*(https?://[^\t\n<>]+)\t*$", whole):
            if url := _resolve(base, _CONTROL.sub("", line)):
                yield SitemapEntry(url, False, None)


def _xml(chunks: Iterable[str], root: str, url: str, entities: set[str]) -> Iterator[SitemapEntry]:
    parser = etree.XMLPullParser(
        ("start", "end"), recover=True, resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    # An outer element lets documents follow each other. The parser is never closed, as that would end a cut-off URL.
    parser.feed(b"<_>")
    stack, held, elements = [_Open("", "", url)], 0, 0
    for chunk in chunks:
        held += chunk.count("=") + len(chunk) // 128
        if held > _MAX_HELD or elements > _MAX_ELEMENTS:
            return
        chunk = _CONTROL.sub("", chunk).replace("&", _AMP)
        chunk = chunk.replace("<![CDATA[", f"<![CDATA[{_CDATA}").replace("]]>", f"{_CDATA}]]>")
        parser.feed(_UNCLOSED.sub("", chunk).encode())
        for event, element in parser.read_events():
            if event == "start":
                elements += 1
                tag, base = str(element.tag), stack[-1].base
                if given := element.get("{http://www.w3.org/XML/1998/namespace}base"):
                    base = _resolve(base, _unescape(given, entities)) or base
                cut = max(tag.rfind("}"), tag.rfind(":")) + 1  # An undeclared prefix stays in the tag.
                stack.append(_Open(tag[:cut], tag[cut:].lower(), base))
                continue
            if len(stack) <= 2:
                return
            ended = stack.pop()
            if stack[-1].name in _ENTRIES[root]:
                _note(element, ended, stack[-1], entities)
            elif stack[-1].name == "news" and stack[-2].name == "url":  # A news sitemap.
                _note(element, ended, stack[-2], entities)
            if ended.name in _ENTRIES[root]:
                for link in ended.links or ended.guid:
                    is_sitemap = root == "sitemapindex" or ended.name == "sitemap"
                    yield SitemapEntry(link, is_sitemap, epoch_of(ended.date[1]), ended.title)
            held = 0 if len(stack) <= 4 else held
            element.clear(keep_tail=True)  # The parser may still be writing to the tail.
            if (previous := element.getprevious()) is not None and (parent := element.getparent()) is not None:
                parent.remove(previous)


def _note(element: etree._Element, child: _Open, entry: _Open, entities: set[str]) -> None:
    """Record what a direct child says about its entry."""
    if child.name in _DATES:
        entry.date = max(entry.date, (_DATES[child.name], _unescape(element.text or "", entities)))
    elif child.name == "title" and not entry.title:
        entry.title = " ".join(_unescape(element.text or "", entities).split())[:1000] or None
    elif (entry.name, child.name) in _LINKS and child.space in (entry.space, "") and not len(element):
        attributes = {name.lower(): value.strip() for name, value in element.items()}
        text = _unescape(attributes.get("href", "") if entry.name == "entry" else element.text or "", entities)
        if len(entry.links) >= _MAX_LINKS or not (url := _resolve(child.base, text)):
            return
        if child.name == "guid":
            if attributes.get("ispermalink", "").lower() != "false" and "://" in text:
                entry.guid = (url,)
        elif attributes.get("rel", "").lower() in ("", "alternate"):
            entry.links += (url,)


def _unescape(text: str, entities: set[str]) -> str:
    """Expand character references. Unlike in HTML they need their ";", so "?a=1&copy=2" is left alone."""

    def expand(match: re.Match[str]) -> str:
        known = match[1][0] == "#" or match[1] in html5
        return "\ufffd" if match[1] in entities else html.unescape(f"&{match[1]}") if known else match[0]

    if len(text := text.strip()) > 2 * _MAX_URL:
        return ""
    parts = text.split(_CDATA)
    if _AMP in text:
        parts[::2] = [re.sub(_AMP + r"(#?\w{1,32};)", expand, part) for part in parts[::2]]
    return "".join(parts).replace(_AMP, "&").strip()


def _resolve(base: str, text: str) -> str | None:
    if not 0 < len(text) <= _MAX_URL or "\ufffd" in text:
        return None
    url = resolve(base, text)
    return url if url and url.startswith(("http://", "https://")) and len(url) <= _MAX_URL else None
