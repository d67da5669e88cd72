"""End the line after a block that is within an inline element or a cell. turbohtml only begins one before it."""

from collections.abc import Iterable

from turbohtml import Element, Node

from crawler.extract.content.nodes import has_text
from crawler.extract.layout import HEADING_TAGS

# Those that turbohtml starts a line for, the commonest first.
_BLOCK_TAGS = (
    *("div", "li", "p", "ul", "section", "dd", "dt", "dl", *HEADING_TAGS, "article", "figure", "figcaption", "ol"),
    *("body", "main", "header", "footer", "nav", "aside", "table", "pre", "blockquote", "hr", "details", "summary"),
    *("address", "menu"),
)
BLOCK_TAGS = frozenset(_BLOCK_TAGS)
_BLOCK_IN_INLINE = f":not({', '.join(_BLOCK_TAGS)}) > :is({', '.join(_BLOCK_TAGS)})"
_CELL_TAGS = ("td", "th")


def end_lines(root: Element) -> None:
    """Without it, a card's title runs into the price below."""
    for block in root.select(_BLOCK_IN_INLINE):
        node: Node = block
        while (following := _first_content(node.next_siblings)) is None:
            parent = node.parent
            if not isinstance(parent, Element) or parent.tag in BLOCK_TAGS or parent.tag in _CELL_TAGS:
                break
            node = parent
        if following and not (isinstance(following, Element) and following.tag in BLOCK_TAGS):
            following.insert_before(Element("br"))


def starts_line(node: Node) -> bool:
    """Whether a block begins or ends just before it."""
    before = _first_content(node.previous_siblings) or node.parent
    return isinstance(before, Element) and before.tag in BLOCK_TAGS


def _first_content(siblings: Iterable[Node]) -> Node | None:
    return next((node for node in siblings if isinstance(node, Element) or has_text(node)), None)
