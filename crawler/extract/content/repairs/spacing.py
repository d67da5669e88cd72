"""Keep apart the words that a browser sets apart, and that would run together as text."""

import re
from collections.abc import Mapping

from turbohtml import Element, Node, Text

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.grids import pad_spanning_cells
from crawler.extract.content.nodes import BLOCKS, has_text, set_apart, short_text
from crawler.extract.content.repairs import line_breaks
from crawler.extract.tables import children_of, row_groups_of

# Browsers start a line for these, and turbohtml does not.
UNKNOWN_BLOCKS = ("center", "dialog", "fieldset", "form", "hgroup", "legend", "search")
_BOXES = ("button", "label", "textarea", "noscript")

# No selector names custom elements, so this leaves out the commonest of the others, in that order.
_COMMON_TAGS = (
    "div, a, span, p, li, b, h2, img, td, br, strong, ul, h3, i, code, em, tr, button, section, h4, dd, dt, "
    "pre, dl, th, source, picture, figure, input, label, noscript, article, h1, h5, ol, table, tbody, header"
)
_SPAN_AFTER_LABEL = ":not(pre, code) > span + span[class], :is(b, strong) + span"
_NEIGHBOURS = f"a + a, {_SPAN_AFTER_LABEL}, :not({_COMMON_TAGS}), {line_breaks.STYLED}"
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
        before = element.previous_sibling
        if not isinstance(before, Element):
            continue
        tag = element.tag
        if tag == "a":
            _part_links(before, element)
        elif tag in _LABEL_TAGS:
            _part_unlike(before, element)
        elif "-" in tag:
            _part_from_elements(element)


def _part_styled_boxes(root: Element, classes: ClassNames) -> None:
    if rows := classes.selector(_ROW_CLASSES):
        for element in root.select(f":is({rows}) > :is(span, a, strong, b, small, time)"):
            _part_from_elements(element)
    if boxes := classes.selector(_BOX_CLASSES):
        for element in root.select(f"span:is({boxes})"):
            if not element.closest("pre"):
                set_apart(element)


def _part_links(before: Element, link: Element) -> None:
    """Editors split one link in two, even within a word."""
    if before.tag != "a":
        return
    href = link.attr("href")
    is_same_link = href == before.attr("href") and href not in (None, "", "#")
    if not is_same_link and not link.closest("pre, code"):
        link.insert_before(Text(" "))


def _part_from_elements(element: Element) -> None:
    before = element.previous_sibling
    if not isinstance(before, Element):
        return
    first = next(element.strings, "")
    last = next(before.strings, "")
    if _DECIMALS.match(first):
        return
    are_words = len(first) > 1 and len(last) > 1  # A word may be set letter by letter, and a price sign by sign.
    is_value = first.isdigit() and len(last) > 1 and last[-1].isalpha()
    if (are_words or is_value or _is_count(last, first)) and not element.closest("pre, code"):
        element.insert_before(Text(" "))


def _part_unlike(before: Element, element: Element) -> None:
    """Neighbours that are styled differently, with no bare text beside them, are boxes such as a label and a value."""
    right = next(element.strings, "")
    if not right[:1].isalnum() or not has_text(before) or _style_of(before) == _style_of(element):
        return
    if _is_bare_text(before.previous_sibling) or _is_bare_text(element.next_sibling):
        return
    left = short_text(before, _LONGEST_LABEL)
    if left and _is_word_boundary(left, right) and not element.closest("pre, code"):
        element.insert_before(Text(" "))


def _is_bare_text(node: Node | None) -> bool:
    return isinstance(node, Text) and has_text(node)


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
        if _is_for_layout(table):
            _turn_into_blocks(table)
        else:
            data_tables.append(table)
    pad_spanning_cells(data_tables)


def _rows_of(table: Element) -> list[Element]:
    return [row for group in row_groups_of(table) for row in children_of(group, "tr")]


def _is_for_layout(table: Element) -> bool:
    """A row of data is read as one line, which would flatten headings, code and whole articles."""
    if table.attr("role") in ("presentation", "none") or table.select_one("table, pre"):
        return True
    if table.select_one("th, thead"):
        return False
    if table.select_one("h1, h2, h3, h4, h5, h6"):
        return True
    if not table.select_one(f"{BLOCKS}, br"):
        return False
    return len(_rows_of(table)) == 1 or any(len(cell.text) > _LONGEST_DATA_CELL for cell in table.iter_elements("td"))


def _turn_into_blocks(table: Element) -> None:
    for row in _rows_of(table):
        for element in (row, *children_of(row, "td", "th")):
            element.tag = "div"
    for element in (*children_of(table, "thead", "tbody", "tfoot"), table):
        element.tag = "div"
