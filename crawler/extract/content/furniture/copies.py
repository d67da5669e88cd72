"""Find what a page says twice, as it does for each size of screen or to make a carousel endless."""

import re
from collections.abc import Container, Iterator
from itertools import islice

from turbohtml import Element, Node

from crawler.extract.content.nodes import words_of

_SHORTEST_CLUE = 30  # Characters.
_MAX_MISSES = 3
_MAX_COPIES = 30
_SCREEN_NAME = re.compile(
    r"""(?ix) mobile | desktop | tablet | clone | duplicate | (?:hidden|hide|visible|show)[-_]\w
    | (?:sm|md|lg|xl) : (?:hidden|block|flex|grid)$ | d-(?:sm|md|lg|xl)-"""
)


def find_copies(paragraphs: list[Element], texts: list[str]) -> Iterator[Element]:
    """A paragraph that recurs is only a clue, since two plans or two functions may well share a sentence."""
    misses = 0
    for first, second in islice(_twins(paragraphs, texts), _MAX_COPIES):
        shared = set(first.ancestors).intersection(second.ancestors)
        first_path, second_path = _path_below(shared, first), _path_below(shared, second)
        copy = _copy_on(second_path, first_path) or _copy_on(first_path, second_path)
        if copy:
            yield copy
            continue
        misses += 1
        if misses == _MAX_MISSES:
            return


def _twins(paragraphs: list[Element], texts: list[str]) -> Iterator[tuple[Element, Element]]:
    """Pairs that have the same text, and are both still on the page."""
    firsts: dict[str, Element] = {}
    for paragraph, text in zip(paragraphs, texts, strict=True):
        if len(text) >= _SHORTEST_CLUE:
            first = firsts.setdefault(text, paragraph)
            if first is not paragraph and first.closest("body") and paragraph.closest("body"):
                yield first, paragraph


def _path_below(shared: Container[Node], element: Element) -> list[Element]:
    """The element and its ancestors that are not shared, from the outermost in."""
    path = [element]
    while isinstance(parent := path[-1].parent, Element) and parent not in shared:
        path.append(parent)
    return path[::-1]


def _copy_on(path: list[Element], other_path: list[Element]) -> Element | None:
    """The box that only this path names for a screen, unless it has a word or a table that the other lacks."""
    other = other_path[0]
    if path[0].matches("[aria-hidden=true], noscript") and path[0].text == other.text:  # As in a marquee.
        return path[0]
    other_names = " ".join([each.attr("class") or "" for each in other_path]).split()
    for box in path:
        names = set((box.attr("class") or "").split()).difference(other_names)
        if any(map(_SCREEN_NAME.search, names)):
            if box.select_one("table") and not other.select_one("table"):
                return None
            return box if words_of(box) <= words_of(other) else None
    return None
