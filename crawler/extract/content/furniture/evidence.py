"""Signs that a box has something of its own to say, whatever it is called. Sizes are in characters."""

import re
from collections.abc import Iterator

from turbohtml import Element, Text

from crawler.extract.content.furniture.boxes import Box, is_all_link, is_as_long_as
from crawler.extract.content.nodes import has_text

HEADINGS = "h1, h2, h3, h4, h5, h6"
MAX_EXAMINED = 20  # Paragraphs, buttons or siblings of one box.

_TITLES = "h1, h2, h3"
_PARAGRAPH = 60
_CURRENCY_SIGNS = "$€£¥₹"
_END_OF_SENTENCE = re.compile(r"[.!。](?<=[^.\n]{12}.)$", re.MULTILINE)
_WORD = re.compile(r"\w")


def states_facts(box: Box) -> bool:
    """Whether it holds code, a table of data, definitions, or a price that is not on one of several products' cards."""
    prices = count_prices(box.text)
    if prices > 1 and box.has("img"):
        return False
    if prices and count_prices(box.unlinked_text):
        return True
    if not box.has("pre, dl, table"):
        return False
    return box.has("pre") or (box.link_share < 0.5 and box.has("dd, th + th, tr + tr + tr"))


def count_prices(text: str) -> int:
    return sum(map(text.count, _CURRENCY_SIGNS))


def has_sentence(box: Box) -> bool:
    """Outside its links, in whatever element."""
    return _END_OF_SENTENCE.search(box.unlinked_text) is not None


def has_paragraph(box: Box) -> bool:
    return any(is_as_long_as(paragraph, _PARAGRAPH) for paragraph in own_parts(box, "p"))


def has_list_of_its_own(box: Box) -> bool:
    """Whether most of its items are more than links, as ingredients, opening hours and sources are."""
    items = box.element.select("li")[:MAX_EXAMINED]
    return len(items) > 1 and sum(map(_is_more_than_a_link, items)) > len(items) / 2


def _is_more_than_a_link(item: Element) -> bool:
    if item.select_one("a, button, input") is None:
        return has_text(item)
    return has_bare_words(item)


def has_bare_words(element: Element) -> bool:
    """Whether it has words that are in none of its child elements."""
    return any(isinstance(child, Text) and _WORD.search(child.data) for child in element)


def is_hero(box: Box) -> bool:
    """Whether it has a heading and words of its own, and no more links than a call to action takes."""
    if not box.has("a[href]"):
        return any(own_parts(box, f"p, {_TITLES}"))
    if not any(own_parts(box, _TITLES)) or len(box.element.select("a[href]:not(nav *, li *)")) > 4:
        return False
    return not box.frame.heading or any(own_parts(box, "p")) or has_sentence(box)


def own_parts(box: Box, selector: str) -> Iterator[Element]:
    """The box's headings or paragraphs, other than those of its menus and links."""
    for part in box.element.select(selector)[:MAX_EXAMINED]:
        if not part.closest("nav, li, [role=navigation]") and has_text(part) and not is_all_link(part):
            yield part
