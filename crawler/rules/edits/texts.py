"""The edits between two texts."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from crawler.core.edits import Edit
from crawler.core.records import Link
from crawler.rules.diffs import MAX_CONTEXT_LINE, MAX_DIFF, split_lines
from crawler.rules.edits.boxes import Box, LinkedText, rotated_boxes
from crawler.rules.edits.lines import Stretch, hunks_of, pieces_of
from crawler.rules.edits.marks import mark_of, shape_of
from crawler.rules.edits.times import has_only_aged, is_clock, to_the_hour
from crawler.rules.edits.words import WordChange, shared_label, word_changes

_BOX = "\0"  # Begins the line that stands in for a box in both texts.
_LETTER = re.compile(r"[^\W\d]")
_DIGIT = re.compile(r"\d")
_YEAR = re.compile(r"(?<!\d)20\d\d(?!\d)")


Times = tuple[float, float]  # When the old version and the new one were fetched.


class RotatedBox(NamedTuple):
    """A box of links as it was and as it is, with the edit that says so."""

    old: Box
    new: Box
    edit: Edit


class TextEdits:
    """Compares two texts. Given the `links` in each, it finds the `boxes` of them that have rotated."""

    def __init__(
        self,
        part: str,
        path: str,
        old: str,
        new: str,
        times: Times,
        links: tuple[Sequence[Link], Sequence[Link]] = ((), ()),
    ) -> None:
        self._part = part
        self._path = path
        self._times = times
        old_lines = _paragraphs(old)
        new_lines = _paragraphs(new)

        boxes = []
        old_links, new_links = links
        if old_links != new_links:
            boxes = rotated_boxes(LinkedText(old_lines, old_links), LinkedText(new_lines, new_links))
        self._old = _with_stand_ins(old_lines, [old_box for old_box, _ in boxes])
        self._new = _with_stand_ins(new_lines, [new_box for _, new_box in boxes])
        self.boxes = [RotatedBox(*pair, self._edit_of_box(number, *pair)) for number, pair in enumerate(boxes)]

    def __iter__(self) -> Iterator[Edit]:
        yield from (box.edit for box in self.boxes)
        for hunk in hunks_of(self._old, self._new):
            for number, piece in enumerate(pieces_of(hunk, self._old, self._new)):
                edit = replace(self._edit_of_lines(piece, hunk), piece=number)
                if has_only_aged(edit.old or "", edit.new or ""):
                    continue
                yield from self._by_words(edit, piece) or [edit]

    def _edit_of_box(self, number: int, old: Box, new: Box) -> Edit:
        old_place = self._old.index(f"{_BOX}{number}")
        new_place = self._new.index(f"{_BOX}{number}")
        place = Stretch(range(old_place, old_place + 1), range(new_place, new_place + 1))
        gone = [line for line in old.lines if line not in new.lines]
        come = [line for line in new.lines if line not in old.lines]
        is_mostly_kept = len(old.all_urls & new.all_urls) * 2 > len(new.all_urls) and old.all_urls != new.all_urls

        return replace(
            self._edit_of_lines(place, hunk=place),
            old=_joined(gone if gone or come else old.lines),
            new=_joined(come if gone or come else new.lines),
            mark=self._mark(gone, come) if is_mostly_kept else 0,  # Someone may have edited it for the whole site.
            slots=tuple(self._mark("box", *each) for each in new.places),
            is_restless=True,
            entries=tuple(sorted(new.all_urls - old.all_urls)),
            hunk=2 * old_place + 1,
        )

    def _edit_of_lines(self, piece: Stretch, hunk: Stretch) -> Edit:
        gone = self._old[piece.old.start : piece.old.stop]
        come = self._new[piece.new.start : piece.new.stop]
        slots = self._slots_of_lines(piece.new, len(gone), len(come))
        label = shared_label(gone[0], come[0]) if len(gone) == len(come) == 1 else None
        return Edit(
            self._part,
            self._path,
            old=_joined(gone),
            new=_joined(come),
            mark=self._mark(_identity(gone), _identity(come)),
            slots=(self._mark("label", label), *slots) if label else slots,
            hunk=2 * hunk.old.start,  # Odd numbers are for boxes.
            before=self._context_at(hunk.new.start - 1),
            after=self._context_at(hunk.new.stop),
        )

    def _by_words(self, edit: Edit, piece: Stretch) -> list[Edit]:
        if not piece.is_one_line:
            return []
        old = self._old[piece.old.start]
        new = self._new[piece.new.start]
        edits = []
        for change in word_changes(old, new):
            slots = self._slots_of_words(change, piece.new, shared_label(old, new))
            if is_clock(change.old, change.new, *self._times):
                edits.append(replace(edit, mark=0, slots=slots, is_restless=True))
            else:
                edits.append(replace(edit, mark=self._mark(*_identity(change.identity, within=new)), slots=slots))
        return edits

    def _slots_of_lines(self, lines: range, *shape: object) -> tuple[int, ...]:
        """Nothing in a random quote says what it is, so it is known by its neighbours, or by its distance to an end."""
        return (
            self._mark("after", self._shape_at(lines.start - 1), shape),
            self._mark("before", self._shape_at(lines.stop), shape),
            self._mark("from the end", len(self._new) - lines.stop, shape),
            self._mark("from the start", lines.start, shape),
        )

    def _slots_of_words(self, change: WordChange, line: range, label: str | None) -> tuple[int, ...]:
        """Words are known by those beside them. Lines of one shape, such as several prices, are told apart by order."""
        order = self._shapes[line.stop :].count(self._shapes[line.start])
        is_figure = bool(_DIGIT.search(change.old) and _DIGIT.search(change.new))
        slots = []
        if _LETTER.search(change.left + change.right):
            slots.append(self._mark("between", change.left, change.right, is_figure, order))
        else:
            slots += self._slots_of_lines(line, change.left, shape_of(change.new), change.right)
        if _LETTER.search(change.left):
            slots.append(self._mark("left", change.left, is_figure, order))
        if _LETTER.search(change.right):
            slots.append(self._mark("right", change.right, is_figure, order))
        if label and not is_figure:
            slots.append(self._mark("label", label))
        return tuple(slots)

    @cached_property
    def _shapes(self) -> list[str]:
        return shape_of("\n".join(self._new)).split("\n")

    def _shape_at(self, number: int) -> str | None:
        return self._shapes[number] if 0 <= number < len(self._new) else None

    def _context_at(self, number: int) -> str | None:
        if not 0 <= number < len(self._new) or self._new[number].startswith(_BOX):
            return None
        return self._new[number][:MAX_CONTEXT_LINE]

    def _mark(self, *facts: object) -> int:
        return mark_of(self._part, self._path, facts)


def _identity(texts: Sequence[str], within: str = "") -> list[str]:
    """A build takes its time, and so may stamp each page with another second of its date."""
    return [to_the_hour(text) if _YEAR.search(within or text) else text for text in texts]


def _paragraphs(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def _with_stand_ins(lines: list[str], boxes: list[Box]) -> list[str]:
    """The lines to compare. Long ones are cut only now, or cards would differ in their number."""
    lines = list(lines)
    for number, box in reversed(list(enumerate(boxes))):
        lines[box.start : box.end] = [f"{_BOX}{number}"]
    return split_lines("\n".join(lines))


def _joined(lines: Sequence[str]) -> str | None:
    return "\n".join(line for line in lines if not line.startswith(_BOX))[:MAX_DIFF] or None
