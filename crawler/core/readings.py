"""Say how a stored text was read, so that it is never compared with one that was read otherwise."""

from collections.abc import Iterable

from msgspec import Struct

# Raise this in any release that gets other text, fields or Markdown from the same body. Stored pages are then read
# again and watches take up the new text, and neither reports that as a change.
READING_VERSION = 2
FIRST_READING_VERSION = 1  # That of 0.1.0, which did not store it.


class ReadingMark(Struct, frozen=True, array_like=True, omit_defaults=True):
    """All that decides which text a body gives."""

    version: int = FIRST_READING_VERSION
    content: str = "auto"
    ignore: tuple[str, ...] = ()

    @property
    def is_of_this_release(self) -> bool:
        """Whether today's code can read a body in this way."""
        return self.version == READING_VERSION


def reading_mark(content: str, ignore: Iterable[str]) -> ReadingMark:
    """The mark of what is read today with this --content and these --ignore-selector."""
    return ReadingMark(READING_VERSION, content, tuple(ignore))
