"""Keep the lines of an element whose own style says that its newlines show."""

import re

from turbohtml import Element, Text

from crawler.extract.content.nodes import BLOCKS

STYLED = "[style*=pre]"
_KEEPING_STYLE = re.compile(r"(?i:white-space)\s*:\s*(pre[-\w]*)")


def keep_lines(element: Element) -> None:
    """The style goes, or turbohtml would ignore it in the text and make code of any such prose in Markdown."""
    style = _KEEPING_STYLE.search(element.attr("style") or "")
    if not style:
        return
    del element.attrs["style"]
    if "\n" not in element.text.strip() or element.closest("pre"):
        return

    has_blocks = element.select_one(BLOCKS) is not None
    is_code = element.tag == "code" or (element.tag == "div" and style[1] == "pre")
    if is_code and not has_blocks and not element.select_one("br") and not element.closest("table"):
        element.tag = "pre"
        return
    for text in [node for node in element.descendants if isinstance(node, Text) and "\n" in node.data]:
        is_indentation = has_blocks and text.data.isspace()
        if not is_indentation and isinstance(text.parent, Element) and not text.parent.closest("pre"):
            _break_lines(text)


def _break_lines(text: Text) -> None:
    *lines, last = text.data.split("\n")
    for line in lines:
        text.insert_before(Text(line), Element("br"))
    text.data = last
