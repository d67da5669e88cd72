"""A page's outline: its headings and the terms that it defines, each of which begins a section."""

import re
from collections.abc import Iterator

from msgspec import Struct

from crawler.core.blocks import Span
from crawler.core.records import Content
from crawler.features.search.index.definitions import flag_lines, names_in_heading, names_in_term
from crawler.features.search.index.languages import Language
from crawler.features.search.index.pdf_headings import pdf_headings

_MOST_ENTRIES = 5000
_LONGEST_LABEL = 150  # Characters.
_MOST_WORDS_IN_TAG = 4  # A longer heading is found by its words alone.
_NUMBER = re.compile(r"(?:(?:Chapter|Appendix|Part) )?(?:\d+|[A-Z]|[IVX]+)(?:(?:\.\d+)+\.?|\.) ")  # As in "19.5. ".


class Outline(Struct, frozen=True, array_like=True, gc=False):
    """A page's entries, by their numbers. It is stored, and not compressed because every result reads it."""

    starts: list[int] = []  # In the page's text.
    labels: list[str] = []
    anchors: list[str] = []
    # A line for each entry, with a space on either side of each item.
    stems: str = ""  # Of a heading without its number, or of a term's name.
    names: str = ""  # Those that it defines, without case or accents.


def outline_of(content: Content, language: Language, *, is_pdf: bool) -> tuple[Outline, set[str]]:
    """A page's outline, and the tags for its short headings and its names."""
    spans = _entry_spans(content, is_pdf=is_pdf)
    text = content.text
    labels = [_label(text[span.start : span.end]) for span in spans]

    stem_lines = []
    name_lines = []
    tags = set()
    for span, label in zip(spans, labels, strict=True):
        if span.role == "heading":
            number = _NUMBER.match(label) if "." in label else None
            words = label[number.end() :] if number else label
            names = names_in_heading(words)
        else:
            words, names = names_in_term(label, span.anchor)

        stems = language.stems(words)
        stem_lines.append(f" {stems} \n")
        name_lines.append(f" {' '.join(names)} \n" if names else "\n")
        if names:
            tags.update([f"name:{name}" for name in names])
        if stems.count(" ") < _MOST_WORDS_IN_TAG and (span.role == "heading" or not names):
            tags.add(f"heading:{stems}")

    outline = Outline(
        starts=[span.start for span in spans],
        labels=labels,
        anchors=[span.anchor for span in spans],
        stems="".join(stem_lines),
        names="".join(name_lines),
    )
    return outline, tags


def _label(text: str) -> str:
    if len(text) > _LONGEST_LABEL:
        text = text[:_LONGEST_LABEL] + "…"
    return " ".join(text.split())


def _entry_spans(content: Content, *, is_pdf: bool) -> list[Span]:
    """Those that the page's markup gives, and those that only its text shows."""
    spans = [span for span in content.spans if span.role in ("heading", "term")]
    unmarked = [*flag_lines(content), *_first_release_headings(content)]
    if is_pdf:
        unmarked += pdf_headings(content.text)
    if unmarked:
        by_start = {span.start: span for span in (*unmarked, *spans)}
        spans = [by_start[start] for start in sorted(by_start)]
    return spans[:_MOST_ENTRIES]


def _first_release_headings(content: Content) -> Iterator[Span]:
    """0.1.0 stored their words, but not their places."""
    lines = f"\n{content.text}\n" if content.first_release_headings else ""
    position = 0
    for heading in content.first_release_headings[:_MOST_ENTRIES]:
        start = lines.find(f"\n{heading}\n", position)
        if start >= 0:
            yield Span(start, start + len(heading), "heading")
            position = start + 1
