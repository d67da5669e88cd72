"""Set the lines of two texts beside each other."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from crawler.rules.diffs import MAX_MATCHED_LINES
from crawler.rules.edits.words import likeness

_LEAST_LIKENESS = 0.5  # Of a line and its edited self.
_MOST_LINES_AHEAD = 6  # That are looked at for it.


class Stretch(NamedTuple):
    """The numbers of some old lines, and of the new ones in their place."""

    old: range
    new: range
    is_one_line: bool = False  # It is one line with some words changed.


def hunks_of(old: Sequence[str], new: Sequence[str]) -> list[Stretch]:
    """Each run of lines that differ."""
    hunks = _hunks_if_in_order(old, new)
    if hunks is not None:
        return hunks
    if max(len(old), len(new)) > MAX_MATCHED_LINES:
        return [_between_common_ends(old, new)]
    opcodes = SequenceMatcher(a=old, b=new).get_opcodes()
    return [
        Stretch(range(old_start, old_end), range(new_start, new_end))
        for operation, old_start, old_end, new_start, new_end in opcodes
        if operation != "equal"
    ]


def _hunks_if_in_order(old: Sequence[str], new: Sequence[str]) -> list[Stretch] | None:
    """The quick way, for nearly all edits: those that move or repeat no line."""
    common = set(old) & set(new)
    old_numbers = [number for number, line in enumerate(old) if line in common]
    new_numbers = [number for number, line in enumerate(new) if line in common]
    if [old[number] for number in old_numbers] != [new[number] for number in new_numbers]:
        return None

    hunks = []
    old_start = 0
    new_start = 0
    for old_end, new_end in zip([*old_numbers, len(old)], [*new_numbers, len(new)], strict=True):
        if old_start < old_end or new_start < new_end:
            hunks.append(Stretch(range(old_start, old_end), range(new_start, new_end)))
        old_start = old_end + 1
        new_start = new_end + 1
    return hunks


def _between_common_ends(old: Sequence[str], new: Sequence[str]) -> Stretch:
    shorter = min(len(old), len(new))
    start = next((number for number in range(shorter) if old[number] != new[number]), shorter)
    tail = next((count for count in range(shorter - start) if old[-1 - count] != new[-1 - count]), shorter - start)
    return Stretch(range(start, len(old) - tail), range(start, len(new) - tail))


def pieces_of(hunk: Stretch, old: Sequence[str], new: Sequence[str]) -> Iterator[Stretch]:
    """Cut a hunk into the lines that were edited, and the runs of lines between them that were replaced."""
    old_start = hunk.old.start
    new_start = hunk.new.start
    for old_number in hunk.old:
        ahead = range(new_start, hunk.new.stop)[:_MOST_LINES_AHEAD]
        scores = [likeness(old[old_number], new[number]) for number in ahead]
        if not scores or max(scores) < _LEAST_LIKENESS:
            continue
        new_number = ahead[scores.index(max(scores))]
        if old_start < old_number or new_start < new_number:
            yield Stretch(range(old_start, old_number), range(new_start, new_number))
        old_start = old_number + 1
        new_start = new_number + 1
        yield Stretch(range(old_number, old_start), range(new_number, new_start), is_one_line=True)

    if old_start < hunk.old.stop or new_start < hunk.new.stop:
        yield Stretch(range(old_start, hunk.old.stop), range(new_start, hunk.new.stop))
