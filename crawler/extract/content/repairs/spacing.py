"""Keep apart the words that a browser sets apart, and that would run together as text."""

import re
from collections.abc import Mapping

from turbohtml import Element, Text

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.grids import pad_spanning_cells
from crawler.extract.content.nodes import BLOCKS, has_text, set_apart, short_text
from crawler.extract.content.repairs import line_breaks
from crawler.extract.tables import children_of, row_groups_of

# Browsers start a line for these, and turbohtml does not.
UNKNOWN_BLOCKS = ("center", "dialog", "fieldset", "form", "hgroup", "legend", "search")
_BOXES = ("button", "label", "textarea", "noscript")

# No selector names custom elements, so this leaves out the commonest of the others, in that order.
_COMMON_TAGS = "div, a, span, p, li, b, h2, img, td, br, strong, ul, h3, i, code, em, tr, button, section, h4, dd, dt"
_NEIGHBOURS = f"a + a, span + span[class], :is(b, strong) + span, :not({_COMMON_TAGS}), {line_breaks.STYLED}"
_LABEL_TAGS = ("span", "time", "small")
# The utility classes of Tailwind and Bootstrap say what a style sheet would: that a span is a box of its own.
_ROW_CLASSES = frozenset({"flex", "inline-flex", "grid", "d-flex", "d-inline-flex"})
_BOX_CLASSES = frozenset({"block", "d-block", "badge"})

_DECIMALS = re.compile(r"[.,]\d")
_DIGITS = re.compile(r"\d+")

# In characters.
_LONGEST_DATA_CELL = 1000
_LONGEST_LABEL = 200
_LONGEST_ENDING = 2  # Of a number, as in 1st or 5kg.


def separate_words(root: Element, classes: ClassNames, found: Mapping[str, list[Element]]) -> None:
    """`found` has the elements of each tag."""
    for tag in UNKNOWN_BLOCKS:
        for element in found[tag]:
            element.wrap(Element("div"))
    for tag in _BOXES:
        for element in found[tag]:
            if element.parent is not None:
                set_apart(element)
    _part_neighbours(root)
    _part_styled_boxes(root, classes)


def _part_neighbours(root: Element) -> None:
    for element in root.select(_NEIGHBOURS):
        if element.attr("style"):
            line_breaks.keep_lines(element)
        if element.tag == "a":
            _part_links(element)
        elif "-" in element.tag:
            _part_from_elements(element)
        elif element.tag in _LABEL_TAGS:
            _part_unlike(element)


def _part_styled_boxes(root: Element, classes: ClassNames) -> None:
    if rows := classes.selector(_ROW_CLASSES):
        for element in root.select(f":is({rows}) > :is(span, a, strong, b, small, time)"):
            _part_from_elements(element)
    if boxes := classes.selector(_BOX_CLASSES):
        for element in root.select(f"span:is({boxes})"):
            if not element.closest("pre"):
                set_apart(element)


def _part_links(link: Element) -> None:
    """Editors split one link in two, even within a word."""
    before = link.previous_sibling
    if not isinstance(before, Element) or before.tag != "a":
        return
    href = link.attr("href")
    is_same_link = href == before.attr("href") and href not in (None, "", "#")
    if not is_same_link and not link.closest("pre, code"):
        link.insert_before(Text(" "))


def _part_from_elements(element: Element) -> None:
    before = element.previous_sibling
    if not isinstance(before, Element) or element.closest("pre, code"):
        return
    first = next(element.strings, "")
    last = next(before.strings, "")
    if _DECIMALS.match(first):
        return
    are_words = len(first) > 1 and len(last) > 1  # A word may be set letter by letter, and a price sign by sign.
    is_value = first.isdigit() and len(last) > 1 and last[-1].isalpha()
    if are_words or is_value or _is_count(last, first):
        element.insert_before(Text(" "))


def _part_unlike(element: Element) -> None:
    """Neighbours that are styled differently, with no bare text beside them, are boxes such as a label and a value."""
    before = element.previous_sibling
    if not isinstance(before, Element):
        return
    if any(isinstance(node, Text) and has_text(node) for node in (before.previous_sibling, element.next_sibling)):
        return
    if not next(element.strings, "")[:1].isalnum() or _style_of(before) == _style_of(element):
        return
    left = short_text(before, _LONGEST_LABEL)
    right = short_text(element, _LONGEST_LABEL)
    if left and right and _is_word_boundary(left, right) and not element.closest("pre, code"):
        element.insert_before(Text(" "))


def _style_of(element: Element) -> tuple[str, str]:
    """Editors number their classes, and change them even within a word."""
    return element.tag, _DIGITS.sub("", element.attr("class") or "")


def _is_word_boundary(left: str, right: str) -> bool:
    if not left[-1].isalnum() or (len(left) == 1 and left.isalpha()):  # A drop capital, or a variable.
        return False
    if right[0].isdigit():
        return len(left) > 1 or len(right) > 1
    return right[0].isupper() or _is_count(left, right)


def _is_count(left: str, right: str) -> bool:
    word = right[: _LONGEST_ENDING + 1]
    return left[-1:].isdigit() and len(word) > _LONGEST_ENDING and word.isalpha()


def part_cells(cells: list[Element]) -> None:
    """Those of ARIA's tables may be spans."""
    for cell in cells:
        if cell.tag not in ("td", "th", "div") and cell.previous_sibling is not None:
            cell.insert_before(Text(" "))


def mend_tables(tables: list[Element]) -> None:
    data_tables = []
    for table in tables:
        if table.tag != "table" or table.parent is None:  # It held code, or has been removed.
            continue
        for caption in children_of(table, "caption"):  # turbohtml leaves it out of the text.
            caption.tag = "div"
            table.insert_before(caption)
        rows = [row for group in row_groups_of(table) for row in children_of(group, "tr")]
        if _is_for_layout(table, rows):
            _turn_into_blocks(table, rows)
        else:
            data_tables.append(table)
    pad_spanning_cells(data_tables)


def _is_for_layout(table: Element, rows: list[Element]) -> bool:
    """A row of data is read as one line, which would flatten headings, code and whole articles."""
    if table.attr("role") in ("presentation", "none") or table.select_one("table, pre"):
        return True
    if table.select_one("th, thead"):
        return False
    if table.select_one("h1, h2, h3, h4, h5, h6"):
        return True
    if not table.select_one(f"{BLOCKS}, br"):
        return False
    return len(rows) == 1 or any(len(cell.text) > _LONGEST_DATA_CELL for cell in table.iter_elements("td"))


def _turn_into_blocks(table: Element, rows: list[Element]) -> None:
    for row in rows:
        for element in (row, *children_of(row, "td", "th")):
            element.tag = "div"
    for element in (*children_of(table, "thead", "tbody", "tfoot"), table):
        element.tag = "div"
