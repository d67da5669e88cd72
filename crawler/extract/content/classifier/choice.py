"""Which passages to keep. The model judges them one by one, and these rules make a readable whole of them."""

import re

from crawler.extract.content.classifier.boxes import LIST_TAGS, Box, Layout
from crawler.extract.layout import HEADING_TAGS

# In theory a half. Cross-validation prefers more, as the rules below add to what is kept.
_THRESHOLD_TO_F1 = 0.6
_DOCUMENT_MASS = 0.9  # The share of the kept text that a document's box must hold.
_MIN_CHANCE_IN_DOCUMENT = 0.05
_SHORT_DOCUMENT_SIZE = 1000
_LONG_DOCUMENT_PASSAGES = 200
_WHOLE_LIST_SHARE = 0.8
_PRICE_REACH = 12  # Passages after the title.
_MAX_PRICE_LENGTH = 80
_CURRENCY = r"(?:[$€£¥￥₹₩₽₺円元원]|(?<![^\W\d])(?:zł|kr|Kč|руб|Rs|USD|EUR|GBP|CHF)(?![^\W\d])\.?)"
_PRICE = re.compile(rf"{_CURRENCY}\s?\d|\d\s?{_CURRENCY}")
_COLLECTION_TAGS = (*LIST_TAGS, "table", "tbody")
_PROSE_TAGS = (*LIST_TAGS, "table", "p")


def choose(layout: Layout, chances: list[float], title: int) -> list[bool]:
    """Whether to keep each passage. `title` is the one that heads the page."""
    threshold = _threshold(layout, chances)
    kept = [chance >= threshold for chance in chances]
    _complete_document(layout, kept, chances, title)
    _complete_lists(layout, kept)
    _close_gaps(layout, kept)
    _keep_headings(layout, kept)
    if layout.tags[title] == "h1":
        kept[title] = True
    if kept[title]:
        _keep_price(layout, kept, title)
    return kept


def _threshold(layout: Layout, chances: list[float]) -> float:
    """The better the F1 that can be expected of a page, the surer a passage must be to raise it."""
    expected_size = layout.masses(chances)[-1]
    size = right = best_f1 = 0.0
    for chance, passage_size in sorted(zip(chances, layout.sizes, strict=False), reverse=True):
        size += passage_size
        right += chance * passage_size
        best_f1 = max(best_f1, 2 * right / (size + expected_size))
    return min(best_f1 * _THRESHOLD_TO_F1, max(chances))  # Something is always kept.


def _complete_document(layout: Layout, kept: list[bool], chances: list[float], title: int) -> None:
    """Keep the rest of a document or of a short page. Their ends and repetitions only look like boilerplate."""
    masses = layout.masses(kept)
    number = title
    while masses[number] < _DOCUMENT_MASS * masses[-1] or not layout.boxes[number].children:
        number = layout.parents[number]
    box = layout.boxes[number]
    size = layout.sizes[number]
    if size > _SHORT_DOCUMENT_SIZE and (masses[number] < size / 2 or not _is_document(box)):
        return
    for passage in range(box.start, box.end):
        if chances[passage] >= _MIN_CHANCE_IN_DOCUMENT:
            kept[passage] = True


def _is_document(box: Box) -> bool:
    """Whether it is as long as a book's chapter, or has code. A thread may have code too, but it dates each post."""
    if sum(not child.children for child in box.children) >= _LONG_DOCUMENT_PASSAGES:
        return True
    element = box.elements[0]
    return element.select_one("pre, code") is not None and len(element.select("time")) < 3


def _complete_lists(layout: Layout, kept: list[bool]) -> None:
    """Plain lists and tables are single passages. Of the others, one that is mostly kept loses no item or row."""
    for box, share in zip(layout.boxes, layout.means(kept), strict=True):
        if 0.5 <= share < 1 and box.elements[0].tag in _COLLECTION_TAGS:
            for item in box.children:
                if share >= _WHOLE_LIST_SHARE or not any(kept[item.start : item.end]):
                    kept[item.start : item.end] = [True] * (item.end - item.start)


def _close_gaps(layout: Layout, kept: list[bool]) -> None:
    """Keep code that touches the content, and a lone paragraph, list or table in the midst of it."""
    parents = layout.parents
    for number in range(1, len(kept)):
        if kept[number] or not kept[number - 1]:
            continue
        tag = layout.tags[number]
        if tag == "pre":
            kept[number] = True
        elif tag in _PROSE_TAGS and any(kept[number + 1 : number + 2]):
            kept[number] = parents[number] in (parents[number - 1], parents[number + 1])


def _keep_headings(layout: Layout, kept: list[bool]) -> None:
    """A heading stays if some of its section does. That ends with its box, or at a heading of the same rank."""
    section_ends = dict.fromkeys(HEADING_TAGS, len(kept))
    next_kept = len(kept)
    for number in reversed(range(len(kept))):
        tag = layout.tags[number]
        if tag in HEADING_TAGS:
            box = layout.parents[number]
            if layout.boxes[box].end - number <= 2:  # A header, with a subtitle or a date.
                box = layout.parents[box]
            if next_kept < min(section_ends[tag], layout.boxes[box].end):
                kept[number] = True
            section_ends |= dict.fromkeys(HEADING_TAGS[HEADING_TAGS.index(tag) :], number)
        if kept[number]:
            next_kept = number


def _keep_price(layout: Layout, kept: list[bool], title: int) -> None:
    """A product's price is too short to count in a score, but it is what most people came for."""
    for passage in layout.passages[title + 1 : title + 1 + _PRICE_REACH]:
        if len(passage.text) <= _MAX_PRICE_LENGTH and _PRICE.search(passage.text):
            kept[passage.start] = True
            return
