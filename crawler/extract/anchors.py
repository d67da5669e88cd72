"""The links that a page's markup holds, as it spells them, and the places in it that a link can name."""

from itertools import compress, count, repeat
from operator import attrgetter

from turbohtml import Document, Element

from crawler.extract.selectors import BREAKS, PLAIN

Anchor = tuple[str, str, bool]  # Its href, its text, and whether it is nofollow.
MAX_LINKS = 100_000
_LONGEST = 1000  # Characters of text.


def anchors_of(document: Document) -> list[Anchor]:
    """Of its <a> elements. They are many, so each step goes over them all without a Python call for each."""
    elements = document.select("a[href]")[:MAX_LINKS]
    texts = [" ".join(text.split()) if len(text) < _LONGEST else "" for text in map(attrgetter("text"), elements)]
    for at in compress(count(), map(Element.select_one, elements, repeat(BREAKS))):
        texts[at] = ""
    if not all(texts):
        texts = [text or _laid_out(each) or _label(each) for text, each in zip(texts, elements, strict=True)]
    rels = list(map(Element.attr, elements, repeat("rel")))
    nofollow = map(_is_nofollow, rels) if any(rels) else repeat(False)
    return list(zip(map(Element.attr, elements, repeat("href")), texts, nofollow, strict=False))  # type: ignore[arg-type]


def labelled(href: str, element: Element) -> Anchor:
    """For an element that has no text of its own, such as a frame."""
    return href, _label(element), _is_nofollow(element.attr("rel"))


def places_in(document: Document) -> set[str]:
    return {name for each in document.select("[id], a[name]") for name in (each.attr("id"), each.attr("name")) if name}


def _is_nofollow(rel: str | None) -> bool:
    return rel is not None and "nofollow" in rel.lower()


def _laid_out(anchor: Element) -> str:
    text = anchor.text
    if len(text) < 5 * _LONGEST and anchor.select_one(BREAKS):  # Laying text out is slow, and seldom needed.
        text = anchor.to_text(PLAIN)
    return " ".join(text.lstrip()[:_LONGEST].split())


def _label(element: Element) -> str:
    image = element.select_one("img[alt]")
    label = (image or element).attr("alt") or element.attr("aria-label") or element.attr("title") or ""
    return " ".join(label[:2000].split())
