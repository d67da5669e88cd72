"""Scope, as a set of roots. A seed adds a root of every sort, so that the scope option can change later."""

from crawler.rules.urls import domain_of, origin_of, plain_escapes

_MAX_FOLDERS = 20


def folder_of(seed: str) -> str:
    """The prefix that a seed stands for: /docs, /docs/ and /docs/intro.html all give /docs/."""
    path = seed.partition("?")[0]
    folder, _, last = path.rpartition("/")
    return f"{path}/" if last and "." not in last else f"{folder}/"


def roots_of_seed(seed: str) -> set[str]:
    origin = origin_of(seed)
    return {origin, domain_of(origin), _folders(folder_of(seed))[-1]}


def roots_for(url: str, scope: str) -> list[str]:
    """The URL is within `scope` if the crawl has any of these roots."""
    if scope == "prefix":
        return _folders(url.partition("?")[0].removesuffix("/") + "/")
    return [domain_of(origin_of(url)) if scope == "domain" else origin_of(url)]


def _folders(path: str) -> list[str]:
    parts = plain_escapes(path).split("/", 3 + _MAX_FOLDERS)
    return ["/".join(parts[:end]) + "/" for end in range(3, len(parts))]
