"""A diff's lines for a page, with the words marked that tell an old line from its new one."""

import re
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

LineKind = Literal["removed", "added", "same", "gap"]

_KINDS: dict[str, LineKind] = {"-": "removed", "+": "added", " ": "same"}
_TOKEN = re.compile(r"[\u3040-\u9fff]|\w+|\s+|.")  # Chinese and Japanese have no spaces between words.
_LEAST_LIKENESS = 0.6  # Lines that have less in common are no edit of each other.
_MOST_TOKENS = 500  # Matching takes the square of their number in time.


class Piece(NamedTuple):
    """Some of a line's text."""

    text: str
    is_marked: bool = False


class DiffLine(NamedTuple):
    """A line of a diff, without its sign."""

    kind: LineKind
    pieces: list[Piece]


def marked_lines(diff: str) -> list[DiffLine]:
    """Words are marked where as many lines were added as were removed just before them."""
    lines: list[DiffLine] = []
    removed: list[DiffLine] = []
    for kind, group in groupby(map(_line_of, diff.split("\n")), key=lambda line: line.kind):
        stretch = list(group)
        if kind == "added" and len(stretch) == len(removed):
            for old, new in zip(removed, stretch, strict=True):
                _mark_differences(old.pieces, new.pieces)
        removed = stretch if kind == "removed" else []
        lines += stretch
    return lines


def _line_of(text: str) -> DiffLine:
    kind = _KINDS.get(text[:1])
    if kind:
        return DiffLine(kind, [Piece(text[1:])])
    return DiffLine("gap", [Piece(text)])


def _mark_differences(old: list[Piece], new: list[Piece]) -> None:
    """Cut two lines of one piece each into the pieces that they share and those that they do not."""
    old_tokens = _TOKEN.findall(old[0].text)
    new_tokens = _TOKEN.findall(new[0].text)
    if max(len(old_tokens), len(new_tokens)) > _MOST_TOKENS:
        return
    matcher = SequenceMatcher(a=old_tokens, b=new_tokens, autojunk=False)
    if matcher.ratio() < _LEAST_LIKENESS:
        return

    old.clear()
    new.clear()
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        is_marked = operation != "equal"
        if old_start < old_end:
            old.append(Piece("".join(old_tokens[old_start:old_end]), is_marked))
        if new_start < new_end:
            new.append(Piece("".join(new_tokens[new_start:new_end]), is_marked))
