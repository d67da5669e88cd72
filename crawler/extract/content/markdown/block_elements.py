"""Split a tree into the elements that each make one block."""

import re
from collections.abc import Container, Iterable
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct
from turbohtml import Element, Node, Text

from crawler.core.blocks import Role
from crawler.extract.content.markdown.code import is_signature
from crawler.extract.content.nodes import has_text
from crawler.extract.layout import HEADING_TAGS
from crawler.extract.tables import children_of

_LIST_TAGS = ("ul", "ol", "menu")
_ROLES: dict[str, Role] = {
    **dict.fromkeys(HEADING_TAGS, "heading"),
    **dict.fromkeys(_LIST_TAGS, "list"),
    "dt": "term",
    "blockquote": "quote",
    "pre": "code",
    "table": "table",
}
_CONTAINER_TAGS = (
    "address article aside body dd details div dl figcaption figure footer header hr li main nav p section"
)
_BLOCK_TAGS = frozenset((*_ROLES, *_CONTAINER_TAGS.split(), "summary"))  # Those that turbohtml starts a line for.
_TABLE_PARTS = ("thead", "tbody", "tfoot", "tr", "td", "th")
_IN_LIST = "ul > *, ol > *, menu > *"
_MARKED_TEXT = "pre, code, a, b, strong, i, em, s, del"
_NUMBER = re.compile(r"[0-9]{1,9}")


class BlockElement(Struct):
    """An element that makes one block."""

    element: Element
    role: Role
    in_definition: bool  # It is in the body of a term that is written as a list item.
    is_item: bool = False  # It is such a term.
    number: int | None = None  # Of the list item that it heads.


class Holders(NamedTuple):
    """The elements that have headings within them."""

    of_heading: Container[Element]
    of_sections: Container[Element]  # Several headings.


def holders_of(headings: Iterable[Element]) -> Holders:
    of_heading: set[Element] = set()
    of_sections: set[Element] = set()
    for heading in headings:
        below = _add_ancestors(heading, of_heading)
        _add_ancestors(below[-1] if below else heading, of_sections)
    return Holders(of_heading, of_sections)


def _add_ancestors(element: Element, known: set[Element]) -> list[Element]:
    """Returns those that were new, from the inside out. No element is visited twice, however deep the tree is."""
    new = []
    parent = element.parent
    while isinstance(parent, Element) and parent not in known:
        known.add(parent)
        new.append(parent)
        parent = parent.parent
    return new


def split(root: Element, holders: Holders) -> list[BlockElement]:
    """In the order of the page. Loose text is wrapped in paragraphs, which changes none of its lines."""
    _split_at_blank_lines(root)
    with_blocks = _lift_blocks(root)

    blocks = []
    stack = [BlockElement(root, "paragraph", in_definition=False)]
    while stack:
        block = stack.pop()
        if _is_one_block(block, with_blocks, holders):
            blocks.append(block)
        else:
            stack += reversed(_children_of(block, holders))
    return blocks


def _split_at_blank_lines(root: Element) -> None:
    """Some pages end their paragraphs with two line breaks."""
    for second in root.select("br + br"):
        if isinstance(_content_before(second), Element) and not second.closest(_MARKED_TEXT):
            second.replace_with(Element("p"))


def starts_line(node: Node) -> bool:
    """Whether a block begins or ends just before it."""
    before = _content_before(node) or node.parent
    return isinstance(before, Element) and before.tag in _BLOCK_TAGS


def _content_before(node: Node) -> Node | None:
    for sibling in node.previous_siblings:
        if isinstance(sibling, Element) or (isinstance(sibling, Text) and sibling.data.strip()):
            return sibling
    return None


def _lift_blocks(root: Element) -> set[Element]:
    """Take blocks out of inline elements, which in Markdown can hold none. Returns the elements that hold blocks."""
    with_blocks: set[Element] = set()
    outer_first: list[Element] = []
    for element in root.iter_elements(_BLOCK_TAGS):
        if element.parent not in with_blocks:
            outer_first += reversed(_add_ancestors(element, with_blocks))

    outside = {root, *root.ancestors}
    for element in outer_first:
        if element.tag in _BLOCK_TAGS or element.tag in _TABLE_PARTS or element in outside:
            continue
        if element.tag == "a" and element.attr("href") is not None:
            _move_link_inward(element, with_blocks)
        if element.matches(_IN_LIST) and children_of(element, "li"):  # turbohtml gives that lines of its own.
            element.tag = "div"
        else:
            element.unwrap()
    return with_blocks


def _move_link_inward(link: Element, with_blocks: set[Element]) -> None:
    """A link around a whole card goes to the card's heading, or else to its first words, or else to its image."""
    scope = next(link.iter_elements(HEADING_TAGS), link)
    texts = (node for node in scope.descendants if isinstance(node, Text) and node.data.strip())
    target: Node | None = next(texts, None) or scope.select_one("img")
    if target is None:
        return
    inner_link = Element("a", {"href": link.attr("href")})
    while isinstance(parent := target.parent, Element) and parent not in with_blocks:
        if parent.tag in _BLOCK_TAGS or parent.tag in _TABLE_PARTS:
            parent.wrap_children(inner_link)
            return
        target = parent
    target.wrap(inner_link)


def _is_one_block(block: BlockElement, with_blocks: Container[Element], holders: Holders) -> bool:
    element = block.element
    if block.role == "paragraph":
        return element not in with_blocks or (is_footnote(element) and element not in holders.of_heading)
    if block.role in ("list", "term"):
        return element not in holders.of_heading
    if block.role == "quote":  # One heading is the quote's own title. With more, the quote only indents.
        return element not in holders.of_sections
    return True


def is_footnote(element: Element) -> bool:
    return element.tag == "aside" and element.attr("role") == "doc-footnote"


def _children_of(block: BlockElement, holders: Holders) -> list[BlockElement]:
    if block.role == "list":
        return _pieces_of_list(block, holders)

    children = []
    is_item = False
    number = block.number
    for element in _wrap_loose_text(block.element):
        if len(element) == 0 and element.tag == "div":  # Pages are full of these.
            continue
        role = _ROLES.get(element.tag, "paragraph")
        if role == "term":
            is_item = not block.in_definition and _suits_item(element, holders)
            child = BlockElement(element, role, block.in_definition, is_item=is_item)
        else:
            child = BlockElement(element, role, block.in_definition or is_item)
        if number is not None and (role == "heading" or element in holders.of_heading):
            child.number = number
            number = None
        children.append(child)
    return children


def _suits_item(term: Element, holders: Holders) -> bool:
    """A signature is more like a heading, and the terms under it are the items."""
    return term not in holders.of_heading and not is_signature(term) and has_text(term)


def _wrap_loose_text(container: Element) -> list[Element]:
    """Returns the container's blocks."""
    blocks = []
    run: list[Node] = []
    for child in container.children:
        if isinstance(child, Element):
            if child.tag not in _BLOCK_TAGS:
                run.append(child)
                continue
            if run:
                blocks.append(run[0].wrap_siblings(Element("p"), until=run[-1]))
                run = []
            blocks.append(child)
        elif isinstance(child, Text) and (run or not child.data.isspace()):
            run.append(child)
    if run:
        blocks.append(run[0].wrap_siblings(Element("p"), until=run[-1]))
    return blocks


def _pieces_of_list(block: BlockElement, holders: Holders) -> list[BlockElement]:
    """An item with a heading is a section, as a card or a step is. The items between such stay lists."""
    pieces = []
    items = _wrap_loose_text(block.element)
    numbers = _numbers_of(block.element, items) if block.element.tag == "ol" else {}
    for has_heading, group in groupby(items, key=lambda item: item in holders.of_heading or item.tag in HEADING_TAGS):
        run = list(group)
        if has_heading:
            for item in run:
                role = _ROLES.get(item.tag, "paragraph")
                pieces.append(BlockElement(item, role, block.in_definition, number=numbers.get(item)))
            continue
        start = next((numbers[item] for item in run if item in numbers), 1)
        piece = run[0].wrap_siblings(Element(block.element.tag, {"start": str(start)}), until=run[-1])
        pieces.append(BlockElement(piece, "list", block.in_definition))
    return pieces


def _numbers_of(ordered_list: Element, items: list[Element]) -> dict[Element, int]:
    numbers = {}
    number = _number(ordered_list.attr("start"), default=1)
    for item in items:
        if item.tag == "li":
            numbers[item] = _number(item.attr("value"), default=number)
            number = numbers[item] + 1
    return numbers


def _number(attribute: str | None, *, default: int) -> int:
    digits = _NUMBER.match(attribute or "")
    return int(digits[0]) if digits else default
