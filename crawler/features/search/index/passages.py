"""A page's stored text, which is unpacked one passage at a time and only as far as a search reads it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from crawler.core.compression import decompress
from crawler.features.search.index.matchers import ClauseMatcher
from crawler.features.search.index.pdf_headings import PAGE_BREAK, contents_title

Compressed = Sequence[memoryview]  # A page's passages.


class Passage(NamedTuple):
    """A few thousand characters of a page's text."""

    text: str
    skeleton: str
    skips_contents: bool  # The lines of a table of contents are taken to have no match.

    def find(self, matcher: ClauseMatcher, onward: int) -> int | None:
        span = matcher.find(self.text, self.skeleton, onward)
        while span and self.skips_contents and contents_title(line_at(self.text, span[0]).strip()):
            span = matcher.find(self.text, self.skeleton, span[1])
        return span[0] if span else None

    def advance(self, positions: dict[ClauseMatcher, int], onward: int) -> None:
        """Move each clause to its first match from `onward` on, and drop those that have none."""
        for matcher, position in list(positions.items()):
            if position < onward:
                at = self.find(matcher, onward)
                if at is None:
                    del positions[matcher]
                else:
                    positions[matcher] = at


class Passages(dict[int, Passage]):
    """A page's passages by their numbers. Each is unpacked when it is first read."""

    def __init__(self, compressed: Compressed, make_skeleton: Callable[[str], str], *, skips_contents: bool) -> None:
        self.count = len(compressed)
        self.skips_contents = skips_contents
        self._compressed = compressed
        self._make_skeleton = make_skeleton

    def count_with(self, matcher: ClauseMatcher) -> int:
        return sum(self[number].find(matcher, 0) is not None for number in range(self.count))

    def __missing__(self, number: int) -> Passage:
        text = passage_text(self._compressed, number)
        self[number] = Passage(text, self._make_skeleton(text), self.skips_contents)
        return self[number]


def line_at(text: str, at: int) -> str:
    start = text.rfind("\n", 0, at) + 1
    end = text.find("\n", at)
    if end < 0:
        end = len(text)
    return text[start:at].rpartition(PAGE_BREAK)[2] + text[at:end].partition(PAGE_BREAK)[0]


def passage_text(compressed: Compressed, number: int) -> str:
    return decompress(compressed[number]).decode()
