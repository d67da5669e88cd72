"""Cut the lines that a result shows out of a passage, and highlight the query's words in them."""

import html

from msgspec import Struct

from crawler.features.search.index.matchers import Span
from crawler.features.search.index.pdf_headings import PAGE_BREAK
from crawler.features.search.index.spots import SpotFinder

# In characters.
_SNIPPET_LENGTH = 200
_LEAD_IN = 50  # The most that is shown before the words.
_LONGEST_DROPPED_WORD = 49  # A longer one at a snippet's end is shown cut.


class Snippet(Struct, frozen=True):
    """The lines of a page that a result shows."""

    text: str
    highlights: list[Span]  # In order, and apart.

    def as_html(self) -> str:
        """The text, escaped, with <mark> around each highlight."""
        # A snippet has no line breaks or tabs, so those can stand for the tags while it is escaped in one call.
        text = self.text
        for start, end in reversed(self.highlights):
            text = f"{text[:start]}\n{text[start:end]}\t{text[end:]}"
        return html.escape(text).replace("\n", "<mark>").replace("\t", "</mark>")


def cut_snippet(text: str, at: int, finder: SpotFinder) -> Snippet:
    """The snippet around a place in a text."""
    start, opening = _snippet_start(text, at)
    end = start + _SNIPPET_LENGTH
    words = text[start:end].split()
    is_cut_short = end < len(text)
    if is_cut_short and len(words) > 1 and len(words[-1]) <= _LONGEST_DROPPED_WORD:
        words.pop()  # It may be half of one.

    body = " ".join(words)
    spans = finder.all_matches(body + " ")
    closing = " …" if is_cut_short else ""
    return Snippet(opening + body + closing, _highlights(spans, shift=len(opening)))


def _snippet_start(text: str, at: int) -> tuple[int, str]:
    """Where a snippet begins, and the ellipsis that goes before it if that is in the middle of a sentence."""
    earliest = max(at - _LEAD_IN, 0)
    lead_in = text[earliest:at]
    sentence_end = max(lead_in.rfind("\n"), lead_in.rfind(PAGE_BREAK), lead_in.rfind("。"), lead_in.rfind(". "))
    if sentence_end >= 0:
        return earliest + sentence_end + 1, ""
    if earliest == 0:
        return 0, ""
    first_whole_word = lead_in.find(" ") + 1
    return earliest + first_whole_word, "… "


def _highlights(spans: list[Span], *, shift: int) -> list[Span]:
    """The spans in order, moved along by `shift`, with those that overlap or touch joined."""
    highlights: list[Span] = []
    for start, end in sorted(spans):
        start += shift
        end += shift
        if highlights and start <= highlights[-1][1]:
            start, previous_end = highlights.pop()
            end = max(end, previous_end)
        highlights.append((start, end))
    return highlights
