"""A tree's text, and the places in it of its headings, terms, code and tables."""

from turbohtml import Element

from crawler.core.blocks import Span
from crawler.extract.layout import HEADING_TAGS, PLAIN_TEXT

_LABELS = {tag: [tag] for tag in HEADING_TAGS}


def text_of(root: Element) -> tuple[str, list[Span]]:
    """The spans are in the order of their starts. The tree can still be made into blocks afterwards."""
    text, marks = root.to_annotated_text(_LABELS, PLAIN_TEXT)
    return text.rstrip(), [Span(start, end, "heading", level=int(tag[1])) for start, end, tag in sorted(marks)]
