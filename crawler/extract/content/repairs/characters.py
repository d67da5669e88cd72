"""Remove characters that show as nothing, or that only the page's own icon font can draw."""

import re
from collections.abc import Iterator
from typing import cast

from turbohtml import Element, Text
from turbohtml.traverse import NodeFilter, NodeIterator

_ZERO_WIDTH = "\u200b\u2060\ufeff\xad\u200d"
_JUNK = re.compile(
    r"""
    [\ue000-\uf8ff\u2060\ufeff\xad\u200b\u200d]  # One set and its exceptions is much quicker than alternatives.
    (?<!\u200b(?=[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]))  # Thai, Lao, Burmese and Khmer part their words with it.
    (?<![^\0-\x7f]\u200d) (?<!\u200d(?=[^\0-\x7f]))  # It joins emoji and the letters of some scripts.
    """,
    re.VERBOSE,
)


def has_junk(text: str) -> bool:
    if text.isascii():
        return False
    utf8 = text.encode()  # Looking for bytes is many times quicker than the pattern.
    may_have = b"\xee" in utf8 or b"\xef" in utf8 or any(character in text for character in _ZERO_WIDTH)
    return may_have and bool(_JUNK.search(text))


def remove_junk(root: Element) -> None:
    for node in cast("Iterator[Text]", NodeIterator(root, NodeFilter.SHOW_TEXT)):
        if not node.data.isascii():
            node.data = _JUNK.sub("", node.data)
