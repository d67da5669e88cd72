"""Find the boxes of links to other pages whose entries have been swapped, as those of "related posts" are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crawler.core.records import Link

_MOST_LINES_PER_ENTRY = 4  # A card may have a date and an excerpt beside its link.
_FEW_ENTRIES = 5
_SHORTEST_PAGE = 150  # Characters beside a few links, with which a page is more than a list.
_LONGEST_ENTRY = 500  # Characters of a line that holds links.
_LEAST_LINK_SHARE = 0.4  # Of such a line's letters.
_MARKDOWN_TARGET = re.compile(r"\]\(([^()\s#]*)")
_WORD = re.compile(r"\w+")


class Box(NamedTuple):
    """Some lines of a page that list other pages."""

    start: int
    end: int
    lines: Sequence[str]
    urls: frozenset[str]


class LinkedText:
    """The lines of a page, with the links among them."""

    def __init__(self, lines: Sequence[str], links: Sequence[Link]) -> None:
        self._lines = lines
        titles = _Titles(links)
        self._urls_by_line = [titles.urls_in(line) for line in lines]
        self._lists = _evenly_spaced(number for number, urls in enumerate(self._urls_by_line) if urls)

    def unlisted_lines(self) -> set[str]:
        listed = {number for numbers in self._lists for number in range(numbers[0], numbers[-1] + 1)}
        return {line for number, line in enumerate(self._lines) if number not in listed}

    def boxes(self, other: "LinkedText") -> list[Box]:
        """Its lists of several pages, unless they are most of it. The `other` version shows where cards end."""
        other_lines = other.unlisted_lines()
        page_size = sum(map(len, self._lines))
        boxes: list[Box] = []
        for numbers in self._lists:
            start, end = _with_ends_of_cards(numbers, self._lines, other_lines)
            lines = self._lines[start:end]
            urls = frozenset(url for number in numbers for url in self._urls_by_line[number])
            is_clear_of_last = not boxes or boxes[-1].end <= start
            box = Box(start, end, lines, urls)
            if len(urls) > 1 and is_clear_of_last and _is_an_aside(box, page_size):
                boxes.append(box)
        return boxes


def rotated_boxes(old: LinkedText, new: LinkedText) -> list[tuple[Box, Box]]:
    """Each such box, as it was and as it is. A list that has only grown or moved on is none."""
    old_boxes = old.boxes(new)
    new_boxes = new.boxes(old)
    gone = _without(old_boxes, new_boxes)
    come = _without(new_boxes, old_boxes)
    if len(gone) != len(come):
        return []
    return [(before, after) for before, after in zip(gone, come, strict=True) if _has_rotated(before, after)]


def without_boxes(text: str, boxes: Sequence[Box]) -> str:
    """Another rendering of the page, such as its Markdown, less the lines of these boxes."""
    listed = {_words_of(line) for box in boxes for line in box.lines}
    urls = {url for box in boxes for url in box.urls}
    lines = text.split("\n")
    return "\n".join(
        line for line in lines if _words_of(line) not in listed and urls.isdisjoint(_MARKDOWN_TARGET.findall(line))
    )


def _is_an_aside(box: Box, page_size: int) -> bool:
    size = sum(map(len, box.lines))
    rest = page_size - size
    return rest > size or (rest >= _SHORTEST_PAGE and len(box.urls) <= _FEW_ENTRIES)


def _words_of(line: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(line))


def _without(boxes: list[Box], others: list[Box]) -> list[Box]:
    other_lines = {tuple(box.lines) for box in others}
    return [box for box in boxes if tuple(box.lines) not in other_lines]


def _has_rotated(old: Box, new: Box) -> bool:
    if old.urls == new.urls:
        return sorted(_words_of(" ".join(old.lines))) == sorted(_words_of(" ".join(new.lines)))
    return bool(old.urls - new.urls) and bool(new.urls - old.urls) and not _has_moved_on(old, new)


def _has_moved_on(old: Box, new: Box) -> bool:
    """Whether it is a long list that new entries have pushed along, as on the pages of an archive."""
    if len(new.urls) <= _FEW_ENTRIES:
        return False
    overlaps = range(_FEW_ENTRIES // 2 + 1, len(new.lines))
    return any(old.lines[:count] == new.lines[-count:] or old.lines[-count:] == new.lines[:count] for count in overlaps)


def _evenly_spaced(numbers: Iterable[int]) -> list[list[int]]:
    """The lines that hold links, in runs that have one step from each to the next."""
    runs: list[list[int]] = []
    for number in numbers:
        run = runs[-1] if runs else []
        step = number - run[-1] if run else _MOST_LINES_PER_ENTRY + 1
        if step <= _MOST_LINES_PER_ENTRY and (len(run) == 1 or step == run[1] - run[0]):
            run.append(number)
        elif step == 1 and len(run) == 2:  # The first was a link in the text before the list.
            runs.append([run.pop(), number])
        else:
            runs.append([number])
    return runs


def _with_ends_of_cards(numbers: list[int], lines: Sequence[str], other_lines: set[str]) -> tuple[int, int]:
    """Where a list begins and ends, with the changed lines of its first and last cards.

    If more lines have changed there than a card has, one of them is an edit, and so all are left out.
    """
    start = numbers[0]
    end = numbers[-1] + 1
    lines_beside_link = numbers[1] - numbers[0] - 1 if len(numbers) > 1 else 0
    before = _count_changed(reversed(lines[max(start - _MOST_LINES_PER_ENTRY, 0) : start]), other_lines)
    after = _count_changed(lines[end : end + _MOST_LINES_PER_ENTRY], other_lines)
    if before + after > lines_beside_link:
        return start, end
    return start - before, end + after


def _count_changed(lines: Iterable[str], other_lines: set[str]) -> int:
    count = 0
    for line in lines:
        if line in other_lines:
            break
        count += 1
    return count


class _Titles:
    """The words of a page's links to other pages of its site."""

    def __init__(self, links: Iterable[Link]) -> None:
        self._urls: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        for link in links:
            if link.kind == "internal":
                self._urls[_words_of(link.text)].add(link.url)
        self._lengths = sorted({len(words) for words in self._urls if words}, reverse=True)

    def urls_in(self, line: str) -> set[str]:
        """Where the line leads, if it is mainly links."""
        if len(line) > _LONGEST_ENTRY:
            return set()
        words = _words_of(line)
        urls: set[str] = set()
        linked_size = 0
        place = 0
        while place < len(words):
            title = self._title_at(words, place)
            if title:
                urls |= self._urls[title]
                linked_size += sum(map(len, title))
            place += len(title) or 1
        return urls if linked_size >= _LEAST_LINK_SHARE * sum(map(len, words)) else set()

    def _title_at(self, words: tuple[str, ...], place: int) -> tuple[str, ...]:
        candidates = (words[place : place + length] for length in self._lengths)
        return next((title for title in candidates if title in self._urls), ())
