"""The forms in which the lines of different pages are compared."""

import re

_DAY = r"\d{1,2}(?:st|nd|rd|th|er|\.)?"
_MONTH = r"[^\W\d]{3,12}\.?"  # In any language.
_YEAR = r"(?:19|20)\d\d"
_DATES = (
    rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?",
    rf"\d\d?[-/.]\d\d?[-/.]{_YEAR}",
    rf"{_MONTH} {_DAY},? {_YEAR}",
    rf"{_DAY} (?:de )?{_MONTH},? (?:de )?{_YEAR}",
    rf"{_YEAR} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일]",
)
_TIME = r"(?:T|,? (?:at )?)\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?"
_DATE = re.compile(rf"(?:{'|'.join(_DATES)})(?:{_TIME})?")
_HAS_YEAR = re.compile(_YEAR).search
_LONGEST_DATED_LINE = 200
_ANY_DATE = "\0"  # No text has it.

_MOST_SHORT_WORDS = 5
_LONGEST_SHORT_LINE = 40


def lines_of(text: str) -> list[str]:
    """The lines that are not empty, with their white space evened out."""
    return [" ".join(line.split()) for line in text.split("\n") if line and not line.isspace()]


def may_have_date(text: str) -> bool:
    """A quick test of a text's first line. If it fails, `undated` gives None."""
    return _HAS_YEAR(text, 0, 2 * _LONGEST_DATED_LINE) is not None  # Its white space is not evened out yet.


def undated(line: str, previous: str) -> str | None:
    """A form of the line that stays the same when its date changes, or None if it has no date.

    A date that stands alone is known by the `previous` line, such as "Last update:", from the page's other dates.
    """
    if len(line) > _LONGEST_DATED_LINE or not _HAS_YEAR(line):
        return None
    form, dates = _DATE.subn(_ANY_DATE, line)
    if not dates:
        return None
    return f"{previous}\n{form}" if form == _ANY_DATE else form


def is_short(text: str) -> bool:
    """Whether it is a label or a value, rather than a sentence."""
    return len(text) <= _LONGEST_SHORT_LINE and len(text.split()) <= _MOST_SHORT_WORDS
