"""A page's outline: its headings and the terms that it defines, each of which begins a section."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from crawler.core.records import Content
from crawler.features.search.index.languages import Language
from crawler.features.search.index.pdf_headings import pdf_headings
from crawler.features.search.index.words import FLAG, folded, lowered

_MOST_ENTRIES = 5000
_LONGEST_LABEL = 150  # Characters.
_NUMBER = re.compile(r"(?:(?:Chapter|Appendix|Part) )?(?:\d+|[A-Z]|[IVX]+)(?:(?:\.\d+)+\.?|\.)\s+")  # As in "19.5. ".
_NAME = re.compile(r"[\w.:+#-]+")
_SIGNATURE = re.compile(r"(?:[\w*&:<>,]+ [*&]*){0,5}@?(?P<name>[\w.:]+)[(\[]")  # As in "int *open(".
_LEADING_NAME = re.compile(r"(?P<name>[\w.:-]+?)(?:$|: |, [\w.]+[_.]| [(=<\[])")  # As in "work_mem (integer)".
_TRAILING_NAME = re.compile(r"(?:\S+ ){1,4}[*&]*(?P<name>[\w.:]+)")  # As in "class Model".
# A line such as "-m <msg>, --message=<msg>", which has no anchor in most manuals.
_FLAG_LINE = re.compile(r"\n(--?[A-Za-z][\w-]*(?:(?:[=,\[]| [<\[-])[^\n]{0,80}| \S{1,30})?)(?=\n)")
# The key of a table's row: a name or a function's, and not just any word.
_ROW_KEY = re.compile(r"(?m)^(?:([A-Za-z]\w*[_.]\w[\w.]*)(?=\t|$| ?\()|([A-Za-z]\w*) ?\((?= |\)))")
_FLAG_START = re.compile(r"(?<![^\s,])-")


class Entry(NamedTuple):
    """A heading or a term."""

    start: int  # In the page's text.
    label: str
    anchor: str
    stems: str  # Of a heading without its number, or of a term's name.
    names: list[str]  # Those that it defines, without case or accents.
    is_heading: bool


class Outline(Struct, frozen=True, array_like=True, gc=False):
    """The entries as they are stored, by their numbers. It is not compressed, because every result reads it."""

    starts: list[int] = []
    stems: str = ""  # A line for each, with a space on either side of each stem.
    names: str = ""  # Likewise.
    labels: list[str] = []
    anchors: list[str] = []

    @classmethod
    def of(cls, entries: list[Entry]) -> "Outline":
        return cls(
            starts=[entry.start for entry in entries],
            stems="".join([f" {entry.stems} \n" for entry in entries]),
            names="".join([f" {' '.join(entry.names)} \n" for entry in entries]),
            labels=[entry.label for entry in entries],
            anchors=[entry.anchor for entry in entries],
        )


def outline_entries(content: Content, language: Language, *, is_pdf: bool) -> list[Entry]:
    text = content.text
    entries = []
    for span in content.spans:
        if span.role == "heading":
            entries.append(_heading(span.start, text[span.start : span.end], span.anchor, language))
        elif span.role == "term":
            entries.append(_term(span.start, text[span.start : span.end], span.anchor, language))

    marked = len(entries)
    entries += [_heading(start, label, "", language) for start, label in _unmarked_headings(content, is_pdf=is_pdf)]
    entries += _flag_entries(content, language)
    if len(entries) > marked:
        by_start = {entry.start: entry for entry in reversed(entries)}
        entries = sorted(by_start.values())
    return entries[:_MOST_ENTRIES]


def row_names(content: Content) -> set[str]:
    """The names with which the rows of tables begin. Such a table lists settings, fields or functions."""
    names: set[str] = set()
    for span in content.spans:
        if span.role == "table":
            names.update(name or function for name, function in _ROW_KEY.findall(content.text[span.start : span.end]))
    return {folded(lowered(name)) for name in names if len(name) <= _LONGEST_LABEL}


def _unmarked_headings(content: Content, *, is_pdf: bool) -> Iterator[tuple[int, str]]:
    if is_pdf:
        yield from pdf_headings(content.text)

    position = 0
    lines = f"\n{content.text}\n" if content.first_release_headings else ""
    for heading in content.first_release_headings:
        start = lines.find(f"\n{heading}\n", position)
        if start >= 0:
            yield start, heading
            position = start + 1


def _heading(start: int, text: str, anchor: str, language: Language) -> Entry:
    label = _label(text)
    number = _NUMBER.match(label)
    words = label[number.end() :] if number else label

    names = _flags_in(words)
    name = words.removesuffix("()")
    if not names and " " not in name and _NAME.fullmatch(name):
        names = _with_endings(name)
    return Entry(start, label, anchor, language.stems(words), names, is_heading=True)


def _term(start: int, text: str, anchor: str, language: Language) -> Entry:
    label = _label(text)
    flags = _flags_in(label)
    if flags:
        return Entry(start, label, anchor, language.stems(" ".join(flags)), flags, is_heading=False)

    name = _defined_name(label, anchor)
    if not name:
        return Entry(start, label, anchor, language.stems(label), [], is_heading=False)
    return Entry(start, label, anchor, language.stems(name), _with_endings(name), is_heading=False)


def _defined_name(label: str, anchor: str) -> str | None:
    """The name in a term, which may be a whole signature. Its anchor often has it in full, with its class."""
    match = _SIGNATURE.match(label) or _LEADING_NAME.match(label)
    if not match:
        match = _TRAILING_NAME.fullmatch(label.partition(" = ")[0].partition(": ")[0])
        if not match or not anchor.endswith(match["name"]):
            return None
    name = match["name"]
    return anchor if anchor.endswith(f".{name}") else name


def _flag_entries(content: Content, language: Language) -> list[Entry]:
    if "\n-" not in content.text:
        return []
    code = [range(span.start, span.end) for span in reversed(content.spans) if span.role == "code"]
    entries: list[Entry] = []
    for line in _FLAG_LINE.finditer(content.text):
        if len(entries) == _MOST_ENTRIES:
            break
        while code and code[-1].stop <= line.start(1):
            code.pop()
        if not code or line.start(1) not in code[-1]:
            entries.append(_term(line.start(1), line[1], "", language))
    return entries


def _flags_in(label: str) -> list[str]:
    if not label.startswith("-"):
        return []
    flags = (FLAG.match(label, dash.start()) for dash in _FLAG_START.finditer(label))
    return [flag[0].lower() for flag in flags if flag]


def _with_endings(name: str) -> list[str]:
    """Such as os.path.join, path.join and join."""
    name = folded(lowered(name)).rstrip(".:").replace(" ", "")
    names = [name]
    for separator in re.finditer(r"(?<=\w)(?:\.|::)(?=[^\W\d])", name):
        names.append(name[separator.end() :])
    return names


def _label(text: str) -> str:
    return " ".join(text[:_LONGEST_LABEL].split())
