"""Take out of a page's text what says nothing of its own: echoes of its URL, dates, times and request ids."""

import re
import time
from collections.abc import Iterable
from urllib.parse import unquote_plus

from crawler.rules.urls import path_and_query

_WORD = re.compile(r"[^\W\d_]{3,}")
_INTEGER = re.compile(r"\d{1,18}", re.ASCII)
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*", re.ASCII)
_THOUSANDS = re.compile(r"\d{1,3}(?:[.,]\d{3})+")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_NOISE = re.compile(
    r"""(?ix) \b\d{4}-\d\d(?:-\d\d)? | \b\d\d?[./]\d\d?[./]\d{2,4}\b  # A date.
    | \b\d\d?(?:st|nd|rd|th|\.)?\s[^\W\d]{3,9}\s[12]\d{3}\b | \b[^\W\d]{3,9}\s\d\d?,\s[12]\d{3}\b  # In words.
    | \d\d?:\d\d:\d\d(?:\.\d+)? | \b1\d{9}(?:\d{3}|\.\d+)?\b  # A clock. One without seconds is seldom new.
    | \b\d+\.\d+\s?(?:s|secs?|seconds)\b | \b[\d.]+\s?ms\b  # How long the page took to make.
    | \b(?=[\d-]*[a-f])[\da-f-]{8,}\b | \b(?=[a-z]*\d)[\da-z]{16,}\b  # A request id."""
)
_DATE_IN_URL = re.compile(r"(?i)(?<!\d)([12]\d{3})[-/_](?:0?[1-9]|1[0-2])(?!\d)|\b(?:year|y)=([12]\d{3})\b")
_PAGE_SIZES = (5, 10, 12, 15, 16, 18, 20, 24, 25, 30, 32, 36, 40, 48, 50, 60, 100)
_YEARS = range(1500, 2500)
_YEARS_AHEAD = 5
_YEARS_BACK = 150


def without_digits(text: str) -> str:
    return text.translate(_NO_DIGITS)


def echoed_words(url: str) -> list[str]:
    """In lower case, and the longest first, so that no word is cut out of another."""
    words = set(_WORD.findall(unquote_plus(path_and_query(url)).lower()))
    return sorted(words, key=lambda word: (-len(word), word))[:40]


def echoed_numbers(url: str, links: Iterable[str]) -> set[int]:
    """Those of its URL; those of its links to URLs of the same shape, as in a pager; and "showing 61 to 90"."""
    own = _integers(url)
    numbers = set(own)
    for number in own[:4]:
        numbers.update((number - 1, number + 1))
        for size in _PAGE_SIZES:
            start = (number - 1) * size
            numbers.update((start, start + 1, start + size, start + size + 1, start + 2 * size, number + size))
    shape = without_digits(url)
    for link in links:
        if without_digits(link) == shape:
            numbers.update(_integers(link))
    return numbers


def figures_in(line: str, echoes: set[int]) -> tuple[str, ...]:
    """The figures that a line holds of its own."""
    figures = []
    for figure in _FIGURE.findall(_NOISE.sub(" ", line)):
        plain = re.sub(r"[.,]", "", figure) if _THOUSANDS.fullmatch(figure) else figure
        if _INTEGER.fullmatch(plain) and (int(plain) in echoes or int(plain) in _YEARS):
            continue
        figures.append(figure)
    return tuple(figures)


def names_its_number(url: str, path: str) -> bool:
    """Whether a file, such as a comic's strip or a scanned page, is named after the last number of a page's URL."""
    own = _integers(url)[-1:]
    name = path.rpartition("/")[2]
    return bool(own) and own == [int(digits) for digits in _INTEGER.findall(name)][-1:]


def without_noise(text: str) -> str:
    return _NOISE.sub(" ", text)


def is_far_in_time(url: str, now: float) -> bool:
    """Whether its URL has a date of which no site has records. Any figures on such a page are worked out from it."""
    date = _DATE_IN_URL.search(path_and_query(url))
    if not date:
        return False
    years_ahead = int(date[1] or date[2]) - time.gmtime(now).tm_year
    return not -_YEARS_BACK <= years_ahead <= _YEARS_AHEAD


def _integers(url: str) -> list[int]:
    return [int(digits) for digits in _INTEGER.findall(unquote_plus(path_and_query(url)))]
