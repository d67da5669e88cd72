"""Tell a trap from a big site.

/calendar/2031/01 links to /calendar/2031/02, and so on for ever. That is a *trap*: a space of URLs that keeps
generating more of itself and leads to nothing new. A shop with a million products looks much the same, so no limit
on depth or size will do.

A page with nothing new is *stale* (see `novelty`), and a URL's `staleness` counts the stale pages in a row that led to
it. What a page with content or a sitemap names is a finite list, and so is what those pages name in turn. Only URLs
beyond that are *generated*. They go last, and their stale pages add to the score of their pattern, such as
/calendar/*/**. Any page with content takes from the score. When it passes its limit, the pattern is *parked*: its
generated URLs are skipped.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote_plus

from crawler.rules.urls import origin_of, path_and_query

GENERATED = 2  # The least `staleness` of a generated URL.

# An ordinary stale page adds 1 to a score.
STRONG = 3.0  # What a page adds that only a trap would have.
DOUBTFUL = 0.1  # What a page adds that may have content.
CREDIT = 10.0  # What a page with content takes off.
DEAD_END = 0.25  # The share that goes to the pattern which led to a page, rather than to its own.
_PATTERN_LIMIT = 300.0
_SITE_LIMIT = 2000.0  # For traps that never use the same pattern twice.

_PATTERN_SEGMENTS = 2  # How many segments of a path its pattern tells apart.
_MAX_LITERAL_SEGMENT = 40  # Characters.
_VARIABLE_SEGMENT = re.compile(r"\d|'")  # A pattern is shown in single quotes, so it must not hold one.
_SUSPECT_REPEATS = 4

_MIN_FILTERS = 2
_MIN_NARROWING_LINKS = 2
_SLASHES_OF_DEEP_URL = 5  # As in https://example.org/shop/red/wool.
_PAGING_PARAMETER = re.compile(r"p|pg|page\w*|start|offset", re.IGNORECASE)
_LIST_SEPARATOR = re.compile(r"[,|+;~ ]")
_LIST_INDEX = re.compile(r"[\d\[\]]")


class _UrlParts(NamedTuple):
    """What a URL selects, in whatever order it says so."""

    folders: list[str]  # The plain segments of its path.
    filters: set[str]  # The values in its query and in any segment that is a list, less a page number.

    @property
    def terms(self) -> set[str]:
        return self.filters.union(self.folders)


def pattern_of(url: str) -> str:
    """The pattern under which a URL is scored, such as https://example.org/events/*/** or .../search?*."""
    origin = origin_of(url)
    path, question_mark, _ = url[len(origin) + 1 :].partition("?")
    segments = path.split("/", _PATTERN_SEGMENTS)

    pattern = []
    for segment in segments[:_PATTERN_SEGMENTS]:
        is_variable = len(segment) > _MAX_LITERAL_SEGMENT or _VARIABLE_SEGMENT.search(segment) is not None
        pattern.append("*" if is_variable else segment)
    if len(segments) > _PATTERN_SEGMENTS:
        pattern.append("**")
    elif not question_mark:  # With no query, it is the last segment that varies.
        pattern[-1] = "*"

    query = "?*" if question_mark else ""
    return f"{origin}/{'/'.join(pattern)}{query}"


def site_pattern(url: str) -> str:
    """The pattern that takes in the URL's whole site."""
    return origin_of(url) + "/**"


def limit_for(pattern: str) -> float:
    """The score at which a pattern is parked."""
    return _SITE_LIMIT if pattern == site_pattern(pattern) else _PATTERN_LIMIT


def repeats_itself(url: str) -> bool:
    """Whether a path segment or query pair comes four times, as relative links on a catch-all page make it."""
    parts = re.split(r"[/?&]", path_and_query(url))
    repeated = [part for part, count in Counter(parts).items() if count >= _SUSPECT_REPEATS]
    return any(len(part) > 1 and not part.isdigit() for part in repeated)


def generates_more(url: str, links: Sequence[str]) -> bool:
    """Whether a page leads on to more of its kind. A day that only links back to its month does not."""
    pattern = pattern_of(url)
    slashes = url.count("/")
    return any(link != url and link.count("/") >= slashes and pattern_of(link) == pattern for link in links)


def may_be_filtered(url: str) -> bool:
    """A cheap test that spares most pages `is_filtered_list`."""
    return "?" in url or url.count("/") >= _SLASHES_OF_DEEP_URL or bool(_LIST_SEPARATOR.search(url))


def is_filtered_list(url: str, canonical: str | None, links: Sequence[str]) -> bool:
    """Whether a page is a list under a set of filters, such as /shop?colour=red&size=m, with links that add more."""
    parts = _parts_of(url)
    terms = parts.terms
    has_wider_canonical = canonical is not None and _parts_of(canonical).terms < terms
    has_filters = (
        len(parts.filters) >= _MIN_FILTERS or has_wider_canonical or _has_folders_as_filters(url, parts.folders, links)
    )
    if not has_filters:
        return False
    narrowing_links = [link for link in links if len(link) > len(url) and _parts_of(link).terms > terms]
    return len(narrowing_links) >= _MIN_NARROWING_LINKS


def _has_folders_as_filters(url: str, folders: list[str], links: Sequence[str]) -> bool:
    """Whether the page links to its own path less a middle folder, as /shop/red/wool does to /shop/wool.

    A tree lets a visitor go up, but only a set of filters allows that.
    """
    origin = origin_of(url)
    shortened: set[str] = set()
    for index in range(1, len(folders) - 1):
        other_folders = folders[:index] + folders[index + 1 :]
        shorter_url = "/".join([origin, *other_folders])
        shortened.update((shorter_url, f"{shorter_url}/"))
    return not shortened.isdisjoint(links)


def _parts_of(url: str) -> _UrlParts:
    path, _, query = path_and_query(url).partition("?")
    folders = []
    filters: set[str] = set()

    for segment in path.split("/"):
        if not segment:
            continue
        values = _LIST_SEPARATOR.split(unquote_plus(segment))
        if len(values) > 1:
            filters.update(values)
        else:
            folders.append(segment)

    for pair in query.split("&"):
        if not pair:
            continue
        name, _, listed = unquote_plus(pair).partition("=")
        if not _PAGING_PARAMETER.fullmatch(name):
            list_name = _LIST_INDEX.sub("", name)  # f[0] and f[1] are places in one list.
            filters.update(f"{list_name}={value}" for value in _LIST_SEPARATOR.split(listed))
    return _UrlParts(folders, filters)
