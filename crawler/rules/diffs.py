"""A readable difference between two texts."""

import re
import zlib
from collections.abc import Iterator
from difflib import SequenceMatcher

_LONGEST = 10_000  # Characters of a diff.
_COMPARED = 1500  # Lines. Matching takes the square of their number in time.
_MORE = "… and more"
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")


def diff(old: str, new: str) -> str:
    """Lines that begin with - or +, each run of them between unchanged lines that begin with a space."""
    lines, size = list[str](), 0
    for line in _lines(_units(old), _units(new)):
        if (size := size + len(line) + 1) > _LONGEST:
            shown = "\n".join([*lines, line[:1000]])
            return f"{shown[: _LONGEST - len(_MORE) - 1]}\n{_MORE}"
        lines.append(line)
    return "\n".join(lines)


def _units(text: str) -> list[str]:
    """A long paragraph is cut into sentences, so that one new word does not show all of it."""
    parts = (part for line in text.splitlines() for part in (_SENTENCE_END.split(line) if len(line) > 200 else [line]))
    pieces = (piece for part in parts for piece in (_pieces(part) if len(part) > 1000 else [part]))
    return [piece.rstrip() for piece in pieces if piece.strip()]


def _pieces(sentence: str) -> Iterator[str]:
    """Its own words choose where an endless sentence is cut, so that an insertion moves no later cut."""
    words = list[str]()
    for word in sentence.split():
        words.append(word)
        if zlib.crc32(" ".join(words[-2:]).encode(errors="replace")) % 20 == 0:
            yield " ".join(words)
            words = []
    yield " ".join(words)


def _lines(old: list[str], new: list[str]) -> Iterator[str]:
    if old == new:
        return
    start, end = _shared(old, new), _shared(old[::-1], new[::-1])
    end = min(end, len(old) - start, len(new) - start)
    old, new = (each[max(start - 1, 0) : len(each) - max(end - 1, 0)] for each in (old, new))
    if max(len(old), len(new)) > _COMPARED:  # Then only what has gone and what is new, wherever it stands.
        before, after = set(old), set(new)
        changed = [f"-{line}" for line in old if line not in after] + [f"+{line}" for line in new if line not in before]
        yield from changed or ["… its lines are repeated or ordered otherwise"]
        return
    for number, group in enumerate(SequenceMatcher(None, old, new).get_grouped_opcodes(1)):
        yield from ["…"] * bool(number)
        for what, old_start, old_end, new_start, new_end in group:
            if what == "equal":
                yield from (f" {line[:200]}" for line in old[old_start:old_end])
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                yield from (f"+{line}" for line in new[new_start:new_end])


def _shared(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (first, second) in pairs if first != second), min(len(one), len(other)))
