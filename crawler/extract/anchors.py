"""A page's links as its markup spells them, and the places in it that a link's fragment can name."""

from collections.abc import Iterable
from itertools import compress, count, repeat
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


def anchors_of(document: Document) -> list[Anchor]:
    """The page's <a> elements that have an href.

    This is the hot path. Each step maps a C function over all the elements, to avoid a Python call for each link.
    """
    elements = document.select("a[href]")[:MAX_LINKS]
    hrefs = cast("Iterable[str]", map(Element.attr, elements, repeat("href")))
    rels = list(map(Element.attr, elements, repeat("rel")))
    nofollow_flags = map(_is_nofollow, rels) if any(rels) else repeat(False)
    return list(zip(hrefs, _texts_of(elements), nofollow_flags, strict=False))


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


def _texts_of(elements: list[Element]) -> list[str]:
    """Nearly every link's raw text will do. The others are left empty at first, and then read the slow way."""
    raw_texts = map(attrgetter("text"), elements)
    texts = [" ".join(text.split()) if len(text) < _MAX_TEXT else "" for text in raw_texts]

    needs_layout = map(Element.select_one, elements, repeat(NEEDS_LAYOUT))
    for index in compress(count(), needs_layout):
        texts[index] = ""

    if all(texts):
        return texts
    return [text or _laid_out_text(link) or _label_of(link) for text, link in zip(texts, elements, strict=True)]


def _laid_out_text(link: Element) -> str:
    text = link.text
    if len(text) < _MAX_TEXT_TO_LAY_OUT and link.select_one(NEEDS_LAYOUT):
        text = link.to_text(PLAIN_TEXT)
    return " ".join(text.lstrip()[:_MAX_TEXT].split())


def _label_of(element: Element) -> str:
    image = element.select_one("img[alt]") or element
    label = image.attr("alt") or element.attr("aria-label") or element.attr("title") or ""
    return " ".join(label[:_MAX_LABEL].split())


def _is_nofollow(rel: str | None) -> bool:
    return rel is not None and "nofollow" in rel.lower()
