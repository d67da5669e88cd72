"""Find the boxes of links to other pages whose entries have been swapped, as those of "related posts" are."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from crawler.core.records import Link
from crawler.rules.edits.link_lines import link_lines, words_of
from crawler.rules.edits.marks import shape_of

_MOST_LINES_PER_ENTRY = 4  # A card may have a date and an excerpt beside its link.
_FEW_ENTRIES = 5
_SHORTEST_PAGE = 150  # Characters beside a few links, with which a page is more than a list.
_MOST_LANDMARKS = 16
_DIGIT = re.compile(r"\d")
_MARKDOWN_TARGET = re.compile(r"\]\(([^()\s#]*)")

_MARKUP = re.compile(r"!\[[^\[\]]*\]\([^()]*\)|\]\([^()]*\)|^\s*\d+\.")  # Images, targets and list numbers.


class Box(NamedTuple):
    """The lines of a list of other pages, from the first entry that has been swapped to the last."""

    start: int
    end: int
    lines: Sequence[str]
    urls: frozenset[str]
    all_urls: frozenset[str]  # With those of the entries that have stayed at its ends.
    places: Sequence[tuple[object, ...]]  # Where the list is on its page, said in several ways.


class LinkedText:
    """The lines of a page, with the links among them."""

    def __init__(self, lines: Sequence[str], links: Sequence[Link]) -> None:
        self.lines = lines
        self.counts = Counter(lines)
        self.size = sum(map(len, lines))
        self.urls_by_line = link_lines(lines, links)

    def lists(self, other: "LinkedText") -> list["_List"]:
        """Its lists of several pages. The `other` version shows which lines have stayed."""
        runs: list[list[int]] = []
        for number in self.urls_by_line:
            is_close = bool(runs) and number - runs[-1][-1] <= _MOST_LINES_PER_ENTRY
            if is_close and not self._is_heading_between(runs[-1][-1], number, other):
                runs[-1].append(number)
            else:
                runs.append([number])
        lists = (_List(self, self._without_stray_link(run, other)) for run in runs)
        return [each for each in lists if len(each.urls) > 1]

    def _is_heading_between(self, first: int, second: int, other: "LinkedText") -> bool:
        """Whether a line has stayed after a link that has not. One with a figure may be the next card's date."""
        if other.counts[self.lines[first]]:
            return False
        stayed = [line for line in self.lines[first + 1 : second] if self.counts[line] == other.counts[line] == 1]
        if other.counts[self.lines[second]]:
            return any(not _DIGIT.search(line) for line in stayed)
        return bool(stayed)

    def _without_stray_link(self, run: list[int], other: "LinkedText") -> list[int]:
        """A link in the text before a list is further from it than its entries are from each other."""
        first_step, *steps = _steps(run) or [0]
        has_stayed = any(other.counts[line] for line in self.lines[run[0] + 1 : run[0] + first_step])
        return run[1:] if len(steps) > 1 and first_step > max(steps) and has_stayed else run


class _List:
    """Some lines that hold links and lie close together, with the lines between them."""

    def __init__(self, text: LinkedText, numbers: list[int]) -> None:
        self.text = text
        self.numbers = numbers
        self.lines = tuple(text.lines[numbers[0] : numbers[-1] + 1])
        self.entries = [(text.lines[number], text.urls_by_line[number]) for number in numbers]
        self.urls = frozenset(url for _, urls in self.entries for url in urls)

    @property
    def is_an_aside(self) -> bool:
        size = sum(map(len, self.lines))
        rest = self.text.size - size
        return rest > size or (rest >= _SHORTEST_PAGE and self.is_short)

    @property
    def is_short(self) -> bool:
        """Unevenly spaced links are those of cards that have two, such as a category and a title."""
        links_per_card = 2 if len(set(_steps(self.numbers))) > 1 else 1
        return len(self.urls) <= _FEW_ENTRIES * links_per_card

    def box(self, swapped: list[int], lines_per_card: range, stayed: set[str]) -> Box:
        """The box of the `swapped` links, with the rest of its first and last cards."""
        lines = self.text.lines
        usual = {line for line in self.lines if self.text.counts[line] > 1}
        before = _count_changed(reversed(lines[max(swapped[0] - _MOST_LINES_PER_ENTRY, 0) : swapped[0]]), stayed, usual)
        after = _count_changed(lines[swapped[-1] + 1 :][:_MOST_LINES_PER_ENTRY], stayed, usual)
        if before + after >= lines_per_card.stop:  # One of them is an edit.
            surely_the_cards = 0 if before and after else lines_per_card.start
            before = min(before, surely_the_cards)
            after = min(after, surely_the_cards)

        start = swapped[0] - before
        end = swapped[-1] + 1 + after
        urls = frozenset(url for number in swapped for url in self.text.urls_by_line[number])
        return Box(start, end, lines[start:end], urls, self.urls, self._places(start))

    def _places(self, start: int) -> list[tuple[object, ...]]:
        lines = self.text.lines
        first = self.numbers[0]
        last = self.numbers[-1]
        above = range(max(first - _MOST_LINES_PER_ENTRY + 1, 0), start)[-_MOST_LANDMARKS:]
        below = lines[last + 1 :][:_MOST_LINES_PER_ENTRY]
        return [
            *(("under", shape_of(lines[number])) for number in reversed(above)),
            *(("above", shape_of(line), len(self.numbers)) for line in below),
            ("from the end", len(lines) - last, len(self.numbers)),
            ("from the start", first, len(self.numbers)),
        ]


def rotated_boxes(old: LinkedText, new: LinkedText) -> list[tuple[Box, Box]]:
    """Each such box, as it was and as it is. A list that has only grown or moved on is none."""
    old_lists = old.lists(new)
    new_lists = new.lists(old)
    gone = _without(old_lists, new_lists)
    come = _without(new_lists, old_lists)
    if len(gone) != len(come):
        return []

    boxes: list[tuple[Box, Box]] = []
    for before, after in zip(gone, come, strict=True):
        pair = _swapped_parts(before, after) if _may_have_rotated(before, after) else None
        if pair and (not boxes or all(last.end <= box.start for last, box in zip(boxes[-1], pair, strict=True))):
            boxes.append(pair)
    return boxes


def without_boxes(text: str, boxes: Sequence[Box]) -> str:
    """Another rendering of the page, such as its Markdown, less the lines of these boxes."""
    listed = {words_of(line) for box in boxes for line in box.lines}
    urls = {url for box in boxes for url in box.urls}
    listed_words = {word for words in listed for word in words}

    def is_entry(line: str) -> bool:
        """A sentence elsewhere may link to one of the same pages."""
        has_link = not urls.isdisjoint(_MARKDOWN_TARGET.findall(line))
        return has_link and listed_words.issuperset(words_of(_MARKUP.sub(" ", line)))

    return "\n".join(line for line in text.split("\n") if words_of(line) not in listed and not is_entry(line))


def _without(lists: list[_List], others: list[_List]) -> list[_List]:
    other_lines = {each.lines for each in others}
    return [each for each in lists if each.lines not in other_lines]


def _may_have_rotated(old: _List, new: _List) -> bool:
    if not (old.is_an_aside and new.is_an_aside):
        return False
    if old.urls == new.urls:
        return True  # Its lines must show that it has only been put in another order.
    return bool(old.urls - new.urls) and bool(new.urls - old.urls) and not _has_moved_on(old, new)


def _has_moved_on(old: _List, new: _List) -> bool:
    """Whether it is a long list that new entries have pushed along, as on the pages of an archive."""
    if new.is_short:
        return False
    overlaps = range(_FEW_ENTRIES // 2 + 1, len(new.lines))
    return any(old.lines[:count] == new.lines[-count:] or old.lines[-count:] == new.lines[:count] for count in overlaps)


def _swapped_parts(old: _List, new: _List) -> tuple[Box, Box] | None:
    """The entries that have stayed at either end are left out, so that an edit among them is seen."""
    head = _count_same(old.entries, new.entries)
    tail = _count_same(old.entries[head:][::-1], new.entries[head:][::-1])
    old_swapped = old.numbers[head : len(old.numbers) - tail]
    new_swapped = new.numbers[head : len(new.numbers) - tail]
    if not old_swapped or not new_swapped:
        return None

    all_steps = _steps(new.numbers)
    steps = _steps(old_swapped) + _steps(new_swapped) + [step for step in set(all_steps) if all_steps.count(step) > 1]
    steps = steps or [min(all_steps, default=1)]
    lines_per_card = range(min(steps) - 1, max(steps))  # Beside its link.
    old_box = old.box(old_swapped, lines_per_card, _lines_around(new.text, new_swapped))
    new_box = new.box(new_swapped, lines_per_card, _lines_around(old.text, old_swapped))
    is_reordered = sorted(words_of(" ".join(old_box.lines))) == sorted(words_of(" ".join(new_box.lines)))
    return (old_box, new_box) if old.urls != new.urls or is_reordered else None


def _lines_around(text: LinkedText, numbers: list[int]) -> set[str]:
    return {*text.lines[: numbers[0]], *text.lines[numbers[-1] + 1 :]}


def _count_same(old: Sequence[object], new: Sequence[object]) -> int:
    differing = (number for number, (left, right) in enumerate(zip(old, new, strict=False)) if left != right)
    return next(differing, min(len(old), len(new)))


def _steps(numbers: list[int]) -> list[int]:
    return [second - first for first, second in pairwise(numbers)]


def _count_changed(lines: Iterable[str], stayed: set[str], usual: set[str]) -> int:
    """Up to the last changed line. One that other cards have too, such as their date, is passed over."""
    count = 0
    for number, line in enumerate(lines, start=1):
        if line not in stayed:
            count = number
        elif line not in usual:
            break
    return count
