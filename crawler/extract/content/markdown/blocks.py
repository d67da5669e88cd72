"""A tree as blocks of Markdown."""

import re

from turbohtml import Element, Text

from crawler.core.blocks import Block
from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.grids import simplify_tables
from crawler.extract.content.markdown.block_elements import (
    BlockElement,
    Holders,
    holders_of,
    is_footnote,
    split,
    starts_line,
)
from crawler.extract.content.markdown.callouts import find_callouts, write_callout
from crawler.extract.content.markdown.code import is_signature, join_code_spans, name_languages, write_signature
from crawler.extract.content.markdown.converter import emphasize, render, restore_struck_text
from crawler.extract.content.markdown.links import resolve_links
from crawler.extract.content.nodes import has_text
from crawler.extract.content.text import text_of
from crawler.extract.layout import HEADING_TAGS, PLAIN_TEXT

_INDENT = "  "  # Never more, or a block would be read as code when it is apart from the others.
_LINE_START = re.compile(r"^(?=.)", re.M)
_LIST_START = re.compile(r" *\d*([-.]) ")
_OTHER_MARKERS = {"-": "*+", ".": ")"}
_RULE = "---"


def blocks_of(root: Element, base: str) -> list[Block]:
    """`root` is as `read_content` leaves it. To save a copy it is rewritten, which spoils it for any other use."""
    # First comes what leaves the lines of the text as they are.
    holders = holders_of(root.iter_elements(HEADING_TAGS))
    name_languages(root)
    callouts = find_callouts(root, ClassNames(root), holders.of_sections)
    parts = split(root, holders)
    texts = [_text_of(part) for part in parts]

    # Then what only Markdown has.
    for callout in callouts:
        write_callout(callout)
    _mark_titles(root, parts, holders)
    join_code_spans(root)
    restore_struck_text(root)
    resolve_links(root, base)
    _remove_blanks(root)
    simplify_tables(root.select("table"))

    blocks: list[Block] = []
    for part, text in zip(parts, texts, strict=True):
        if part.element.tag == "hr":
            if blocks and blocks[-1].text and blocks[-1].role != "heading":
                blocks.append(Block("paragraph", "", _RULE))
        elif text or part.element.select_one("img"):
            blocks.append(_block_of(part, text))
    if blocks and blocks[-1].markdown == _RULE:
        blocks.pop()
    return _with_lists_apart([block for block in blocks if block.markdown])


def _text_of(part: BlockElement) -> str:
    """By the cheapest means that gives the lines of the page's text, which has no bullets, numbers or padding."""
    element = part.element
    if part.role == "paragraph" and not is_footnote(element):
        return element.to_text().rstrip()
    if any(element.iter_elements(("ol", "table"), include_self=True)):
        text, _ = text_of(element.wrap(Element("div")))
        return text
    return element.to_text(PLAIN_TEXT).rstrip()


def _remove_blanks(root: Element) -> None:
    """Markdown would show a backslash for a line break at the start of a line, and a bullet for an empty item."""
    for line_break in root.select("br"):
        if starts_line(line_break):
            line_break.extract()
    for item in reversed(root.select("ul > li")):
        if not has_text(item) and not item.select_one("img"):
            item.extract()


def _mark_titles(root: Element, parts: list[BlockElement], holders: Holders) -> None:
    """Markdown has no terms, summaries, captions or footnotes. Emphasis and place must show what they are."""
    for title in root.select("dt, summary, figcaption"):
        if title in holders.of_heading or title.closest("pre"):
            continue
        if title.tag == "figcaption":
            emphasize(title, "em")
            continue
        if title.tag == "dt" and is_signature(title):
            write_signature(title)
        emphasize(title, "strong")

    for part in parts:
        if part.number is not None:
            part.element.insert(0, Text(f"{part.number}. "))
        elif is_footnote(part.element):
            _join_label(part.element)


def _join_label(footnote: Element) -> None:
    paragraph = footnote.select_one(":scope > .label + p")
    label = footnote.select_one(":scope > .label")
    if paragraph and label:
        paragraph.insert(0, Text(" "))
        paragraph.insert(0, label)


def _block_of(part: BlockElement, text: str) -> Block:
    markdown = render(part.element)
    anchor = (part.element.attr("id") or "") if part.role in ("heading", "term") else ""
    if part.role == "heading":
        if not text:  # A logo heads no section.
            return Block("paragraph", "", markdown.lstrip("#").lstrip())
        return Block("heading", text, markdown, level=int(part.element.tag[1]), anchor=anchor)

    if part.in_definition or part.is_item:
        markdown = _LINE_START.sub(_INDENT, markdown)
    if part.is_item:
        markdown = "- " + markdown.removeprefix(_INDENT)
    depth = _definitions_around(part.element) if part.in_definition else 0
    return Block(part.role, text, markdown, anchor=anchor, depth=depth)


def _definitions_around(element: Element) -> int:
    return sum(isinstance(node, Element) and node.tag == "dd" for node in (element, *element.ancestors))


def _with_lists_apart(blocks: list[Block]) -> list[Block]:
    """Two lists with only a blank line between them are one, unless their markers differ."""
    open_markers: dict[str, str] = {}  # By indent, of the lists that a new one would continue.
    for at, block in enumerate(blocks):
        indent = _INDENT if block.markdown.startswith(_INDENT) else ""
        marker = ""
        if block.role in ("list", "term") and (start := _LIST_START.match(block.markdown)):
            marker = start[1]
        if marker and block.role == "list":
            taken = [open_markers.get(indent)]
            if not indent and at + 1 < len(blocks) and blocks[at + 1].role == "term":
                taken.append("-")
            if marker in taken:
                marker = next(other for other in _OTHER_MARKERS[marker] if other not in taken)
                markdown = re.sub(rf"(?m)^({indent}\d*)[-.](?= )", rf"\1{marker}", block.markdown)
                blocks[at] = block._replace(markdown=markdown)
        open_markers[_INDENT] = ""
        open_markers[indent] = marker
    return blocks
