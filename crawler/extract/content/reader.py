"""Cut a page down to the content that `--content` chooses, and read that."""

import copy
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
    classes = _cut_down(document, content)
    return _read(document, classes, only_main=content == "main")


def read_with_default(document: Document, content: str) -> tuple[Reading, Reading]:
    """Returns what `content` chooses, and what `auto` does. The document is left as `auto` leaves it."""
    if content == "auto":
        reading = read_content(document)
        return reading, reading
    if content != "main":
        return read_content(copy.deepcopy(document), content), read_content(document)

    classes = _cut_down(document, "auto")  # `main` goes on from there.
    main = _read(copy.deepcopy(document), classes, only_main=True)
    return main, _read(document, classes, only_main=False)


def _cut_down(document: Document, content: str) -> ClassNames:
    body = _body_of(document)
    remove_unseen(body)
    classes = ClassNames(body)
    if content in ("auto", "main"):
        remove_furniture(body, classes)
    elif content not in CONTENT_MODES:
        keep_matches(document, body, content)
    return classes


def _read(document: Document, classes: ClassNames, *, only_main: bool) -> Reading:
    body = _body_of(document)
    if only_main:
        keep_main_content(body)
    repair(body, classes)
    text, spans = text_of(body)
    return Reading(body, text, spans)


def _body_of(document: Document) -> Element:
    return document.select_one("body") or Element("body")  # A frameset has none.
