"""How an element's text is laid out. Stored fingerprints depend on this."""

from turbohtml import Element, PlainText

PLAIN_TEXT = PlainText(layout="strict", bullet="", table_cell_separator=" ")
# Laying text out is slow. It is needed only for an element that holds one of these, whose raw text would run words
# together or include code.
NEEDS_LAYOUT = "br, div, p, li, td, h1, h2, h3, h4, h5, h6, style, script"
HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
VERBATIM_TAG = "_mark"  # Markdown gets its text without escapes. No page can have such a tag.


def line_of(element: Element) -> str:
    """The element's text on one line."""
    text = element.to_text(PLAIN_TEXT) if element.select_one(NEEDS_LAYOUT) else element.text
    return " ".join(text.split())
