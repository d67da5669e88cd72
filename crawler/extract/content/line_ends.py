"""End the line after a block that is within an inline element or a cell. turbohtml only begins one before it."""

from turbohtml import Element, Node, Text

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
        while (following := _next_content(node)) is None:
            parent = node.parent
            if not isinstance(parent, Element) or parent.tag in BLOCK_TAGS or parent.tag in _CELL_TAGS:
                break
            node = parent
        if isinstance(following, Text) or (isinstance(following, Element) and following.tag not in BLOCK_TAGS):
            following.insert_before(Element("br"))


def _next_content(node: Node) -> Node | None:
    for sibling in node.next_siblings:
        if isinstance(sibling, Element) or (isinstance(sibling, Text) and sibling.data.strip()):
            return sibling
    return None
