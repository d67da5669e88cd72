"""Tell a trap from a big site. A trap is a space of URLs that keeps generating more of itself and leads to nothing new.

A URL's `staleness` counts the stale pages in a row that led to it. What a page with content or a sitemap names is a
finite list, and so is what those pages name in turn. Only URLs beyond that are generated: they go last, their stale
pages add to their pattern's score, and they are parked when that passes its limit. Any page with content takes from
the score.
"""

import re
from collections import Counter
from collections.abc import Sequence
from urllib.parse import unquote_plus

from crawler.rules.urls import origin_of, path_and_query

GENERATED = 2  # The least `staleness` of a generated URL.
CREDIT = 10.0  # What a page with content takes off a score.
STRONG = 3.0  # What a page adds that only a trap would have, in place of 1.
DOUBTFUL = 0.1  # What a page adds that may have content.
DEAD_END = 0.25  # The share that goes to the pattern which led to a page, rather than to its own.
_LIMIT = 300.0
_SITE_LIMIT = 2000.0  # For traps that never use the same pattern twice.
_NUMBERED = re.compile(r"\d|'")
_PAGING = re.compile(r"(?i)p|pg|page\w*|start|offset")
_LIST_MARK = re.compile(r"[,|+;~ ]")


def pattern_of(url: str) -> str:
    """Such as https://example.org/events/*/** or https://example.org/search?*."""
    origin = origin_of(url)
    path, mark, _ = url[len(origin) + 1 :].partition("?")
    parts = path.split("/", 2)
    kept = ["*" if _NUMBERED.search(part) or len(part) > 40 else part for part in parts[:2]]
    if len(parts) > 2:
        kept.append("**")
    elif not mark:
        kept[-1] = "*"
    return f"{origin}/{'/'.join(kept)}{mark and '?*'}"


def site_pattern(url: str) -> str:
    return origin_of(url) + "/**"


def limit_for(pattern: str) -> float:
    return _SITE_LIMIT if pattern == site_pattern(pattern) else _LIMIT


def repeats_itself(url: str) -> bool:
    """Whether a path segment or query pair comes four times, as relative links on a catch-all page make it."""
    parts = re.split(r"[/?&]", path_and_query(url))
    return any(count >= 4 and len(part) > 1 and not part.isdigit() for part, count in Counter(parts).items())


def generates_more(url: str, links: Sequence[str]) -> bool:
    """Whether a page leads on to more of its kind. A day that only links back to its month does not."""
    pattern = pattern_of(url)
    steps = url.count("/")
    return any(link != url and link.count("/") >= steps and pattern_of(link) == pattern for link in links)


def may_be_filtered(url: str) -> bool:
    """A quick no for most pages."""
    return "?" in url or url.count("/") >= 5 or bool(_LIST_MARK.search(url))


def is_filtered_list(url: str, canonical: str | None, links: Sequence[str]) -> bool:
    """Whether a page is a list under a set of filters, which offers to add more of them."""
    folders, filters = _parts_of(url)
    own = {*folders, *filters}
    has_bare_canonical = canonical is not None and _all_parts(canonical) < own
    if len(filters) < 2 and not has_bare_canonical and not _has_folders_as_filters(url, folders, links):
        return False
    wider = [link for link in links if len(link) > len(url) and _all_parts(link) > own]
    return len(wider) >= 2


def _has_folders_as_filters(url: str, folders: list[str], links: Sequence[str]) -> bool:
    """A tree lets a visitor go up, but only a set of filters lets one take a step out of the middle."""
    origin = origin_of(url)
    shorter = {"/".join([origin, *folders[:at], *folders[at + 1 :]]) for at in range(1, len(folders) - 1)}
    return not shorter.isdisjoint(links) or not {f"{each}/" for each in shorter}.isdisjoint(links)


def _parts_of(url: str) -> tuple[list[str], set[str]]:
    """The plain steps of its path; and the values of its query and of any step that is a list, less a page number."""
    path, _, query = path_and_query(url).partition("?")
    folders = []
    filters = set[str]()
    for step in filter(None, path.split("/")):
        values = _LIST_MARK.split(unquote_plus(step))
        if len(values) > 1:
            filters.update(values)
        else:
            folders.append(step)
    for pair in filter(None, query.split("&")):
        name, _, value = unquote_plus(pair).partition("=")
        if not _PAGING.fullmatch(name):
            group = re.sub(r"[\d\[\]]", "", name)  # f[0] and f[1] are places in one list.
            filters.update(f"{group}={each}" for each in _LIST_MARK.split(value))
    return folders, filters


def _all_parts(url: str) -> set[str]:
    folders, filters = _parts_of(url)
    return {*folders, *filters}
