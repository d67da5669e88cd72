"""Recognise HTML, parse it, and read a page's title, text, anchors and metadata from that one parse."""

import codecs
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import turbohtml
import turbohtml.detect  # It registers the "whatwg-" codecs.
from turbohtml import Document

from crawler.core.blocks import Block, Span
from crawler.core.options import AGENT_TOKEN
from crawler.core.records import Gate, Value
from crawler.extract.alternates import Alternate, alternates_of
from crawler.extract.anchors import MAX_LINKS, Anchor, anchors_of, hrefs_in
from crawler.extract.content.markdown.blocks import blocks_of
from crawler.extract.content.reader import read_content, read_with_default
from crawler.extract.embeds import Embed, embeds_of
from crawler.extract.extractors import Extractors
from crawler.extract.gates import gate_of, is_challenge
from crawler.extract.head import Head
from crawler.extract.selectors import fields_of
from crawler.extract.soft_404 import explains_something, says_not_found
from crawler.rules.urls import MAX_URL, base_of

# A tree costs up to 200 bytes a tag, which a page of nothing but tags would turn into far too much.
MAX_TAGS = 500_000
_MANY_TAGS = 50_000
_FORMATTING_TAG = re.compile(rb"(?i)</?(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])[^>]*+>?")

_MAX_METADATA = 2000  # Characters of a title, a description or a language.
_EXECUTABLE_SCRIPT = "script:not([type*=json], [type*=template])"

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_SNIFFED_BYTES = 2048
_BOMS_AND_SPACE = b"\xef\xbb\xbf\xff\xfe \t\r\n"
_PROLOG = re.compile(rb"^(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*", re.S)
_HTML_TAG = re.compile(rb"(?i)<(?:!doctype\s+html|html|head|body|title|meta|script|h1|div|p|a|br|table)[\s>/]")
_WHOLE_DOCUMENT = re.compile(rb"(?i)<(?:!doctype\s+html|html)[\s>]")
_BINARY_SIGNATURE = re.compile(rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a|PK\x03\x04|RIFF....(?:WEBP|WAVE|AVI )", re.S)

_XHTML_STARTS = (b"<?xml", codecs.BOM_UTF8 + b"<?xml")
_XML_ENCODING = re.compile(rb"""<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w.:-]+)""")
_META_CHARSET_BYTES = 1024  # How far a browser looks for a <meta charset> before it parses.
# To an HTML parser, XHTML's <script/> is never closed and swallows the rest of the page.
_SELF_CLOSED = re.compile(rb"<(script|title|style|textarea|iframe)(\s[^<>]*)?/>")

_UTF_16 = ("UTF-16LE", "UTF-16BE")
# The encodings of the WHATWG standard that Python knows by another name. turbohtml's codecs cannot encode.
_PYTHON_CODECS = {
    "big5": "big5hkscs",
    "euc-kr": "cp949",
    "gbk": "gb18030",
    "iso-8859-8-i": "iso-8859-8",
    "macintosh": "mac-roman",
    "shift_jis": "cp932",
    "windows-874": "cp874",
    "x-mac-cyrillic": "mac-cyrillic",
}


class Html(NamedTuple):
    """What a page holds. Its addresses are as the page spells them, and not yet resolved."""

    title: str | None = None
    text: str = ""  # What `content` chose.
    anchors: Sequence[Anchor] = ()
    base: str | None = None
    refresh: tuple[float, str] | None = None  # The delay and the address of a meta refresh.
    query_encoding: str = "utf-8"  # A browser encodes the queries of a page's links as the page is encoded.
    description: str | None = None
    canonical: str | None = None
    language: str | None = None
    robots: Sequence[str] = ()
    says_not_found: bool = False
    spans: Sequence[Span] = ()
    fields: Mapping[str, Value] = {}
    feeds: Sequence[str] = ()
    has_scripts: bool = False
    extracted: Mapping[str, Any] = {}  # By the kind of extractor.
    fault: str | None = None  # Of an extractor.
    embeds: Sequence[Embed] = ()
    alternates: Sequence[Alternate] = ()
    gate: Gate | None = None
    content_hrefs: Collection[str | None] = ()  # Of the anchors that are in its content.
    default_text: str | None = None  # What `auto` gives, if that is not `text`.

    @property
    def page_text(self) -> str:
        """The text by which walls, soft 404s and thin pages are told, whatever part of a page the user wants."""
        return self.text if self.default_text is None else self.default_text


class TooComplexError(ValueError):
    """The page has too many tags to be parsed."""


def is_html(media_type: str | None, body: bytes) -> bool:
    """Whether a body is HTML. The header is believed, unless the bytes plainly disagree."""
    if media_type in _HTML_TYPES:
        return not _BINARY_SIGNATURE.match(body)

    start = body[:_SNIFFED_BYTES].replace(b"\0", b"")  # This makes ASCII of UTF-16 markup.
    start = start.lstrip(_BOMS_AND_SPACE)
    if media_type is None:
        return not _BINARY_SIGNATURE.match(body) and bool(_HTML_TAG.search(start))
    return bool(_HTML_TAG.match(_PROLOG.sub(b"", start)))


def is_page_not_file(media_type: str | None, start: bytes) -> bool:
    """Whether an answer that begins so is an HTML page, where a file might have been expected.

    The bytes count for more than in `is_html`, because scripts that make files often leave the type at text/html.
    """
    markup = start[:_SNIFFED_BYTES].replace(b"\0", b"").lstrip(_BOMS_AND_SPACE)
    if media_type in _HTML_TYPES:
        return not markup or markup.startswith(b"<")
    return media_type != "text/plain" and bool(_WHOLE_DOCUMENT.match(_PROLOG.sub(b"", markup)))


def parse(body: bytes, charset: str | None) -> Document:
    """Build the tree that a browser would. `charset` is the one in the Content-Type header."""
    if body.startswith(_XHTML_STARTS):
        body = _SELF_CLOSED.sub(rb"<\1\2></\1>", body)
        charset = charset or _xml_charset(body)
    # A shadow root stays a <template>, where selectors find its links and its text.
    try:
        return turbohtml.parse(body, encoding=charset, positions=False, allow_declarative_shadow_roots=False)
    except LookupError:  # Browsers ignore a label that they do not know.
        return turbohtml.parse(body, positions=False, allow_declarative_shadow_roots=False)


def read_html(
    body: bytes,
    charset: str | None,
    fields: Sequence[str] = (),
    ignore: Sequence[str] = (),
    kinds: Collection[str] = (),
    url: str = "",
    *,
    content: str = "auto",
    with_embeds: bool = False,
    agent: str = AGENT_TOKEN,
) -> Html:
    """Read a page. Raises TooComplexError.

    Each of `fields` is NAME=SELECTOR. What the selectors in `ignore` match is left out of the text, and is hidden
    from the extractors that `kinds` names.
    """
    document = _parse_within_limits(body, charset)

    # Each step removes more of the tree. First comes what needs the whole page.
    anchors = anchors_of(document)
    head = Head(document, agent=agent, max_anchors=MAX_LINKS - len(anchors))
    anchors += head.anchors
    title = _one_line(head.title)
    refresh = document.meta_refresh() if head.may_refresh else None
    field_values = fields_of(document, fields)
    embeds = embeds_of(document) if with_embeds else ()
    alternates = alternates_of(document)
    has_challenge = is_challenge(document, title, links=len(anchors))

    # Then what needs the page less its ignored parts.
    for selector in ignore:
        document.remove(selector)
    extractors = Extractors(kinds)
    if kinds:
        extractors.run_on_page(document, url=url, base=_base_for_extracts(url, head))
    has_scripts = document.select_one(_EXECUTABLE_SCRIPT) is not None

    # Last, what needs only its content.
    reading, default = read_with_default(document, content)
    gate = gate_of(document, title, default.text, links=len(anchors), robots=head.robots, has_challenge=has_challenge)
    is_not_found = says_not_found(title, default.text) and not explains_something(document, default.text)
    content_hrefs = hrefs_in(reading.root)
    extractors.run_on_content(reading.root)

    return Html(
        title=title,
        text=reading.text,
        anchors=anchors,
        base=head.base,
        refresh=refresh,
        query_encoding=_query_encoding(document.encoding or "utf-8"),
        description=_one_line(head.description),
        canonical=head.canonical,
        language=_one_line(head.language),
        robots=head.robots,
        says_not_found=is_not_found,
        spans=reading.spans,
        fields=field_values,
        feeds=head.feeds,
        has_scripts=has_scripts,
        extracted=extractors.results,
        fault=extractors.fault,
        embeds=embeds,
        alternates=alternates,
        gate=gate,
        default_text=None if default.text == reading.text else default.text,
        content_hrefs=content_hrefs,
    )


def read_blocks(body: bytes, charset: str | None, url: str, *, content: str, ignore: Sequence[str]) -> list[Block]:
    """A page's content as `read_html` reads it, in blocks. Raises TooComplexError."""
    document = _parse_within_limits(body, charset)
    base = _base_for_extracts(url, Head(document, agent=AGENT_TOKEN, max_anchors=0))
    for selector in ignore:
        document.remove(selector)
    return blocks_of(read_content(document, content).root, base)


def read_plain(body: bytes, charset: str | None) -> str:
    """Decode a text file by the same rules as a page: by its BOM, or else `charset`, or as UTF-8 or Windows-1252."""
    encoding = parse(body.replace(b"<", b" "), charset).encoding  # A <meta charset> that it quotes must not count.
    text = body.decode(f"whatwg-{encoding}").removeprefix("\ufeff")

    # Stored fingerprints depend on these line ends, and a database cannot hold NUL.
    if encoding in _UTF_16:
        return text.replace("\0", "")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def _base_for_extracts(url: str, head: Head) -> str:
    base = base_of(url, head.base)
    return url if len(base) > MAX_URL else base  # Every link would repeat a longer one, and none could be fetched.


def _xml_charset(body: bytes) -> str | None:
    """The encoding in an XHTML page's XML declaration, unless a <meta> may give one."""
    declaration = _XML_ENCODING.match(body)
    if not declaration or b"charset" in body[:_META_CHARSET_BYTES].lower():
        return None
    # The declaration has just been read as ASCII, so a claim of UTF-16 is false.
    return re.sub(r"(?i)utf-?16.*", "utf-8", declaration[1].decode())


def _parse_within_limits(body: bytes, charset: str | None) -> Document:
    is_small = len(body) <= len(b"<b>") * _MANY_TAGS
    tags = 0 if is_small else body.count(b"<")
    if tags > MAX_TAGS:
        raise TooComplexError(f"it has more than {MAX_TAGS:,} tags")
    if tags > _MANY_TAGS:
        return _parse_without_formatting(body, charset)
    return parse(body, charset)


def _parse_without_formatting(body: bytes, charset: str | None) -> Document:
    """A parser reopens unclosed formatting tags in every later block, which can make a tree ten times as big.

    They add nothing to the text or the links, so a huge page is read without them.
    """
    encoding = parse(body[: len(codecs.BOM_UTF16)], charset).encoding
    if encoding in _UTF_16:  # The pattern can find only tags that are written in ASCII.
        body = body.decode(encoding, "replace").encode()
        charset = "utf-8"
    return parse(_FORMATTING_TAG.sub(b"", body), charset)


def _one_line(text: str | None) -> str | None:
    if not text:
        return None
    return " ".join(text[:_MAX_METADATA].split()) or None


def _query_encoding(page_encoding: str) -> str:
    try:
        codec = codecs.lookup(_PYTHON_CODECS.get(page_encoding.lower(), page_encoding)).name
    except LookupError:
        return "utf-8"
    return "utf-8" if codec.startswith("utf") else codec
