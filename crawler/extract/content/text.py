"""A tree's text, and the places in it of its headings, terms, code and tables."""

from collections.abc import Iterator
from contextlib import contextmanager

from turbohtml import Element, PlainText

from crawler.core.blocks import Span
from crawler.extract.content.fragments import settle_fragments
from crawler.extract.content.nodes import by_tag
from crawler.extract.content.repairs.characters import has_junk, remove_junk
from crawler.extract.content.white_space import tidy
from crawler.extract.layout import HEADING_TAGS

_LAYOUT = PlainText(layout="strict", bullet="", table_cell_separator="\t")
_LEVELS = {tag: int(tag[1]) for tag in HEADING_TAGS} | {"dt": 0}
_TITLE_TAGS = tuple(_LEVELS)
_TABLE = "menu"  # What a table is while it is laid out.
_LABELS = {tag: [tag] for tag in (*_TITLE_TAGS, "pre", _TABLE)}
# The numbers of a list are not the page's words, and a quote's indentation is not its code's.
_PLAINER_TAGS = {"ol": "ul", "menu": "ul", "blockquote": "div"}
_BLOCKS = (
    "div, p, h2, h3, ul, section, h4, h1, h5, h6, ol, pre, table, dl, dt, dd, figure, figcaption, blockquote, article, "
    "header, footer, aside, main, nav, address, details, summary, li, hr"
)
_BLOCK_PARENTS = "div, ul, li, ol, section, main, article, body, dd, dl, header, figure, blockquote"
_COMMON_INLINES = "a, span, b, code, strong, img"  # Ruling these out first spares a comparison with every block.
_BLOCK_WITHIN_INLINE = f":not({_BLOCK_PARENTS}) > :not({_COMMON_INLINES}):is({_BLOCKS})"
_HTML_SPACE = " \t\n\r\f"

_Mark = tuple[int, int, str]  # A start, an end and a tag.


def text_of(root: Element) -> tuple[str, list[Span]]:
    """The spans are in the order of their starts. The tree can still be made into blocks afterwards."""
    with _plain_layout(root):
        text, marks = root.to_annotated_text(_LABELS, _LAYOUT)
        if has_junk(text):
            remove_junk(root)
            text, marks = root.to_annotated_text(_LABELS, _LAYOUT)
    marks.sort()

    titles = list(root.iter_elements(_TITLE_TAGS))
    fragments = settle_fragments(root, titles)
    title_marks = [mark for mark in marks if mark[2] in _LEVELS]
    if len(title_marks) != len(titles):
        fragments = _of_marked_titles(fragments, titles, title_marks)
    return tidy(text, _spans_of(text, marks, iter(fragments)))


@contextmanager
def _plain_layout(root: Element) -> Iterator[None]:
    """Change the tree for as long as it is laid out, which is much cheaper than a copy.

    turbohtml ends no line after a block that is within a link, a span or a cell, so each of those gets a <br>.
    It pads a table's columns, so that one cell's edit would change every row. So each row becomes a table of its own,
    and all of them one item of a list, where no blank lines come between them.
    """
    breaks = []
    for block in root.select(_BLOCK_WITHIN_INLINE):
        breaks.append(Element("br"))
        block.insert_after(breaks[-1])

    found = by_tag(root, (*_PLAINER_TAGS, "table", "tr"))
    for tag, plainer in _PLAINER_TAGS.items():
        for element in found[tag]:
            element.tag = plainer
    wrappers = [row.wrap(Element("table")) for row in found["tr"]]
    for table in found["table"]:
        table.tag = _TABLE
        wrappers.append(table.wrap_children(Element("li")))

    yield

    for added in breaks + wrappers:
        added.unwrap()
    for tag in (*_PLAINER_TAGS, "table"):
        for element in found[tag]:
            element.tag = tag


def _of_marked_titles(fragments: list[str], titles: list[Element], marks: list[_Mark]) -> list[str]:
    """turbohtml marks no title that is blank or in a table. If others are missing, no fragment can be trusted."""
    marked = []
    for title, fragment in zip(titles, fragments, strict=True):
        if any(piece.strip(_HTML_SPACE) for piece in title.strings) and not title.closest("table"):
            marked.append(fragment)
    return marked if len(marked) == len(marks) else [""] * len(marks)


def _spans_of(text: str, marks: list[_Mark], fragments: Iterator[str]) -> list[Span]:
    spans = []
    for start, end, tag in marks:
        if level := _LEVELS.get(tag):
            fragment = next(fragments)
            if not text[start].isspace() or not text[start:end].isspace():  # Editors leave headings of one &nbsp;.
                spans.append(Span(start, end, "heading", level, fragment))
        elif tag == "dt":
            if fragment := next(fragments):
                spans.append(Span(start, end, "term", anchor=fragment))
        else:
            while start and text[start - 1] in " \t":  # The first line's indentation, or its empty cells.
                start -= 1
            spans.append(Span(start, end, "code" if tag == "pre" else "table"))
    return spans
