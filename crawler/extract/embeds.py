"""What a page or a style sheet needs in order to be shown."""

import re
from collections.abc import Iterator
from itertools import islice

from turbohtml import Document

_MOST = 2000
_SOURCES = {"script": "src", "link": "href", "object": "data", "image": "href", "use": "href"}
_ALSO = ("poster", "data-src", "background", "xlink:href")
_EMBEDDING = "img, script[src], source, video, audio, track, embed, object, image, use, input[type=image i], style"
_EMBEDDING += ", link[rel~=stylesheet i], link[rel*=icon i], link[rel*=preload i], link[rel~=manifest i]"
_EMBEDDING += ', [background], [style*="url(" i], [style*="image-set(" i]'
_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:,+(?=\s|$)|[^,]*+)")  # A URL in a srcset, and any size after it.
_STRING = r""""(?>[^"\\\n]|\\.)*+"?|'(?>[^'\\\n]|\\.)*+'?"""
_BARE = r"""(?>[^\s()"'\\]|\\[0-9a-f]{1,6}\s?|\\.)++"""
# Comments, escapes and other strings are matched only to be passed over: a "/*" in a string starts no comment.
_IN_CSS = re.compile(
    rf"/\*.*?(?:\*/|\Z)|\\.|(?:url\(|@import)\s*+({_STRING})|url\(\s*+({_BARE})"
    rf"|image-set\(((?>{_STRING}|\([^()]*+\)|[^()])*+)|{_STRING}",
    re.I | re.S,
)
_IN_SET = re.compile(rf"type\([^()]*+\)|({_STRING})|url\(\s*+({_BARE})", re.I | re.S)
_ESCAPE = re.compile(r"\\(?:([0-9a-f]{1,6})\s?|(.))", re.I | re.S)


def embeds_of(document: Document) -> list[tuple[str, str]]:
    """Each address as written, and its element."""
    found: dict[str, str] = {}
    for element in document.select(_EMBEDDING)[: 5 * _MOST]:
        tag = element.tag
        written = [element.attr(name) for name in (_SOURCES.get(tag, "src"), *_ALSO)]
        for name in ("srcset", "data-srcset", "imagesrcset"):
            written += _CANDIDATE.findall(element.attr(name) or "")
        written += urls_in_css(element.text if tag == "style" else element.attr("style") or "")
        for href in filter(_is_fetched, filter(None, written)):
            found.setdefault(href, f"<{tag}>")
    return list(islice(found.items(), _MOST))


def urls_in_css(text: str) -> list[str]:
    return list(islice(filter(_is_fetched, _written_in_css(text)), _MOST))


def _written_in_css(text: str) -> Iterator[str]:
    for found in _IN_CSS.finditer(text):
        for each in _IN_SET.finditer(found[3]) if found[3] else [found]:
            yield _ESCAPE.sub(_unescaped, each[1][1:].removesuffix(each[1][0]) if each[1] else each[2] or "")


def _unescaped(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2].strip("\n")
    code = int(escape[1], 16)
    is_character = 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF  # CSS Syntax 3, section 4.3.7.
    return chr(code) if is_character else "\ufffd"


def _is_fetched(href: str) -> bool:
    """Not inline data, a part of the page itself, or a template that a script has yet to fill."""
    return bool(href := href.strip()) and not href.lower().startswith(("data:", "blob:", "#")) and "{{" not in href
