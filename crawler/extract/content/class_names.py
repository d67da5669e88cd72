"""The class names that a page uses."""

from collections.abc import Iterable
from functools import cached_property
from typing import cast

from turbohtml import Element


class ClassNames:
    """Each class in a selector costs a test of every element. Knowing which ones a page has spares nearly all."""

    def __init__(self, body: Element) -> None:
        self._body = body

    @cached_property
    def names(self) -> frozenset[str]:
        """They are read when first asked for, by when much of the page has been removed."""
        attributes = set(cast("list[str]", self._body.xpath(".//@class")))
        return frozenset(" ".join(attributes).split())

    def selector(self, wanted: Iterable[str]) -> str:
        """A selector for those of these classes that the page has, or "" if it has none. They must need no escapes."""
        return ", ".join(f".{name}" for name in sorted(self.names.intersection(wanted)))
