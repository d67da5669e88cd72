"""How two versions of a page differ, in pieces so small that the same piece can be found on other pages."""

from collections.abc import Collection
from typing import Any

from msgspec import Struct

from crawler.core.extracts import KINDS

# What a change can be to, in the order in which they are listed.
PARTS = ("text", "title", "fields", "description", "canonical", "noindex", "links", "data", *KINDS, "answer")


class Edit(Struct, frozen=True, omit_defaults=True, gc=False):
    """One piece of a difference: some words, some lines, a link or a value."""

    part: str
    path: str  # Such as `structured.json_ld[0].price`, or a field's name.
    old: Any = None  # As it is shown. Of a text, these are whole lines, even if the edit is of one word.
    new: Any = None
    mark: int = 0  # A hash of what went and what came, without their context. If 0, no page has the same edit.
    slots: tuple[int, ...] = ()  # Hashes of its place on the page, said in several ways, the surest first.
    is_restless: bool = False  # It looks like a clock, or like a box of links that rotates.
    entries: tuple[str, ...] = ()  # The URLs that have come into such a box.
    is_overflow: bool = False  # It stands for all the edits that were too many to keep.
    # Only of a text.
    hunk: int | None = None  # The same for edits of lines that lie together.
    piece: int = 0  # Within a hunk, the same for edits of one line.
    before: str | None = None  # The unchanged lines around its hunk.
    after: str | None = None

    def is_in(self, slots: Collection[int]) -> bool:
        return any(slot in slots for slot in self.slots)


class Revision(Struct, frozen=True, omit_defaults=True):
    """What is kept with a version of a page about the change that made it."""

    parts: tuple[str, ...] = ()
    shared: frozenset[int] = frozenset()  # The marks of its edits that were the same across its site.
    varying: frozenset[int] = frozenset()  # The slots of those that were no change.
