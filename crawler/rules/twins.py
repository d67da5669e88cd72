"""Two hosts whose names differ only by `www.` are one site, if they serve the same thing."""

from collections.abc import Mapping

from msgspec.structs import replace

from crawler.core.records import Link
from crawler.rules.urls import is_address, origin_of, split_origin
from crawler.rules.walls import words_of

_LEAST_SHARED = 0.8
_LEAST_SHARED_UNDER_ONE_TITLE = 0.3


def twins_of(origin: str) -> list[str]:
    """The origins that it may stand for. A plain http link may be meant for an https site."""
    scheme, _, authority = origin.partition("://")
    if is_address(split_origin(origin)[0]):
        return []
    other = authority.removeprefix("www.") if authority.startswith("www.") else f"www.{authority}"
    return [f"https://{other}", f"http://{other}"] if scheme == "http" else [f"https://{other}"]


def moved_to(url: str, origin: str) -> str:
    return origin + url.removeprefix(origin_of(url))


def as_recorded(url: str, twins: Mapping[str, str]) -> str:
    """The address under which a crawl keeps a page. `twins` has the origin that each twin stands for."""
    if not twins or not url.startswith(("http://", "https://")):
        return url
    home = twins.get(origin_of(url))
    return moved_to(url, home) if home else url


def as_followed(links: list[Link], twins: Mapping[str, str]) -> list[Link]:
    """A page's links, with those to a twin leading where the crawl went for them. Files are tested where they are."""
    if not twins:
        return links
    return [replace(link, url=as_recorded(link.url, twins)) if link.kind == "internal" else link for link in links]


def is_same_page(title: str | None, text: str, other_title: str | None, other_text: str) -> bool:
    """A page may name its own host, or show other teasers on each load."""
    words = words_of(f"{title} {text}") - {"www"}
    other_words = words_of(f"{other_title} {other_text}") - {"www"}
    least = _LEAST_SHARED_UNDER_ONE_TITLE if title and title == other_title else _LEAST_SHARED
    return len(words & other_words) >= least * len(words | other_words)
