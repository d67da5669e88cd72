"""Read and measure the title of a story."""

import copy
import re

from turbohtml import Element

from crawler.extract.layout import line_of

HEADINGS = "h1, h2, h3, h4, h5, h6, [role=heading]"

_DECORATIONS = "time, svg, [class*=visually i], .sr-only, .screen-reader-text"
_SOFT_HYPHEN = "\xad"
# Kana, Han and Hangul. One of these says as much as two or three letters.
_DENSE_CHARACTER = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


def title_of(element: Element) -> str:
    """The element's text, less its date, its icons and what is only for screen readers, unless that is all of it."""
    title = ""
    if element.select_one(_DECORATIONS):
        title = line_of(copy.deepcopy(element).remove(_DECORATIONS))
    return (title or line_of(element)).replace(_SOFT_HYPHEN, "")


def size_of(text: str) -> int:
    """About how many letters the text would take in English."""
    if text.isascii():
        return len(text)
    return len(text) + 3 * len(_DENSE_CHARACTER.findall(text)) // 2
