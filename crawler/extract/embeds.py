"""The images, scripts, styles and other files that a page or a style sheet needs in order to be shown."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from turbohtml import Document, Element

Embed = tuple[str, str]  # An address as it is written, and what names it, such as "<img>".

# What a link's preview shows, by the `property` or the `name` of a <meta>.
_PREVIEW_IMAGES = ("og:image", "og:image:url", "og:image:secure_url", "twitter:image", "twitter:image:src")
_PREVIEW_PLAYERS = ("og:video", "og:video:url", "og:video:secure_url", "og:audio", "og:audio:secure_url")
_PREVIEWS = (*_PREVIEW_IMAGES, *_PREVIEW_PLAYERS, "twitter:player:stream", "msapplication-tileimage")
_PRELOADED_ANYTHING = "<link rel=preload>"
# What these name may rightly be an HTML page.
MAY_EMBED_PAGES = frozenset({"<object>", "<embed>", "<iframe>", _PRELOADED_ANYTHING, *_PREVIEW_PLAYERS})

_MAX_EMBEDS = 2000
_MAX_ELEMENTS = 10_000
_EMBEDDING_ELEMENTS = (
    "img, script[src], source, video, audio, track, embed, object, image, use, input[type=image i], style, "
    "link[rel~=stylesheet i], link[rel*=icon i], link[rel*=preload i], link[rel~=manifest i], "
    "link[rel~=image_src i], "
    '[background], [style*="url(" i], [style*="image-set(" i]'
)
_MAIN_ATTRIBUTES = {"link": "href", "object": "data", "image": "href", "use": "href"}  # Any other tag's is src.
_OTHER_ATTRIBUTES = ("poster", "data-src", "background", "xlink:href")
_SRCSET_ATTRIBUTES = ("srcset", "data-srcset", "imagesrcset")
_SRCSET_URL = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:,+(?=\s|$)|[^,]*+)", re.ASCII)  # A URL, and any size after it.
_PLACEHOLDER = re.compile(r"\{\{|\$\{|<%|\{\w+\}")

_CSS_STRING = r""""(?>[^"\\\n]|\\.)*+"?|'(?>[^'\\\n]|\\.)*+'?"""
_CSS_BARE_URL = r"""(?>[^\s()"'\\]|\\[0-9a-f]{1,6}\s?|\\.)++"""
# Comments, escapes and other strings are matched only to be passed over: a "/*" in a string starts no comment.
_CSS_TOKEN = re.compile(
    r"/\*.*?(?:\*/|\Z)"
    r"|\\."
    r"|@namespace[^;{]*+"
    rf"|(?:url\(|@import)\s*+(?P<quoted>{_CSS_STRING})"
    rf"|url\(\s*+(?P<bare>{_CSS_BARE_URL})"
    rf"|image-set\((?P<image_set>(?>{_CSS_STRING}|\([^()]*+\)|[^()])*+)"
    rf"|{_CSS_STRING}",
    re.I | re.S | re.ASCII,
)
_IMAGE_SET_TOKEN = re.compile(
    rf"type\([^()]*+\)|(?P<quoted>{_CSS_STRING})|url\(\s*+(?P<bare>{_CSS_BARE_URL})",
    re.I | re.S | re.ASCII,
)
_CSS_ESCAPE = re.compile(r"\\(?:(?P<hex>[0-9a-f]{1,6})\s?|(?P<character>.))", re.I | re.S)


def embeds_of(document: Document) -> list[Embed]:
    """Each address that the page embeds, once, with the first element that names it."""
    embeds: dict[str, str] = {}
    for href, label in chain(_in_elements(document), _in_previews(document)):
        if href and _is_fetched(href):
            embeds.setdefault(href, label)
    return list(islice(embeds.items(), _MAX_EMBEDS))


def urls_in_css(text: str) -> list[str]:
    """The addresses in a style sheet's url(), @import and image-set(), unescaped but not resolved."""
    urls = dict.fromkeys(filter(_is_fetched, _addresses_in_css(text)))
    return list(islice(urls, _MAX_EMBEDS))


def _in_elements(document: Document) -> Iterator[tuple[str | None, str]]:
    for element in document.select(_EMBEDDING_ELEMENTS)[:_MAX_ELEMENTS]:
        label = _label_of(element)
        for href in _addresses_in(element):
            yield href, label


def _in_previews(document: Document) -> Iterator[tuple[str | None, str]]:
    for meta in document.select("meta[content]")[:_MAX_ELEMENTS]:
        for attribute in ("property", "name"):
            name = (meta.attr(attribute) or "").strip().lower()
            if name in _PREVIEWS:
                yield meta.attr("content"), name


def _label_of(element: Element) -> str:
    if element.tag == "link" and (element.attr("as") or "").lower() in ("fetch", "document", "embed", "object"):
        return _PRELOADED_ANYTHING
    return f"<{element.tag}>"


def _addresses_in(element: Element) -> list[str | None]:
    main_attribute = _MAIN_ATTRIBUTES.get(element.tag, "src")
    addresses = [element.attr(name) for name in (main_attribute, *_OTHER_ATTRIBUTES)]
    for name in _SRCSET_ATTRIBUTES:
        addresses += _SRCSET_URL.findall(element.attr(name) or "")
    css = element.text if element.tag == "style" else element.attr("style")
    addresses += urls_in_css(css or "")
    return addresses


def _addresses_in_css(text: str) -> Iterator[str]:
    for token in _CSS_TOKEN.finditer(text):
        if token["image_set"]:
            yield from map(_address_in_token, _IMAGE_SET_TOKEN.finditer(token["image_set"]))
        else:
            yield _address_in_token(token)


def _address_in_token(token: re.Match[str]) -> str:
    """Empty for a token that was matched only to be passed over."""
    address = token["bare"] or ""
    if token["quoted"]:
        quote = token["quoted"][0]
        address = token["quoted"][1:].removesuffix(quote)
    return _CSS_ESCAPE.sub(_unescape, address)


def _unescape(escape: re.Match[str]) -> str:
    """CSS Syntax 3, section 4.3.7."""
    if not escape["hex"]:
        return escape["character"].strip("\n")
    code = int(escape["hex"], 16)
    is_character = 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF
    return chr(code) if is_character else "\ufffd"


def _is_fetched(href: str) -> bool:
    """Whether it is not inline data, a part of the page itself, or a template that a script has yet to fill."""
    href = href.strip()
    is_inline = href.lower().startswith(("data:", "blob:", "#"))
    return bool(href) and not is_inline and not _PLACEHOLDER.search(href)
