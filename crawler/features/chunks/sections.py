"""Group a page's blocks under their headings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from crawler.core.blocks import Block
from crawler.rules.markdown_parts import INDENT, unindented

_TERM_LEVEL = 7  # Below any heading. A term in another's definition has the next.
_MAX_HEADING_LENGTH = 200  # In the path, which every chunk below the heading repeats.


@dataclass
class Section:
    """What lies between one heading and the next, in a term's definition, or on one page of a PDF."""

    headings: list[str] = field(default_factory=list)
    anchor: str = ""  # Its own, or else the nearest enclosing section's.
    title: str = ""  # The Markdown of its heading.
    blocks: list[Block] = field(default_factory=list)
    is_sequel: bool = False  # It goes on under the headings of an earlier one.


class _Parent(NamedTuple):
    level: int
    section: Section


def sections_of(blocks: Sequence[Block]) -> list[Section]:
    """The sections that have something of their own under their headings."""
    blocks = [block for block in blocks if block.markdown.strip("- \n")]  # A horizontal rule says nothing.
    if [block.role for block in blocks] == ["heading"]:  # There is no section before it, and none below.
        lone = _opened_by(blocks[0], Section())
        return [Section(lone.headings, lone.anchor, blocks=[_as_body(blocks[0])])]

    sections = [Section()]
    parents = [_Parent(0, sections[0])]
    last_depth = 0
    for block, level in zip(blocks, _levels_opened(blocks), strict=True):
        depth = _depth_of(block)
        ends_definition = depth < last_depth and parents[-1].level >= _TERM_LEVEL + depth
        last_depth = depth

        if level:
            parents = [parent for parent in parents if parent.level < level]
            sections.append(_opened_by(block, parents[-1].section))
            parents.append(_Parent(level, sections[-1]))
            continue
        if ends_definition:
            parents = [parent for parent in parents if parent.level < _TERM_LEVEL + depth]
            parent = parents[-1].section
            sections.append(Section(parent.headings, parent.anchor, is_sequel=True))
        elif block.role == "paragraph" and block.anchor not in ("", sections[-1].anchor):
            sections.append(Section(sections[-1].headings, block.anchor, is_sequel=True))

        is_in_definition = parents[-1].level >= _TERM_LEVEL
        sections[-1].blocks.append(_outside_definition(block) if is_in_definition else _as_body(block))
    return [section for section in sections if section.blocks]


def _opened_by(block: Block, parent: Section) -> Section:
    words = " ".join(block.text.split())
    headings = [*parent.headings, words[:_MAX_HEADING_LENGTH]] if words else parent.headings
    anchor = block.anchor or parent.anchor
    if block.role == "term":
        block = _outside_definition(block)
    if len(words) > _MAX_HEADING_LENGTH:  # Only the text can have all of it.
        return Section(headings, anchor, blocks=[_as_body(block)])
    return Section(headings, anchor, title=block.markdown)


def _outside_definition(block: Block) -> Block:
    """In a section of their own, a term needs no bullet and its definition no indent."""
    markdown = unindented(block.markdown)
    if block.role == "term" and block.anchor:
        markdown = markdown.removeprefix("- ")
    return _as_body(block._replace(markdown=markdown))


def _as_body(block: Block) -> Block:
    if block.role == "heading":
        return Block("paragraph", block.text, block.markdown.lstrip("# "))
    return block


def _levels_opened(blocks: Sequence[Block]) -> Iterator[int]:
    """For each block, the level of the section that it opens, or 0.

    A heading with nothing below it, such as a price or the title of a card, is only a line of the section before.
    Terms that follow each other share a definition, and so a section.
    """
    levels = [1, *map(_level_of, blocks), 1]  # A page is taken to lie between two top headings.
    for before, level, after in zip(levels, levels[1:], levels[2:], strict=False):
        has_more_below = after == 0 or after > level
        opens = has_more_below
        if level >= _TERM_LEVEL:
            opens = before != level and (has_more_below or after == level)
        yield level if opens else 0


def _level_of(block: Block) -> int:
    """A term that can be linked to, such as a function in a manual, has a section of its own."""
    if block.role == "heading":
        return block.level
    if block.role != "term" or not block.anchor:
        return 0
    return _TERM_LEVEL + _depth_of(block)


def _depth_of(block: Block) -> int:
    return max(block.depth, 1) if block.markdown.startswith(INDENT) else 0
