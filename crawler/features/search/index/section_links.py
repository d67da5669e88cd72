"""The address that opens a page at one of its sections, or at some of its words."""

from urllib.parse import quote

from crawler.core.results import Section
from crawler.features.search.index.spots import Spot, pdf_page_of, spot_at
from crawler.features.search.index.text_store import StoredText
from crawler.rules.urls import as_fragment

_LONGEST_TEXT_DIRECTIVE = 8  # Words.
_SOURCE_LINK = "[source]"  # Sphinx ends a signature with it.


def section_of(page: StoredText, number: int) -> Section:
    """The section that an entry of the page's outline begins."""
    label = page.outline.labels[number].removesuffix(_SOURCE_LINK).rstrip() or _SOURCE_LINK
    anchor = page.outline.anchors[number]
    if anchor:
        return {"section": label, "section_url": f"{page.url}#{as_fragment(anchor)}"}

    # A browser that knows no text fragments goes to the anchor before it.
    earlier_anchor = next(filter(None, reversed(page.outline.anchors[:number])), "")
    directive = _text_directive(spot_at(page, page.outline.starts[number]))
    return {"section": label, "section_url": f"{page.url}#{as_fragment(earlier_anchor)}{directive}"}


def line_url(page: StoredText, spot: Spot) -> str:
    """Opens a page at the paragraph that a spot is in."""
    line_start = spot.text.rfind("\n", 0, spot.at) + 1
    return f"{page.url}#{_text_directive(Spot(spot.passage, spot.text, line_start))}"


def pdf_section(page: StoredText, spot: Spot, label: str | None) -> Section:
    number = pdf_page_of(spot, page.passages)
    return {"section": label or f"Page {number}", "section_url": f"{page.url}#page={number}"}


def _text_directive(spot: Spot) -> str:
    """Has a browser look for a line's words, and for those after it, which a menu would not have.

    See https://wicg.github.io/scroll-to-text-fragment/. No part of one may span two blocks or cells.
    """
    own_line, _, rest = spot.text[spot.at :].partition("\n")
    own_cell, next_cell, _ = own_line.strip().partition("\t")
    own_words = own_cell.split()
    directive = f":~:text={_encoded(own_words[:_LONGEST_TEXT_DIRECTIVE])}"
    next_words = rest.lstrip().partition("\n")[0].partition("\t")[0].split()[:2]
    if next_words and not next_cell and len(own_words) <= _LONGEST_TEXT_DIRECTIVE:
        directive += f",-{_encoded(next_words)}"
    return directive


def _encoded(words: list[str]) -> str:
    return quote(" ".join(words), safe="").replace("-", "%2D")
