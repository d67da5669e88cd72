"""Find the parts of a page's text that say nothing of its own.

/search?q=pears&page=3 says "No results for pears. Page 3. Made at 12:04:07". No other page has that text, yet nothing
in it is new: "pears" and "3" are *echoes* of its URL, and the time is *noise*, as dates and request ids are.

The novelty rule takes both out before it asks whether it has seen a page's content.
"""

import re
import time
from collections.abc import Iterable
from urllib.parse import unquote_plus

from crawler.rules.urls import path_and_query

_WORD = re.compile(r"[^\W\d_]{3,}")
_INTEGER = re.compile(r"\d{1,18}", re.ASCII)
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*", re.ASCII)
_GROUPED_BY_THOUSANDS = re.compile(r"\d{1,3}(?:[.,]\d{3})+")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_NOISE = re.compile(
    r"""
    \b\d{4}-\d\d(?:-\d\d)?                                       # 2026-03-09
    | \b\d\d?[./]\d\d?[./]\d{2,4}\b                              # 9.3.2026
    | \b\d\d?(?:st|nd|rd|th|\.)? \s [^\W\d]{3,9} \s [12]\d{3}\b  # 9th March 2026
    | \b[^\W\d]{3,9} \s \d\d?, \s [12]\d{3}\b                    # March 9, 2026
    | \d\d?:\d\d:\d\d(?:\.\d+)?                                  # A clock. One without seconds is seldom new.
    | \b1\d{9}(?:\d{3}|\.\d+)?\b                                 # Unix time.
    | \b\d+\.\d+\s?(?:s|secs?|seconds)\b | \b[\d.]+\s?ms\b       # How long the page took to make.
    | \b(?=[\d-]*[a-f])[\da-f-]{8,}\b                            # A request id in hexadecimal,
    | \b(?=[a-z]*\d)[\da-z]{16,}\b                               # or in any letters and digits.
    """,
    re.IGNORECASE | re.VERBOSE,
)
_YEAR_IN_URL = re.compile(
    r"""
    (?<!\d) ([12]\d{3}) [-/_] (?:0?[1-9]|1[0-2]) (?!\d)  # 2031/01
    | \b(?:year|y)=([12]\d{3})\b                         # year=2031
    """,
    re.IGNORECASE | re.VERBOSE,
)

_MAX_ECHOED_WORDS = 40
_MAX_PAGE_NUMBERS = 4  # How many of a URL's numbers are tried as its page number.
_PAGE_SIZES = (5, 10, 12, 15, 16, 18, 20, 24, 25, 30, 32, 36, 40, 48, 50, 60, 100)
_YEARS = range(1500, 2500)
# How far from today a site may have real records.
_YEARS_AHEAD = 5
_YEARS_BACK = 150


def without_digits(text: str) -> str:
    return text.translate(_NO_DIGITS)


def without_noise(text: str) -> str:
    """The text less its dates, clocks, timings and request ids."""
    return _NOISE.sub(" ", text)


def echoed_words(url: str) -> list[str]:
    """The words of the URL's path and query, in lower case. The longest come first, so none is cut out of another."""
    target = unquote_plus(path_and_query(url)).lower()
    words = set(_WORD.findall(target))
    longest_first = sorted(words, key=lambda word: (-len(word), word))
    return longest_first[:_MAX_ECHOED_WORDS]


def echoed_numbers(url: str, links: Iterable[str]) -> set[int]:
    """The numbers that a page could show just because of its URL: those in the URL, and those of a pager."""
    in_url = _integers_in(url)
    numbers = set(in_url)
    for number in in_url[:_MAX_PAGE_NUMBERS]:
        numbers.update(_pager_numbers(number))

    shape = without_digits(url)
    for link in links:
        if without_digits(link) == shape:  # Another page of the same list.
            numbers.update(_integers_in(link))
    return numbers


def figures_in(line: str, echoes: set[int]) -> tuple[str, ...]:
    """The figures in a line, less noise, years and `echoes`."""
    figures = []
    for figure in _FIGURE.findall(_NOISE.sub(" ", line)):
        digits = figure
        if _GROUPED_BY_THOUSANDS.fullmatch(figure):
            digits = re.sub(r"[.,]", "", figure)
        if _INTEGER.fullmatch(digits):
            number = int(digits)
            if number in echoes or number in _YEARS:
                continue
        figures.append(figure)
    return tuple(figures)


def names_its_number(url: str, path: str) -> bool:
    """Whether a file, such as a comic's strip or a scanned page, is named after the last number of a page's URL."""
    in_url = _integers_in(url)
    in_file_name = _INTEGER.findall(path.rpartition("/")[2])
    if not in_url or not in_file_name:
        return False
    return in_url[-1] == int(in_file_name[-1])


def is_far_in_time(url: str, now: float) -> bool:
    """Whether the URL has a date of which no site has records. Any figures on such a page are worked out from it."""
    match = _YEAR_IN_URL.search(path_and_query(url))
    if not match:
        return False
    year = int(match[1] or match[2])
    this_year = time.gmtime(now).tm_year
    return year < this_year - _YEARS_BACK or year > this_year + _YEARS_AHEAD


def _pager_numbers(number: int) -> list[int]:
    """What a list may show if `number` is its page number or its offset, as in "showing 61 to 90"."""
    numbers = [number - 1, number + 1]
    for size in _PAGE_SIZES:
        start = (number - 1) * size
        end = start + size
        numbers += (start, start + 1, end)  # Pages count from 1,
        numbers += (end + 1, end + size)  # or from 0,
        numbers.append(number + size)  # or it is an offset.
    return numbers


def _integers_in(url: str) -> list[int]:
    target = unquote_plus(path_and_query(url))
    return [int(digits) for digits in _INTEGER.findall(target)]
