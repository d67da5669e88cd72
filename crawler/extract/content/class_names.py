"""The class names that a page uses."""

from collections.abc import Iterable
from functools import cached_property
from typing import cast

from turbohtml import Element, Node

_LONGEST_VALUE = 2000  # Characters. A selector may read an element's classes again for each of its descendants.


class ClassNames:
    """Each class in a selector costs a test of every element. Knowing which ones a page has spares nearly all."""

    def __init__(self, body: Element) -> None:
        self._body = body
        _cut_long_values([body, body.parent])

    @cached_property
    def names(self) -> frozenset[str]:
        """They are read when first asked for, by when much of the page has been removed. Huge values are then cut."""
        attributes = set(cast("list[str]", self._body.xpath(".//@class")))
        if max(map(len, attributes), default=0) > _LONGEST_VALUE:
            _cut_long_values(self._body.select("[class]"))
        return frozenset(" ".join(attributes).split())

    def selector(self, wanted: Iterable[str]) -> str:
        """A selector for those of these classes that the page has, or "" if it has none. They must need no escapes."""
        return ", ".join(f".{name}" for name in sorted(self.names.intersection(wanted)))


def _cut_long_values(nodes: Iterable[Node | None]) -> None:
    for node in nodes:
        if isinstance(node, Element) and len(value := node.attr("class") or "") > _LONGEST_VALUE:
            node.attrs["class"] = value[:_LONGEST_VALUE].rpartition(" ")[0]
