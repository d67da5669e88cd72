"""A stored text as blocks, some of which can be cut out of it."""

from msgspec import Struct
from msgspec.structs import replace

from crawler.core.blocks import Role
from crawler.core.records import Content

_BREAK = "\n\n"


class TextPart(Struct, frozen=True, gc=False):
    """A block of a text, and where it begins."""

    start: int
    text: str
    role: Role = "paragraph"
    level: int = 0


def parts_of(content: Content) -> list[TextPart]:
    """Its outermost spans, and the paragraphs between those."""
    text = content.text
    parts: list[TextPart] = []
    position = 0
    for span in content.spans:
        if span.start >= position:
            _add_paragraphs(parts, text[position : span.start], position)
            parts.append(TextPart(span.start, text[span.start : span.end], span.role, span.level))
            position = span.end
    _add_paragraphs(parts, text[position:], position)
    return parts


def _add_paragraphs(parts: list[TextPart], text: str, start: int) -> None:
    for paragraph in text.split(_BREAK):
        if paragraph and not paragraph.isspace():
            parts.append(TextPart(start, paragraph))
        start += len(paragraph) + len(_BREAK)


def without(content: Content, cuts: list[tuple[int, int]]) -> Content:
    """The content less some ranges of its text, which are in order and split no span."""
    pieces = []
    spans = []
    waiting = content.spans[::-1]
    position = 0
    removed = 0
    for start, end in [*cuts, (len(content.text), len(content.text))]:
        pieces.append(content.text[position:start])
        while waiting and waiting[-1].start < end:
            span = waiting.pop()
            if span.start < start:
                spans.append(replace(span, start=span.start - removed, end=span.end - removed))
        position = end
        removed += end - start

    text = "".join(pieces).rstrip()
    old_headings = [heading for heading in content.first_release_headings if heading in text]
    return replace(content, text=text, spans=spans, first_release_headings=old_headings)
