"""A page as a tree of boxes. Its leaves are the passages that are kept or dropped, each as a whole."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import mul, truediv

from turbohtml import Element, Node, Text

from crawler.extract.layout import HEADING_TAGS

LIST_TAGS = ("ul", "ol", "dl")
_STRUCTURE_TAGS = (*HEADING_TAGS, "div", "table", "article", "section", "aside", "header", "footer", "main", "form")
_TEXT_TAGS = ("p", "pre", "li", "dt", "dd", "td", "th", "caption", "figcaption", "summary", "legend", "address")
_GROUP_TAGS = ("blockquote", "figure", "details", "fieldset", "tr", "nav", "dialog", "center")
_BLOCK_TAGS = frozenset(_STRUCTURE_TAGS + LIST_TAGS + _TEXT_TAGS + _GROUP_TAGS)
_STRUCTURE = ", ".join(_STRUCTURE_TAGS)
_MAX_DEPTH = 100  # What lies deeper is one passage.
_MAX_CELL_SIZE = 200  # The mean, in a table of data that has no header.
_WIDE_CHARACTERS = re.compile("[\u3040-\u9fff\uac00-\ud7af]+")


@dataclass(slots=True, eq=False)
class Box:
    """A passage, or what holds several. Wrappers that add no text belong to the box that they wrap."""

    start: int  # It holds passages[start:end].
    end: int
    elements: list[Element]  # From the inside out. Text that stands loose between blocks has none.
    children: Sequence["Box"] = ()
    nodes: Sequence[Node] = ()  # Of a passage.
    text: str = ""  # Of a passage.
    is_in_link: bool = False  # Of a passage.


def size_of(text: str) -> int:
    """Its length, where a Chinese, Japanese or Korean character counts as the three letters that it is worth."""
    if text.isascii():
        return len(text)
    return len(text) + 2 * sum(map(len, _WIDE_CHARACTERS.findall(text)))


class Layout:
    """A page's boxes. The passages come first, in the page's order, and every box comes before its parent."""

    def __init__(self, body: Element) -> None:
        self.passages: list[Box] = []
        self.blanks: list[tuple[Node, int]] = []  # What has no text, with the number of the passage after it.
        self._containers: list[Box] = []
        self._has_blocks = _ancestors_of(body.iter_elements(_BLOCK_TAGS))
        self._links_open = 0
        self._read_children(body, depth=0)

        self.boxes = self.passages + self._containers
        numbers = {box: number for number, box in enumerate(self.boxes)}
        self.parents = [len(self.boxes) - 1] * len(self.boxes)  # The root is its own parent.
        for box in self._containers:
            for child in box.children:
                self.parents[numbers[child]] = numbers[box]

        self.tags = [passage.elements[0].tag if passage.elements else "" for passage in self.passages]
        self.sizes = self.totals([size_of(passage.text) for passage in self.passages])  # Of each box.

    def totals(self, values: Iterable[float]) -> list[float]:
        """For each box, the sum of its passages' values."""
        sums = [0, *accumulate(values)]
        return [sums[box.end] - sums[box.start] for box in self.boxes]

    def masses(self, values: Iterable[float]) -> list[float]:
        """The same, with each value counted once for each character of its passage."""
        return self.totals(map(mul, values, self.sizes))

    def means(self, values: Iterable[float]) -> list[float]:
        """For each box, the mean of its passages' values, weighted by their sizes."""
        return list(map(truediv, self.masses(values), self.sizes))

    def top_down(self) -> Iterable[tuple[int, int]]:
        """The number of each box but the root, with its parent's. A parent comes before its children."""
        return zip(range(len(self.boxes) - 2, -1, -1), self.parents[-2::-1], strict=True)

    def _read(self, element: Element, depth: int) -> Box | None:
        if element not in self._has_blocks or depth >= _MAX_DEPTH or _is_indivisible(element):
            return self._add_passage([element], [element])
        is_link = element.tag == "a"
        self._links_open += is_link
        box = self._read_children(element, depth)
        self._links_open -= is_link
        return box

    def _read_children(self, element: Element, depth: int) -> Box | None:
        found = []
        loose: list[Node] = []
        for node in element:
            if not isinstance(node, Element):
                if isinstance(node, Text) and (loose or not node.data.isspace()):
                    loose.append(node)
            elif node.tag in _BLOCK_TAGS or node in self._has_blocks:
                if loose:
                    found.append(self._add_passage(loose, []))
                    loose = []
                found.append(self._read(node, depth + 1))
            else:
                loose.append(node)
        if loose:
            found.append(self._add_passage(loose, []))
        return self._enclose(list(filter(None, found)), element)

    def _enclose(self, children: list[Box], element: Element) -> Box | None:
        if not children:
            return None
        if len(children) == 1:
            children[0].elements.append(element)
            return children[0]
        box = Box(children[0].start, children[-1].end, [element], children)
        self._containers.append(box)
        return box

    def _add_passage(self, nodes: list[Node], elements: list[Element]) -> Box | None:
        number = len(self.passages)
        raw_text = nodes[0].text if len(nodes) == 1 else "".join([node.text for node in nodes])
        text = " ".join(raw_text.split())
        if not text:
            self.blanks += [(node, number) for node in nodes]
            return None
        box = Box(number, number + 1, elements, (), nodes, text, self._links_open > 0)
        self.passages.append(box)
        return box


def _is_indivisible(element: Element) -> bool:
    tag = element.tag
    if tag in LIST_TAGS:
        return element.select_one(_STRUCTURE) is None
    if tag == "table":
        return _holds_data(element)
    return tag == "pre" or tag in HEADING_TAGS


def _holds_data(table: Element) -> bool:
    """Older sites lay out whole pages and forum posts with tables."""
    if table.select_one("table, h1, h2"):
        return False
    return bool(table.select_one("th, pre")) or len(table.text) < _MAX_CELL_SIZE * len(table.select("td"))


def _ancestors_of(elements: Iterable[Element]) -> set[Node]:
    found: set[Node] = set()
    for element in elements:
        parent = element.parent
        while parent is not None and parent not in found:
            found.add(parent)
            parent = parent.parent
    return found
