"""What a page or a style sheet needs in order to be shown, and the places in a page that a link can name."""

import re
from itertools import islice

from turbohtml import Document

_MOST = 2000
_SOURCES = {"script": "src", "link": "href", "object": "data", "image": "href", "body": "background"}
_EMBEDDING = "img, script[src], source, video, audio, track, embed, object, image, input[type=image i], style"
_EMBEDDING += ", link[rel~=stylesheet i], link[rel*=icon i], link[rel*=preload i], link[rel~=manifest i]"
_EMBEDDING += ', body[background], [style*="url(" i]'
_CANDIDATE = re.compile(r"[\s,]*+(\S*[^\s,])(?:,+(?=\s|$)|[^,]*+)")
_IN_CSS = re.compile(
    r"""/\*.*?(?:\*/|\Z)|(?:url\(|@import)\s*+(?:"([^"\n]*+)"|'([^'\n]*+)')|url\(\s*+([^\s()"']++)\s*+\)""", re.I | re.S
)


def embeds_of(document: Document) -> list[tuple[str, str]]:
    """Each address as written, and its element."""
    found: dict[str, str] = {}
    for element in document.select(_EMBEDDING)[: 5 * _MOST]:
        tag = element.tag
        written = [element.attr(name) for name in (_SOURCES.get(tag, "src"), "poster", "data-src")]
        written += _CANDIDATE.findall(element.attr("srcset") or "")
        written += urls_in_css(element.text if tag == "style" else element.attr("style") or "")
        for href in filter(_is_fetched, filter(None, written)):
            found.setdefault(href, f"<{tag}>")
    return list(islice(found.items(), _MOST))


def urls_in_css(text: str) -> list[str]:
    written = (re.sub(r"\\(\W)", r"\1", "".join(groups)) for groups in _IN_CSS.findall(text))
    return list(islice(filter(_is_fetched, written), _MOST))


def targets_of(document: Document) -> set[str]:
    return {name for each in document.select("[id], a[name]") for name in (each.attr("id"), each.attr("name")) if name}


def _is_fetched(href: str) -> bool:
    """Not inline data, a part of the page itself, or a template that a script has yet to fill."""
    return bool(href := href.strip()) and not href.lower().startswith(("data:", "blob:", "#")) and "{{" not in href
