"""Take apart the Markdown that the crawler writes. It is no parser for anyone else's."""

import re
from typing import Literal, NamedTuple, cast

PartKind = Literal["code", "heading", "item", "quote", "table", "paragraph"]

INDENT = "  "  # Of each line of a term's definition.

_MARKER = r"(?:[-*+]|\d{1,9}[.)])"
_PART = re.compile(
    rf"""
      (?P<code> (?P<fence>`{{3,}}+(?=[^`\n]*$)|~{{3,}}+) .* (?:\n.*)*? (?:\n(?P=fence)[`~]*$|\Z) )
    | (?P<heading> \#{{1,6}}[ ].* )
    | (?P<item> {_MARKER} (?:[ ].*|$) (?:\n++[ ].*)* )
    | (?P<quote> >.* (?:\n>.*)* )
    | (?P<table> \|.* \n \|[-:|\ ]+$ (?:\n\|.*)* )
    | (?P<paragraph> .+ (?:\n(?!```|~~~|{_MARKER}[ ]|[>|]).+)* )
    """,
    re.VERBOSE | re.MULTILINE,
)
_ITEM_MARKER = re.compile(rf"{_MARKER} ?")
_QUOTE_MARK = re.compile(r"^> ?", re.MULTILINE)


class Part(NamedTuple):
    """A paragraph, one item of a list or the like, with all that is nested in it."""

    kind: PartKind
    markdown: str
    gap: str  # The line breaks before it.


def parts_of(markdown: str) -> list[Part]:
    """The outermost parts, in order."""
    parts = []
    end = 0
    for match in _PART.finditer(markdown):
        parts.append(Part(cast("PartKind", match.lastgroup), match[0], gap=markdown[end : match.start()]))
        end = match.end()
    return parts


def unindented(markdown: str) -> str:
    """A block as it would be outside any definition."""
    if not markdown.startswith(INDENT):
        return markdown
    return markdown.removeprefix(INDENT).replace(f"\n{INDENT}", "\n")


def marker_of(item: Part) -> str:
    """An item's bullet or number, with the space after it."""
    match = _ITEM_MARKER.match(item.markdown)
    return match[0] if match else ""


def inside_of(part: Part) -> str:
    """What an item or a quote holds, as Markdown that stands by itself."""
    if part.kind == "quote":
        return _QUOTE_MARK.sub("", part.markdown)
    width = len(marker_of(part))
    return re.sub(rf"\n {{1,{width}}}", "\n", part.markdown[width:])
