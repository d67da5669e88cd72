"""Break a section's Markdown into pieces that each fit a chunk. What fits is left whole."""

import re
from enum import IntEnum
from typing import NamedTuple

from crawler.features.chunks.sections import Section
from crawler.rules.markdown_parts import Part, inside_of, marker_of, parts_of, unindented

_BLANK_LINE = "\n\n"
_MAX_NESTING = 20

# Escapes, code, links, an item's number and initials such as "e.g." are stepped over, because a cut would break them.
_WHOLE = r"\\.|`[^`\n]{1,300}`|\[[^][\n]{0,300}\]\(\S{1,2000}\)|\A\d+\. |\b[A-Za-z]\."
_CLOSERS = r"""["'\u2019\u201d\u00bb)\]*_\u300d\u300f\uff09]*+"""
_STOP = rf"[.!?\u2026\u061f\u06d4\u0964]{_CLOSERS}(?=\s++[^a-z])"  # A small letter shows an abbreviation.
_WIDE_STOP = rf"[\u3002\uff01\uff1f]++{_CLOSERS}"  # Chinese and Japanese put no space after it.
_PAUSE = rf"[.!?;:]{_CLOSERS}(?=\s)|[\u3001\uff0c\uff1b]"


class Seam(IntEnum):
    """What lies between two pieces. The lower it is, the better a place for a cut."""

    BLOCK = 0
    LEAD_IN = 1  # The block before is a term, or ends in a colon.
    PART = 2  # Between the items of a list, or at a blank line in code.
    ROW = 3  # Between the rows of a table, or lines of code.
    SENTENCE = 4
    LINE = 5
    CLAUSE = 6
    WORD = 7
    LETTER = 8
    TITLE = 9  # After the section's heading.


_BREAKS = {
    Seam.SENTENCE: re.compile(rf"{_WHOLE}|(?:{_STOP}|{_WIDE_STOP})(?P<gap>\s*)"),
    Seam.LINE: re.compile(r"(?P<gap>\n+)"),
    Seam.CLAUSE: re.compile(rf"{_WHOLE}|(?:{_PAUSE})(?P<gap>\s*)"),
    Seam.WORD: re.compile(rf"{_WHOLE}|(?P<gap>\s+)"),
}


class Piece(NamedTuple):
    """Some Markdown that is not cut."""

    text: str
    gap: str  # What joins it to the piece before, if they share a chunk.
    seam: Seam
    opening: str = ""  # What a chunk that begins with it needs first: a fence, or a table's header.
    closing: str = ""  # What a chunk that ends with it needs last.


def pieces_of(section: Section, size: int) -> list[Piece]:
    """Each is at most `size` characters long, with its opening and closing."""
    title = section.title
    pieces = []
    seam = Seam.BLOCK
    room = size
    if title and len(title) <= size // 2:
        pieces.append(Piece(title, "", Seam.BLOCK))
        seam = Seam.TITLE
        room -= len(title + _BLANK_LINE)
    elif title:  # So long a heading is as good as a paragraph.
        pieces += _prose(title.lstrip("# "), size)
        seam = Seam.LEAD_IN

    for block in section.blocks:
        markdown = block.markdown if len(block.markdown) <= room else unindented(block.markdown)
        pieces += _after(_BLANK_LINE, seam, _pieces(markdown, size, room, depth=0))
        seam = Seam.LEAD_IN if block.role == "term" or markdown.endswith((":", "\uff1a")) else Seam.BLOCK
        room = size
    return pieces


def _after(gap: str, seam: Seam, pieces: list[Piece]) -> list[Piece]:
    """The pieces, with this gap and seam before the first."""
    return [first._replace(gap=gap, seam=seam) for first in pieces[:1]] + pieces[1:]


def _pieces(markdown: str, size: int, room: int, depth: int) -> list[Piece]:
    """Prose is broken to fit the `room` that a heading leaves. Code and tables are broken only to fit `size`."""
    if len(markdown) <= room:
        return [Piece(markdown, "", Seam.PART)] if markdown else []
    pieces = []
    for part in parts_of(markdown):
        pieces += _after(part.gap, Seam.PART, _of_part(part, size, room, depth))
        room = size
    return pieces


def _of_part(part: Part, size: int, room: int, depth: int) -> list[Piece]:
    limit = size if part.kind in ("code", "table") else room
    if len(part.markdown) <= limit:
        return [Piece(part.markdown, "", Seam.PART)]
    if part.kind == "code":
        return _code(part.markdown, size)
    if part.kind == "table":
        return _table(part.markdown, size)
    if part.kind in ("item", "quote") and depth < _MAX_NESTING:
        return _container(part, size, room, depth)
    return _prose(part.markdown, room)


def _container(part: Part, size: int, room: int, depth: int) -> list[Piece]:
    """A long item or quote. What it holds is not indented, because a chunk that began so would be taken for code."""
    inside = inside_of(part)
    marker = "> " if part.kind == "quote" else marker_of(part)
    inner = parts_of(inside)
    if not inner or inner[0].kind != "paragraph":
        return _pieces(inside, size, room, depth + 1)

    first = inner[0]
    rest = inside[len(first.gap + first.markdown) :]
    others = _pieces(rest.lstrip("\n"), size, size, depth + 1)
    return _prose(marker + first.markdown, room) + _after(_BLANK_LINE, Seam.PART, others)


def _code(markdown: str, size: int) -> list[Piece]:
    first_line, *lines = markdown.split("\n")
    fence = first_line[: len(first_line) - len(first_line.lstrip(first_line[0]))]
    opening = f"{first_line}\n"
    closing = f"\n{fence}"
    room = size - len(opening + closing)
    if room < size // 2 or not lines or not lines[-1].startswith(fence):
        return _prose(markdown, size)

    pieces = []
    gap = ""
    for line in lines[:-1]:
        gap += "\n"
        if line.strip():
            seam = Seam.ROW if gap == "\n" else Seam.PART
            pieces += _after(gap, seam, _prose(line, room, Seam.WORD))
            gap = ""
    if not pieces:
        return []
    pieces = [piece._replace(opening=opening, closing=closing) for piece in pieces]
    pieces[0] = pieces[0]._replace(text=opening + pieces[0].text, opening="")
    pieces[-1] = pieces[-1]._replace(text=pieces[-1].text + closing, closing="")
    return pieces


def _table(markdown: str, size: int) -> list[Piece]:
    """A row that fits only without the header goes without it."""
    names, rule, *rows = markdown.split("\n")
    header = f"{names}\n{rule}\n"
    pieces = []
    if rows and len(header + rows[0]) <= size:
        pieces.append(Piece(header + rows.pop(0), "", Seam.ROW))
    elif len(header) <= size:
        pieces.append(Piece(header.rstrip(), "", Seam.ROW))
    else:
        pieces += _prose(names, size)

    for row in rows:
        if len(header + row) <= size:
            pieces.append(Piece(row, "\n", Seam.ROW, opening=header))
        else:
            pieces += _after("\n", Seam.ROW, _prose(row, size))
    return pieces


def _prose(text: str, size: int, seam: Seam = Seam.SENTENCE) -> list[Piece]:
    """Break it at seams of this kind, and whatever is still too long at those of the next."""
    if len(text) <= size:
        return [Piece(text, "", seam)] if text else []
    if seam == Seam.LETTER:
        return [Piece(text[start : start + size], "", seam) for start in range(0, len(text), size)]

    finer = Seam(seam + 1)
    pieces = []
    start = 0
    gap = ""
    for match in _BREAKS[seam].finditer(text):
        if match["gap"] is not None and match.start("gap") > start:
            pieces += _after(gap, seam, _prose(text[start : match.start("gap")], size, finer))
            start = match.end()
            gap = match["gap"]
    return pieces + _after(gap, seam, _prose(text[start:], size, finer))
