"""Take out the blank lines and stray spaces that empty elements leave in a text. Code keeps its own."""

import re
from bisect import bisect_right

from crawler.core.blocks import Span

_LOOSE_LINE_END = re.compile(r"\n\n?+[ \xa0\n]+")
_LOOSE_CELL_START = re.compile(r"\t +")
_LEADING_SPACE = re.compile(r"\s+")

_Gap = tuple[int, int, str]  # A start, an end, and what is to stand there.


def tidy(text: str, spans: list[Span]) -> tuple[str, list[Span]]:
    """Returns the text, and the spans at their new places."""
    was_trimmed = text[-1:].isspace()
    text = text.rstrip()
    gaps = _gaps_in(text, spans)
    if not gaps and not was_trimmed:
        return text, spans

    pieces: list[str] = []
    ends = [0]  # Of the gaps, in the old text.
    shifts = [0]  # How many characters have gone by each of those.
    for start, end, kept in gaps:
        pieces += (text[ends[-1] : start], kept)
        ends.append(end)
        shifts.append(shifts[-1] + end - start - len(kept))
    pieces.append(text[ends[-1] :])

    limits = [start + len(kept) for start, _, kept in gaps]  # A place within a gap moves to the end of what stays.
    limits.append(len(text))

    def new_place(place: int) -> int:
        passed = bisect_right(ends, place) - 1
        return min(place, limits[passed]) - shifts[passed]

    moved = [Span(new_place(span.start), new_place(span.end), span.role, span.level, span.anchor) for span in spans]
    return "".join(pieces), [span for span in moved if span.start < span.end]


def _gaps_in(text: str, spans: list[Span]) -> list[_Gap]:
    """In their order."""
    code = [(span.start, span.end) for span in spans if span.role == "code"]
    gaps = []
    place = 0
    if leading := _LEADING_SPACE.match(text, 0, code[0][0] if code else len(text)):
        gaps.append((0, leading.end(), ""))
        place = leading.end()

    has_cells = "\t" in text
    for code_start, code_end in (*code, (len(text), len(text))):
        for match in _LOOSE_LINE_END.finditer(text, place, code_start):
            gaps.append((*match.span(), "\n\n" if match[0].count("\n") > 1 else "\n"))
        if has_cells:
            gaps += [(*match.span(), "\t") for match in _LOOSE_CELL_START.finditer(text, place, code_start)]
        place = max(place, code_end)
    return sorted(gaps)
