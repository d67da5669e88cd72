"""Tell a PDF's headings, and its table of contents, from its text alone."""

import re
from collections.abc import Iterator

from crawler.core.blocks import Span

PAGE_BREAK = "\f"  # Each page of a PDF ends in one.

_LINE = re.compile(r"[^\n\f]+")
_LONGEST_HEADING = 90  # Characters.
_LONGEST_CONTENTS_LINE = 300
_LEADER = " \t.·…_,-–"  # What may stand between a title and its page number.
_PAGE_NUMBER = re.compile(r"(?<=[\s.·…_])(?:\d{1,4}|[ivx]{1,6})$")
_NUMBERED = re.compile(r"(?:(?:Chapter|Appendix) \w{1,3}[.:]?|\d{1,2}(?:\.\d{1,2}){1,4}\.?) +[^\W\d_]")
_LEADING_NUMBER = re.compile(r"^(?:(?:Chapter|Appendix) )?[\d.]+:? +")


def pdf_headings(text: str) -> Iterator[Span]:
    """Each line that is numbered as a heading, or that an earlier table of contents lists."""
    listed = set()
    seen = set()  # A running head repeats its chapter's heading.
    for match in _LINE.finditer(text):
        line = match[0].strip()
        title = contents_title(line)
        if title:
            listed.add(_LEADING_NUMBER.sub("", title))
        elif len(line) <= _LONGEST_HEADING and line not in seen:
            is_numbered = _NUMBERED.match(line) and line.split()[-1][-1] not in ".,;"
            if is_numbered or _LEADING_NUMBER.sub("", line) in listed:
                seen.add(line)
                yield Span(match.start(), match.end(), "heading")


def contents_title(line: str) -> str | None:
    """If a line ends in a page number, as those of a table of contents or an index do, what stands before that."""
    if len(line) > _LONGEST_CONTENTS_LINE:
        return None
    number = _PAGE_NUMBER.search(line, max(len(line) - 6, 0))
    if not number:
        return None
    title = line[: number.start()].rstrip(_LEADER)
    return title if 0 < len(title) <= _LONGEST_HEADING else None
