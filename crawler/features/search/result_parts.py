"""A result's text in the parts that a reader is shown. The search box does the same in box-results.js."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from crawler.core.results import Result


class Piece(NamedTuple):
    """A stretch of text that is all highlighted, or not at all."""

    text: str
    is_found: bool


class ResultParts(NamedTuple):
    """A result's section and snippet, with nothing said twice."""

    section: list[Piece]  # Empty if there is none, or it is the page's title.
    snippet: list[Piece]

    @property
    def is_found_in_section(self) -> bool:
        """If not, a heading such as "Bugfixes" says less of the result than the page's title does."""
        return any(piece.is_found for piece in self.section)


def parts_of(result: "Result") -> ResultParts:
    """A snippet that begins with its section's heading gives that up, with the highlights in it."""
    section = result["section"]
    end = len(result["snippet"])
    if not section or section == result["title"]:
        return ResultParts([], _pieces(result, 0, end))
    if not result["snippet"].startswith(f"{section} "):
        return ResultParts([Piece(section, is_found=False)], _pieces(result, 0, end))
    return ResultParts(_pieces(result, 0, len(section)), _pieces(result, len(section) + 1, end))


def _pieces(result: "Result", start: int, end: int) -> list[Piece]:
    """A stretch of the snippet, cut where its highlights begin and end."""
    text = result["snippet"][:end]
    pieces = []
    position = start
    for found_start, found_end in result["highlights"]:
        if found_end > start:
            pieces.append(Piece(text[position:found_start], is_found=False))
            pieces.append(Piece(text[max(found_start, start) : found_end], is_found=True))
            position = found_end
    pieces.append(Piece(text[position:], is_found=False))
    return [piece for piece in pieces if piece.text]
