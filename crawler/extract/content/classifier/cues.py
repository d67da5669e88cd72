"""A first guess at each passage, as the sum of the weights of its cues and of its ancestors' cues.

A cue is a tag (`<aside`), a word of a class name or an id (`related`), a word of a short passage (`"share`), or a
word of the short passage that opens a box (`#comments`).
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from turbohtml import Element

from crawler.extract.content.classifier.boxes import Box, Layout

_NAME_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}")
_TEXT_WORD = re.compile(r"[^\W\d]+|\S")
_MAX_SOURCE_LENGTH = 200
_MAX_TEXT_LENGTH = 60  # The words of a longer passage tell of its subject, and not of its role.
_MAX_HEADER_PASSAGES = 2
_CACHED_SOURCES = 8192


class Guess(NamedTuple):
    """Logits for each box."""

    own: list[float]
    total: list[float]  # With its ancestors'.
    lowest: list[float]  # The least of its own and each of its ancestors'.


class Cues:
    """Where each of a page's boxes has its cues from, and how much they count.

    A source is a string such as `<div post-body entry` or `"Read more`. Most recur, and are weighed only once.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.sources = [_sources_of(box, layout) for box in layout.boxes]
        # What wraps nearly the whole page tells no passage from another, whatever it is called.
        page_size = layout.sizes[-1]
        self.strengths = [1.0 if size < 0.75 * page_size else 4 * (1 - size / page_size) for size in layout.sizes]

    def guess(self, weigh: Callable[[str], float]) -> Guess:
        own = [sum(map(weigh, each)) * strength for each, strength in zip(self.sources, self.strengths, strict=True)]
        total = own.copy()
        lowest = own.copy()
        for box, parent in self._layout.top_down():
            total[box] += total[parent]
            if lowest[parent] < lowest[box]:
                lowest[box] = lowest[parent]
        return Guess(own, total, lowest)


def cues_in(source: str) -> list[str]:
    """Each one once, in their order."""
    mark = source[0]
    if mark in '"#':
        cues = [mark + word for word in _TEXT_WORD.findall(source[1:].lower())]
    else:
        tag, _, names = source.partition(" ")
        cues = [tag, *map(str.lower, _NAME_WORD.findall(names))]
    return list(dict.fromkeys(cues))


def weigher_of(weights: Mapping[str, float]) -> Callable[[str], float]:
    """A function that gives the weight of a source."""

    @lru_cache(_CACHED_SOURCES)
    def weigh(source: str) -> float:
        return sum(map(weights.get, cues_in(source), repeat(0.0)))

    return weigh


def _sources_of(box: Box, layout: Layout) -> list[str]:
    sources = [_source_of("<", element) for element in box.elements]
    if box.children:
        opening = layout.passages[box.start].text
        if len(opening) < _MAX_TEXT_LENGTH and box.children[0].end - box.start <= _MAX_HEADER_PASSAGES:
            sources.append("#" + opening)
        return sources

    if len(box.text) < _MAX_TEXT_LENGTH:
        sources.append('"' + box.text)
    first = box.nodes[0]
    if isinstance(first, Element):
        inner = next(first.iter_elements(), None) if first in box.elements else first
        if inner:
            sources.append(_source_of(">", inner))
    return sources


def _source_of(mark: str, element: Element) -> str:
    source = f"{mark}{element.tag} {element.attr('id', '')} {element.attr('role', '')} {element.attr('class', '')}"
    return source[:_MAX_SOURCE_LENGTH]
