"""The parts of a page's content."""

from typing import Literal, NamedTuple

from msgspec import Struct

Role = Literal["heading", "term", "paragraph", "list", "quote", "code", "table"]


class Span(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Where a heading, a defined term, code or a table lies in a page's text. It is stored: add fields at the end."""

    start: int
    end: int
    role: Role
    level: int = 0  # Of a heading, from 1 to 6.
    anchor: str = ""  # The fragment that opens the page at it, not percent-encoded.


class Block(NamedTuple):
    """A heading, a paragraph, a list or the like. A page's Markdown is its blocks with blank lines between them."""

    role: Role
    text: str  # Its lines of the page's text, though their white space may differ.
    markdown: str  # It can stand alone. In a term's definition, every line is indented by two spaces.
    level: int = 0
    anchor: str = ""
    depth: int = 0  # If it is indented, the number of definitions that it is in. Only a page's markup tells that.


def markdown_of(blocks: list[Block]) -> str:
    """The blocks as one document."""
    return "\n\n".join(block.markdown for block in blocks)
