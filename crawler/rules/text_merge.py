"""Carry a page's edits over from one reading of it to another, as a three-way merge of their words."""

import re
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

_BREAK = "\n"
_TOKEN = re.compile(r"[^\S\n]*+(\S+)|\s*\n")
_MOST_PAIRS = 25_000_000  # Matching may take the product of the two lengths in time.
_SAMPLE = 300  # Characters by which two passages are told to be the same words, spelled otherwise.
_MIN_LIKENESS = 0.5


class Match(NamedTuple):
    """A stretch of one sequence, and the stretch of another that stands in its place."""

    is_equal: bool
    left: range
    right: range


class _Token(NamedTuple):
    """A word or a line break."""

    key: str
    text: str  # With the white space before it.


def align(left: Sequence[Hashable], right: Sequence[Hashable]) -> list[Match]:
    """Cover both sequences with matches, in order. Very long ones are matched only at their ends."""
    start = _common_length(left, right)
    from_end = _common_length(left[start:][::-1], right[start:][::-1])
    left_end = len(left) - from_end
    right_end = len(right) - from_end

    matches = [Match(is_equal=True, left=range(start), right=range(start))]
    if (left_end - start) * (right_end - start) > _MOST_PAIRS:
        matches.append(Match(is_equal=False, left=range(start, left_end), right=range(start, right_end)))
    else:
        opcodes = SequenceMatcher(a=left[start:left_end], b=right[start:right_end]).get_opcodes()
        for tag, a, b, c, d in opcodes:
            matches.append(Match(tag == "equal", range(start + a, start + b), range(start + c, start + d)))
    matches.append(Match(is_equal=True, left=range(left_end, len(left)), right=range(right_end, len(right))))
    return [match for match in matches if match.left or match.right]


def undo_edits(text: str, *, before: str, after: str) -> str:
    """What `text` was before the edits that made `after` of `before`.

    `text` and `after` are two readings of one body. Edits to the parts that `text` leaves out make no difference.
    """
    if before.split() == after.split():
        return text
    old = _lines(before)
    base = _lines(after)
    new = _lines(text)
    merged = _Merge(old, base, new).tokens()
    if _words(merged) == text.split():
        return text
    return _text_of(merged)


class _Merge:
    """`base` shares its reading with `old`, and its body with `new`."""

    def __init__(self, old: list[list[_Token]], base: list[list[_Token]], new: list[list[_Token]]) -> None:
        self._old = _flat(old)
        self._base = _flat(base)
        self._new = _flat(new)
        self._line_numbers = [number for number, line in enumerate(base) for _ in line]
        self._readings = list(_align_words(base, new))

        self._read: set[int] = set()  # The places in `base` of what `new` has too.
        for match in self._readings:
            if match.is_equal or _are_alike(_part(self._base, match.left), _part(self._new, match.right)):
                self._read.update(match.left)
        self._read_lines = {self._line_numbers[place] for place in self._read if self._base[place].key != _BREAK}

        edits = [match for match in _align_words(old, base) if not match.is_equal]
        lost_words = sum(len(_words(_part(self._old, edit.left))) for edit in edits)
        self._has_lost_half = lost_words * 2 >= len(_words(self._old))
        edits = [edit for edit in edits if self._shows(edit)]
        self._removed = {edit.right.start: _part(self._old, edit.left) for edit in edits}  # By their place in `base`.
        self._added = {place for edit in edits for place in edit.right}

    def tokens(self) -> list[_Token]:
        """Those of `new`, with the edits undone."""
        tokens = []
        for match in self._readings:
            tokens += self._undone(match)
        return tokens + self._removed.get(len(self._base), [])

    def _shows(self, edit: Match) -> bool:
        """Whether an edit is in a part that `new` has."""
        if self._has_lost_half and not self._new:
            return True
        added = [place for place in edit.right if self._base[place].key != _BREAK]
        if added:
            return not self._read.isdisjoint(added)

        # Only its neighbours can say where a removal was, unless it took most of the page with it.
        neighbours = self._line_numbers[max(edit.right.start - 1, 0) : edit.right.stop + 1]
        return self._has_lost_half or not self._read_lines.isdisjoint(neighbours)

    def _undone(self, match: Match) -> list[_Token]:
        theirs = _part(self._new, match.right)
        if not any(place in self._added or place in self._removed for place in match.left):
            return theirs
        if match.left.start not in self._read:
            return [token for place in match.left for token in self._removed.get(place, [])] + theirs

        kept = theirs if match.is_equal else _part(self._base, match.left)
        tokens = []
        for place, token in zip(match.left, kept, strict=True):
            tokens += self._removed.get(place, [])
            if place not in self._added:
                tokens.append(token)
        return tokens


def _align_words(left: list[list[_Token]], right: list[list[_Token]]) -> Iterator[Match]:
    """Matches of tokens. Lines are matched first, which is quicker and keeps unrelated ones apart."""
    left_keys = [token.key for token in _flat(left)]
    right_keys = [token.key for token in _flat(right)]
    left_starts = [0, *accumulate(map(len, left))]
    right_starts = [0, *accumulate(map(len, right))]

    for lines in align([tuple(_words(line)) for line in left], [tuple(_words(line)) for line in right]):
        ours = range(left_starts[lines.left.start], left_starts[lines.left.stop])
        theirs = range(right_starts[lines.right.start], right_starts[lines.right.stop])
        for words in align(left_keys[ours.start : ours.stop], right_keys[theirs.start : theirs.stop]):
            yield Match(words.is_equal, _moved(words.left, ours.start), _moved(words.right, theirs.start))


def _are_alike(one: list[_Token], other: list[_Token]) -> bool:
    letters = "".join(_words(one))[:_SAMPLE]
    other_letters = "".join(_words(other))[:_SAMPLE]
    return SequenceMatcher(a=letters, b=other_letters, autojunk=False).ratio() >= _MIN_LIKENESS


def _lines(text: str) -> list[list[_Token]]:
    """Each line has at least one word, and ends with a break."""
    lines = []
    line = []
    for match in _TOKEN.finditer(text + _BREAK):
        if match[1]:
            line.append(_Token(match[1], match[0]))
        elif line:
            lines.append([*line, _Token(_BREAK, match[0])])
            line = []
    return lines


def _text_of(tokens: list[_Token]) -> str:
    parts: list[str] = []
    for token in tokens:
        if parts and not parts[-1].endswith(_BREAK) and not token.text[0].isspace():
            parts.append(" ")
        parts.append(token.text)
    return "".join(parts).strip(_BREAK)


def _common_length(one: Sequence[Hashable], other: Sequence[Hashable]) -> int:
    for length, (ours, theirs) in enumerate(zip(one, other, strict=False)):
        if ours != theirs:
            return length
    return min(len(one), len(other))


def _words(tokens: list[_Token]) -> list[str]:
    return [token.key for token in tokens if token.key != _BREAK]


def _flat(lines: list[list[_Token]]) -> list[_Token]:
    return [token for line in lines for token in line]


def _part(tokens: list[_Token], places: range) -> list[_Token]:
    return tokens[places.start : places.stop]


def _moved(places: range, by: int) -> range:
    return range(places.start + by, places.stop + by)
