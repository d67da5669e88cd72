"""Treat two hosts whose names differ only by `www.` as one site, if they serve the same thing.

A crawl of example.org meets a link to www.example.org/about. As another site, that page would be missed or stored
twice. Yet some hosts do serve different things under the two names.

So a page is fetched under both names and compared. If it is the same, the other host is a *twin*, and its URLs are
recorded under the crawl's own origin. In this module, `twins` maps each twin's origin to the one that it stands for.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from crawler.core.records import Link
from crawler.rules.urls import is_address, origin_of, split_origin
from crawler.rules.walls import words_of

# The share of their words that two copies of a page have in common.
_MIN_SHARED = 0.8
_MIN_SHARED_UNDER_ONE_TITLE = 0.3


def twins_of(origin: str) -> list[str]:
    """The origins that this one may be a twin of."""
    name, _ = split_origin(origin)
    if is_address(name):
        return []

    scheme, _, authority = origin.partition("://")
    other = authority.removeprefix("www.") if authority.startswith("www.") else f"www.{authority}"
    origins = [f"https://{other}"]  # Even a plain http link may be meant for an https site.
    if scheme == "http":
        origins.append(f"http://{other}")
    return origins


def moved_to(url: str, origin: str) -> str:
    """The same path and query on another origin."""
    return origin + url.removeprefix(origin_of(url))


def as_recorded(url: str, twins: Mapping[str, str]) -> str:
    """The URL under which a crawl keeps a page."""
    if not twins or not url.startswith(("http://", "https://")):
        return url
    home = twins.get(origin_of(url))
    return moved_to(url, home) if home else url


def as_followed(links: list[Link], twins: Mapping[str, str]) -> list[Link]:
    """A page's links, with those to a twin leading where the crawl went for them. Files are tested where they are."""
    if not twins:
        return links
    followed = []
    for link in links:
        if link.kind == "internal":
            followed.append(replace(link, url=as_recorded(link.url, twins)))
        else:
            followed.append(link)
    return followed


def is_same_page(title: str | None, text: str, other_title: str | None, other_text: str) -> bool:
    """Whether two hosts gave the same page. It may name its own host, or show other teasers on each load."""
    words = words_of(f"{title} {text}") - {"www"}
    other_words = words_of(f"{other_title} {other_text}") - {"www"}
    has_same_title = bool(title) and title == other_title
    min_shared = _MIN_SHARED_UNDER_ONE_TITLE if has_same_title else _MIN_SHARED
    return len(words & other_words) >= min_shared * len(words | other_words)
