"""Read a page's title, text, anchors and head from one parse."""

import codecs
import copy
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import turbohtml
from turbohtml import Document, Element, Namespace

from crawler.core.options import AGENT_TOKEN
from crawler.core.records import Gate, Value
from crawler.extract.anchors import MAX_LINKS, Anchor, anchors_of, labelled
from crawler.extract.embeds import embeds_of
from crawler.extract.extractors import Extraction
from crawler.extract.gates import gate_of, is_challenge
from crawler.extract.selectors import PLAIN, fields_of
from crawler.extract.soft_404 import explains_something, says_not_found
from crawler.rules.urls import base_of

# A tree costs up to 200 bytes a tag, which a page of nothing but tags would turn into far too much.
MAX_TAGS = 500_000
_MANY_TAGS = 50_000
_FORMATTING = re.compile(rb"(?i)</?(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])[^>]*+>?")

_TAGS = ("area", "iframe", "frame", "base", "meta", "link", "title", "html")
_HEADINGS, _MOST_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6"), 500
_UNREAD = "script, style, template, svg, iframe, noframes, noembed, select, datalist, nav, footer"
_UNREAD += ", [role=navigation], [role=contentinfo], #footer, .footer, .site-footer, .navheader, .navfooter"
_APART = ("button", "textarea", "noscript", "ol", "nav", "footer", "select", "iframe")
_SCRIPTS = "script:not([type*=json], [type*=template])"
_FEED_TYPES = ("application/rss+xml", "application/atom+xml")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_LOOKS_LIKE_HTML = re.compile(rb"(?i)<(?:!doctype\s+html|html|head|body|title|meta|script|h1|div|p|a|br|table)[\s>/]")
_BINARY = re.compile(rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a|PK\x03\x04|RIFF....(?:WEBP|WAVE|AVI )", re.S)
_XML_ENCODING = re.compile(rb"""<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w.:-]+)""")
# To an HTML parser, XHTML's <script/> is never closed and swallows the rest of the page.
_SELF_CLOSED = re.compile(rb"<(script|title|style|textarea|iframe)(\s[^<>]*)?/>")
# The encodings of the WHATWG standard that Python knows by another name.
_CODECS = {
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
    title: str | None = None
    text: str = ""
    anchors: Sequence[Anchor] = ()
    base: str | None = None
    refresh: tuple[float, str] | None = None
    query_encoding: str = "utf-8"
    description: str | None = None
    canonical: str | None = None
    language: str | None = None
    robots: Sequence[str] = ()
    says_not_found: bool = False
    headings: Sequence[str] = ()
    fields: Mapping[str, Value] = {}
    feeds: Sequence[str] = ()
    has_scripts: bool = False
    extracted: Mapping[str, Any] = {}
    fault: str | None = None  # Of an extractor.
    embeds: Sequence[tuple[str, str]] = ()
    gate: Gate | None = None


class TooComplexError(ValueError):
    pass


def is_html(media_type: str | None, body: bytes) -> bool:
    """Believe the header, unless the bytes plainly disagree."""
    if media_type in _HTML_TYPES:
        return not _BINARY.match(body)
    start = body[:2048].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if media_type is None:
        return not _BINARY.match(body) and bool(_LOOKS_LIKE_HTML.search(start))
    start = re.sub(rb"^(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*", b"", start, flags=re.S)
    return bool(_LOOKS_LIKE_HTML.match(start))


def parse(body: bytes, charset: str | None) -> Document:
    if body.startswith((b"<?xml", codecs.BOM_UTF8 + b"<?xml")):
        body = _SELF_CLOSED.sub(rb"<\1\2></\1>", body)
        if not charset and b"charset" not in body[:1024].lower() and (declared := _XML_ENCODING.match(body)):
            charset = re.sub(r"(?i)utf-?16.*", "utf-8", declared[1].decode())  # It was just read as ASCII.
    try:
        return turbohtml.parse(body, encoding=charset, positions=False)
    except LookupError:  # Browsers ignore a label that they do not know.
        return turbohtml.parse(body, positions=False)


def read_html(
    body: bytes,
    charset: str | None,
    fields: Sequence[str] = (),
    ignore: Sequence[str] = (),
    kinds: Collection[str] = (),
    url: str = "",
    *,
    with_embeds: bool = False,
    agent: str = AGENT_TOKEN,
) -> Html:
    tags = body.count(b"<") if len(body) > len(b"<b>") * _MANY_TAGS else 0
    if tags > MAX_TAGS:
        raise TooComplexError(f"it has more than {MAX_TAGS:,} tags")
    if tags > _MANY_TAGS:
        body, charset = _without_formatting(body, charset)
    document = parse(body, charset)
    anchors = anchors_of(document)
    head: dict[str, str] = {}
    robots: list[str] = []
    feeds: list[str] = []
    for element in document.iter_elements(_TAGS):
        tag = element.tag
        if tag in ("area", "iframe", "frame"):
            if (href := element.attr("href" if tag == "area" else "src")) and len(anchors) < MAX_LINKS:
                anchors.append(labelled(href, element))
        elif tag == "link" and element.attr("type") in _FEED_TYPES:
            feeds += [href] if (href := element.attr("href")) and len(feeds) < 10 else []
        elif element.namespace is Namespace.HTML and not element.closest("template"):
            _read_head(element, head, robots, anchors, agent)
    refresh = document.meta_refresh() if "http-equiv" in head else None
    title = _short(head.get("title"))
    values, embeds = fields_of(document, fields), embeds_of(document) if with_embeds else ()
    has_challenge = is_challenge(document, title, len(anchors))
    for selector in ignore:
        document.remove(selector)
    extraction = Extraction(document, kinds, url, base_of(url, head.get("base"))) if kinds else None
    has_scripts = any(each.matches(_SCRIPTS) for each in document.iter_elements("script"))
    text, headings = _text(document, extraction)
    return Html(
        title=title,
        text=text,
        anchors=anchors,
        base=head.get("base"),
        refresh=refresh,
        query_encoding=_query_encoding(document.encoding or "utf-8"),
        description=_short(head.get("description")),
        canonical=head.get("canonical"),
        language=_short(head.get("language")),
        robots=robots,
        says_not_found=says_not_found(title, text) and not explains_something(document, text),
        headings=headings,
        fields=values,
        feeds=feeds,
        has_scripts=has_scripts,
        extracted=extraction.found if extraction else {},
        fault=extraction.fault if extraction else None,
        embeds=embeds,
        gate=gate_of(document, title, text, len(anchors), " ".join(robots).lower(), has_challenge=has_challenge),
    )


def read_plain(body: bytes, charset: str | None) -> str:
    """Decode a text file by the same rules as a page."""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-16", "replace").replace("\0", "")
    if body.startswith(codecs.BOM_UTF8):
        body, charset = body[3:], "utf-8"
    if charset and (encoding := parse(b"", charset).encoding or "").lower().startswith("utf-16"):
        return body.decode(encoding, "replace").replace("\0", "")
    # The padding puts any <meta charset> that the text quotes beyond the parser's search for one.
    return parse(b" " * 1024 + b"<plaintext>" + body, charset).text


def _without_formatting(body: bytes, charset: str | None) -> tuple[bytes, str | None]:
    """A parser reopens unclosed formatting tags in every later block, which can make a tree ten times as big.

    They add nothing to the text or the links, so a huge page is read without them.
    """
    if (encoding := parse(body[:2], charset).encoding or "").lower().startswith("utf-16"):
        body, charset = body.decode(encoding, "replace").encode(), "utf-8"
    return _FORMATTING.sub(b"", body), charset


def _read_head(element: Element, head: dict[str, str], robots: list[str], anchors: list[Anchor], agent: str) -> None:
    match element.tag:
        case "title":
            head.setdefault("title", element.text)
        case "html":
            head["language"] = element.attr("lang") or ""
        case "base" if (href := element.attr("href")) is not None:
            head.setdefault("base", href)
        case "link" if (href := element.attr("href")) and (rel := set((element.attr("rel") or "").lower().split())):
            if "canonical" in rel:
                head.setdefault("canonical", href)
            elif rel & {"next", "prev"} and len(anchors) < MAX_LINKS:  # Some listings have no other way onward.
                anchors.append(labelled(href, element))
        case "meta":
            name, content = (element.attr("name") or "").strip().lower(), element.attr("content") or ""
            if name in ("robots", AGENT_TOKEN, agent):
                robots.append(content)
            elif name == "description":
                head.setdefault("description", content)
            elif element.attr("http-equiv"):
                head["http-equiv"] = content  # Only then is it worth looking for a refresh.


def _short(text: str | None) -> str | None:
    return (" ".join(text[:2000].split()) or None) if text else None


def _text(document: Document, extraction: Extraction | None) -> tuple[str, list[str]]:
    """Everything readable in <main>, or else in the body, less scripts, navigation and footers; and its headings."""
    mains = document.select("main, [role=main]")[:20]
    shown = [main for main in mains if not main.closest("[hidden], template")]
    for root in (*_outermost(shown), document.select_one("body")):
        if root is None:
            continue
        has_lists = False
        for element in list(root.iter_elements(_APART)):
            has_lists = has_lists or element.tag == "ol"
            # Keep the words on each side apart.
            element.insert_before(turbohtml.Text(" "))
            element.insert_after(turbohtml.Text(" "))
        root.remove(_UNREAD)
        content = root
        if has_lists:  # Their numbers are not the page's words, but Markdown keeps them.
            content = copy.deepcopy(root) if extraction and extraction.wants("markdown") else root
            root.strip_tags("ol")
        if (text := root.to_text(PLAIN).strip()) or root.tag == "body":
            headings = [each.text.strip()[:200] for each in islice(root.iter_elements(_HEADINGS), _MOST_HEADINGS)]
            if extraction:
                extraction.add_markdown(content)
            return text, headings if text else []
    return "", []


def _outermost(mains: list[Element]) -> list[Element]:
    """The one that holds all the others, if there is one. A page with several side by side is read whole."""
    return mains[:1] if len(mains) < 2 or len(mains[0].select("main, [role=main]")) >= len(mains) - 1 else []


def _query_encoding(name: str) -> str:
    try:
        codec = codecs.lookup(_CODECS.get(name.lower(), name)).name
    except LookupError:
        return "utf-8"
    return "utf-8" if codec.startswith("utf") else codec
