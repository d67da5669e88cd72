"""Cut a page down to the content that `--content` chooses, and read that."""

from typing import NamedTuple

from turbohtml import Document, Element

from crawler.core.blocks import Span
from crawler.core.options import CONTENT_MODES
from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.furniture import remove_furniture
from crawler.extract.content.main import keep_main_content
from crawler.extract.content.repairs import repair
from crawler.extract.content.selection import keep_matches
from crawler.extract.content.text import text_of
from crawler.extract.content.unseen import remove_unseen


class Reading(NamedTuple):
    """A page's content."""

    root: Element  # All that is left of the tree, mended.
    text: str
    spans: list[Span]


def read_content(document: Document, content: str = "auto") -> Reading:
    """`content` is auto, main, page or a selector. The document is changed in place."""
    body = document.select_one("body") or Element("body")  # A frameset has none.
    remove_unseen(body)
    classes = ClassNames(body)
    if content not in CONTENT_MODES:
        keep_matches(document, body, content)
    if content in ("auto", "main"):
        remove_furniture(body, classes)
    if content == "main":
        keep_main_content(body)
    repair(body, classes)
    text, spans = text_of(body)
    return Reading(body, text, spans)
