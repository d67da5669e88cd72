"""Where in a manual an address opens. A place is a page's path, perhaps with a fragment."""

import hashlib
import re
from functools import cache
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from lxml import etree

from benchmarks.relevance.manuals import parse_page, read_page

# In characters of text, from where a page opens to the wanted place.
MOST_BELOW = 500  # About a third of a screen.
MOST_ABOVE = 100  # An anchor may stand just before its heading, or a term before its synonym.
MOST_ABOVE_TEXT = 300  # A browser puts a text fragment in the middle of the screen.

TEXT_DIRECTIVE = ":~:text="
INLINE_TAGS = {"a", "abbr", "acronym", "b", "cite", "code", "em", "i", "kbd", "span", "strong", "sub", "sup", "tt"}


class Layout(NamedTuple):
    text: str  # A line for each block.
    anchors: dict[str, int]  # Positions in the text.


def place_of(url: str) -> str:
    parts = urlsplit(url)
    path = unquote(parts.path)
    if path.endswith("/"):
        path += "index.html"
    return f"{path.removeprefix('/')}#{parts.fragment}".removesuffix("#")


def path_of(place: str) -> str:
    return place.partition("#")[0]


def text_place(path: str, text: str, suffix: str) -> str:
    """A place that has no anchor: where `text` is followed by `suffix`."""
    start, after = (quote(each, safe="").replace("-", "%2D") for each in (text, suffix))
    return f"{path}#{TEXT_DIRECTIVE}{start},-{after}"


def is_same_page(manual: str, place: str, other: str) -> bool:
    """A manual may have one page under two names."""
    return _digest(manual, path_of(place)) == _digest(manual, path_of(other))


def opens_at(manual: str, opened: str, wanted: str) -> bool:
    """Whether opening one place shows the other near the top of the screen."""
    if not is_same_page(manual, opened, wanted):
        return False
    top = position(manual, opened) or 0  # A browser stays at the top if it cannot find the place.
    most_above = MOST_ABOVE_TEXT if TEXT_DIRECTIVE in opened else MOST_ABOVE
    return -most_above <= position(manual, wanted) - top <= MOST_BELOW


def position(manual: str, place: str) -> int | None:
    """How many characters of the page's text come before the place. None if the page has no such place."""
    path, _, fragment = place.partition("#")
    if not fragment:
        return 0

    layout = _layout(manual, path)
    anchor, _, directive = fragment.partition(TEXT_DIRECTIVE)
    if directive:
        match = re.search(_text_pattern(directive), layout.text, re.IGNORECASE)
        if match:
            return match.start("start")
    return layout.anchors.get(unquote(anchor))


def _text_pattern(directive: str) -> str:
    """For `[prefix-,]start[,end][,-suffix]`. Each part lies within one block, and the whole is of whole words."""
    parts = directive.partition("&")[0].split(",")
    prefix = suffix = end = ""
    if parts[0].endswith("-"):
        prefix = _words_pattern(parts.pop(0).removesuffix("-")) + r"\s*"
    if parts[-1].startswith("-"):
        suffix = r"\s*" + _words_pattern(parts.pop().removeprefix("-"))
    if len(parts) > 1:
        end = r"(?s:.*?)" + _words_pattern(parts[1])

    boundary = r"(?!(?<=\w)\w)"
    return f"{boundary}{prefix}(?P<start>{_words_pattern(parts[0])}){end}{suffix}{boundary}"


def _words_pattern(encoded: str) -> str:
    return " +".join(re.escape(word) for word in unquote(encoded).split())


@cache
def _digest(manual: str, path: str) -> bytes:
    return hashlib.sha256(read_page(manual, path).encode()).digest()


@cache
def _layout(manual: str, path: str) -> Layout:
    body = parse_page(manual, path).body
    # In these manuals, <nav> is a menu that only phones show.
    etree.strip_elements(body, "nav", "script", "style", etree.Comment, with_tail=False)

    pieces = []
    length = 0
    anchors: dict[str, int] = {}
    for event, element in etree.iterwalk(body, events=("start", "end")):
        if event == "start":
            for name in filter(None, (element.get("id"), element.get("name"))):
                anchors.setdefault(name, length)

        text = element.text if event == "start" else element.tail
        piece = re.sub(r"\s+", " ", text or "")
        if element.tag not in INLINE_TAGS:
            piece = "\n" + piece.lstrip()
        pieces.append(piece)
        length += len(piece)
    return Layout("".join(pieces), anchors)
