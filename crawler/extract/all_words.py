"""Every word of a page, seen or not, with the kind of place that it stands in. Any reading is a choice among them."""

import re
from collections import defaultdict
from itertools import count
from typing import NamedTuple

from turbohtml import Document, Element, Node, Text

from crawler.extract.layout import HEADING_TAGS

_CODE_TAGS = frozenset({"script", "style"})
_BLOCK_TAGS = frozenset(
    {"article", "aside", "blockquote", "dd", "div", "dt", "footer", "header", "li", "main", "nav", "p", "pre"}
    | {"section", "tr", *HEADING_TAGS}
)
# A reading has no reason to treat one of these otherwise than its parent, unless one of the attributes gives it one.
_PLAIN_TAGS = frozenset(
    {"a", "b", "blockquote", "code", "dd", "div", "dl", "dt", "em", "i", "li", "ol", "p", "pre", "section", "span"}
    | {"strong", "table", "tbody", "td", "th", "thead", "tr", "ul", *HEADING_TAGS}
)
_TELLING_ATTRIBUTES = ("class", "id", "role", "style", "hidden", "aria-hidden")
_NUMBER = re.compile(r"\d+")
_MOST_STEPS = 2_000_000  # Pieces that are looked at for one page.


class Piece(NamedTuple):
    """A text node, or one line of it."""

    number: int  # In the page's order.
    key: str  # Without white space.
    block: int
    place: int  # The same for pieces that only plain elements and numbers tell apart.


class Line(NamedTuple):
    """The pieces between two line breaks."""

    text: str
    key: str
    pieces: list[Piece]


class _Position(NamedTuple):
    block: int  # The number of the nearest block, or of the outermost `tr` or `pre`.
    place: int
    tags: frozenset[str] = frozenset()  # Which of `tr` and `pre` it is in.


def squeezed(text: str) -> str:
    """Readings differ in their spaces and line breaks, so texts are compared without them."""
    return "".join(text.split())


class AllWords:
    """A page's `lines`, with nothing left out but scripts and styles."""

    def __init__(self, document: Document) -> None:
        self.lines: list[Line] = []
        self._blocks: defaultdict[int, list[Piece]] = defaultdict(list)
        self._outer_blocks: dict[int, int] = {}
        self._numbers = count(1)
        self._blocks_by_key: defaultdict[str, set[int]] = defaultdict(set)
        self._texts: list[str] = []  # Of the line that is being gathered.
        self._pieces: list[Piece] = []
        self._steps = 0

        body = document.select_one("body")
        if body:
            self._walk(body)
        self._lengths = sorted({len(key) for key in self._blocks_by_key})

    def count_sources(self, key: str) -> int:
        """How many blocks could give this line, with some of their pieces left out. It errs upwards on a huge page."""
        blocks: set[int] = set()
        for length in self._lengths:
            if length > len(key):
                break
            blocks.update(self._blocks_by_key.get(key[:length], ()))
        return sum(self._count_spellings(block, key) for block in blocks)

    def _count_spellings(self, block: int, key: str) -> int:
        if self._steps > _MOST_STEPS:
            return len(self._blocks[block])
        spellings = 0
        ends: set[int] = set()  # The lengths of the beginnings of `key` that the pieces so far can spell.
        for piece in self._reach_of(block):
            starts = ends | {0} if piece.block == block else ends
            self._steps += len(starts)
            ends = ends | {start + len(piece.key) for start in starts if key.startswith(piece.key, start)}
            if len(key) in ends:
                spellings += 1
                ends = set()
        return spellings

    def _reach_of(self, block: int) -> list[Piece]:
        """What a line that begins in a block may hold. It can run on past the block's end, but not into another."""
        pieces = list(self._blocks[block])
        first = pieces[0].number
        while block:
            block = self._outer_blocks[block]
            self._steps += len(self._blocks[block]) + 1
            pieces += [piece for piece in self._blocks[block] if piece.number > first]
        return sorted(pieces)

    def _walk(self, body: Element) -> None:
        last_block = 0
        stack: list[tuple[Node, _Position]] = [(body, _Position(block=0, place=0))]
        while stack:
            node, position = stack.pop()
            if isinstance(node, Text):
                if position.block != last_block and node.text.strip():
                    last_block = position.block
                    self._end_line()
                self._add_text(node.text, position)
            elif isinstance(node, Element) and node.tag not in _CODE_TAGS:
                inside = _position_in(node, position, number=next(self._numbers))
                self._outer_blocks.setdefault(inside.block, position.block)
                self._add_separator(node.tag, position)
                stack += [(child, inside) for child in reversed(node.children)]
        self._end_line()

    def _add_separator(self, tag: str, position: _Position) -> None:
        if tag == "br" and "tr" not in position.tags:
            self._end_line()
        elif tag in ("br", "td", "th") or tag in _BLOCK_TAGS:
            self._texts.append(" ")

    def _add_text(self, text: str, position: _Position) -> None:
        for number, part in enumerate(text.split("\n")):
            if number and "pre" in position.tags:
                self._end_line()
            self._texts.append(f" {part}" if number else part)
            piece = Piece(next(self._numbers), squeezed(part), position.block, position.place)
            if piece.key:
                self._pieces.append(piece)
                self._blocks[position.block].append(piece)
                self._blocks_by_key[piece.key].add(position.block)

    def _end_line(self) -> None:
        if self._pieces:
            text = " ".join("".join(self._texts).split())
            self.lines.append(Line(text, squeezed(text), self._pieces))
        self._texts = []
        self._pieces = []


def _position_in(element: Element, outside: _Position, *, number: int) -> _Position:
    tag = element.tag
    block = number if tag in _BLOCK_TAGS and not outside.tags else outside.block
    tags = outside.tags | {tag} if tag in ("tr", "pre") else outside.tags

    place = outside.place
    names = [f"{name}={element.attr(name)}" for name in _TELLING_ATTRIBUTES if name in element.attrs]
    if names or tag not in _PLAIN_TAGS:
        place = hash((place, tag, _NUMBER.sub("0", " ".join(names))))
    return _Position(block, place, tags)
