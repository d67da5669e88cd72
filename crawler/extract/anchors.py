"""A page's links as its markup spells them, and the places in it that a link's fragment can name."""

from collections.abc import Iterable
from itertools import repeat
from operator import attrgetter
from typing import cast

from turbohtml import Document, Element

from crawler.extract.layout import NEEDS_LAYOUT, PLAIN_TEXT

# The href, the text, and whether it is nofollow. A named tuple would cost a Python call for each link.
Anchor = tuple[str, str, bool]

MAX_LINKS = 100_000
# In characters.
_MAX_TEXT = 1000
_MAX_TEXT_TO_LAY_OUT = 5000
_MAX_LABEL = 2000

_LINK_TO_LAY_OUT = f"a[href]:has(:is({NEEDS_LAYOUT}))"  # Without :is(), each tag would be a search of its own.


def anchors_of(document: Document) -> list[Anchor]:
    """The page's <a> elements that have an href.

    This is the hot path. A document's selector for one tag needs no walk, and each step maps a C function over all
    the elements, to avoid a Python call for each link.
    """
    elements = document.select("a[href]")[:MAX_LINKS]
    hrefs = cast("Iterable[str]", map(Element.attr, elements, repeat("href")))
    texts = _texts_of(elements, to_lay_out=set(document.select(_LINK_TO_LAY_OUT)))
    nofollow = set(document.select("a[rel*=nofollow i]"))
    nofollow_flags = map(nofollow.__contains__, elements) if nofollow else repeat(False)
    return list(zip(hrefs, texts, nofollow_flags, strict=False))


def hrefs_in(root: Element) -> set[str | None]:
    """The hrefs of the <a> elements within this one."""
    return set(map(Element.attr, root.select("a"), repeat("href")))


def labelled_anchor(href: str, element: Element) -> Anchor:
    """The anchor for an element that has no text of its own, such as a frame."""
    return href, _label_of(element), _is_nofollow(element.attr("rel"))


def fragment_targets(document: Document) -> set[str]:
    """The ids and anchor names that a link to this page can have as its fragment."""
    targets = set()
    for element in document.select("[id], a[name]"):
        for name in (element.attr("id"), element.attr("name")):
            if name:
                targets.add(name)
    return targets


def _texts_of(elements: list[Element], *, to_lay_out: set[Element]) -> list[str]:
    """Nearly every link's raw text will do."""
    texts: Iterable[str] = map(attrgetter("text"), elements)
    if to_lay_out:
        texts = (_laid_out_text(link) if link in to_lay_out else link.text for link in elements)
    lines = [
        text if len(text) <= _MAX_TEXT and text.isprintable() and "  " not in text else _one_line(text)
        for text in map(str.strip, texts)
    ]
    if all(lines):
        return lines
    return [line or _label_of(link) for line, link in zip(lines, elements, strict=True)]


def _one_line(text: str) -> str:
    return " ".join(text[:_MAX_TEXT].split())


def _laid_out_text(link: Element) -> str:
    text = link.text
    if len(text) >= _MAX_TEXT_TO_LAY_OUT:
        return text
    # Options cost more than the layout itself, and on one line only the bullets would differ.
    return link.to_text(PLAIN_TEXT) if link.select_one("li") else link.to_text()


def _label_of(element: Element) -> str:
    image = element.select_one("img[alt]") or element
    label = image.attr("alt") or element.attr("aria-label") or element.attr("title") or ""
    return " ".join(label[:_MAX_LABEL].split())


def _is_nofollow(rel: str | None) -> bool:
    return rel is not None and "nofollow" in rel.lower()
