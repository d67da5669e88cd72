"""Turn a page's anchors into resolved and classified links."""

import re
from collections.abc import Callable, Iterable

from crawler.core.options import Options
from crawler.core.records import Link, LinkKind
from crawler.rules.urls import MAX_URL, domain_of, host_of, is_file, is_web, origin_of, resolve, without_query

_WEB_KINDS = frozenset(("internal", "internal_file", "external", "external_file"))
_MAX_FRAGMENT = 200
_MAX_NON_WEB_URL = 2000
_MAX_CACHE_SIZE = 100_000  # In entries.
_CHARACTERS_PER_ENTRY = 100  # A long href counts as several.

# The URL, its kind, and whether it is insecure. A plain tuple is the quickest to make and to unpack.
_Target = tuple[str, LinkKind, bool]
_Cache = dict[str, _Target]  # By the href as it is spelled, less its fragment.
_UNUSABLE: _Target = ("", "other", False)

# A path that neither resolving nor normalising would change, after any steps up.
_SEGMENT = r"[A-Za-z0-9_~-][A-Za-z0-9_~.-]*+"
_PLAIN_PATH = re.compile(
    rf"""
    (?P<start> / | (?>\.\./)*+ )
    (?P<segments> (?>{_SEGMENT}/)*+ (?:{_SEGMENT})? )
    """,
    re.VERBOSE,
)


def is_insecure(url: str, page_origin: str) -> bool:
    """Whether it is an http link on an https page, to the page's own host."""
    if not url.startswith("http:") or not page_origin.startswith("https:"):
        return False
    return origin_of(url).removeprefix("http:") == page_origin.removeprefix("https:")


def secured(url: str) -> str:
    """The https form of an http URL."""
    return "https" + url[len("http") :]


def is_trusted(origin: str, home: str) -> bool:
    """Whether credentials for `home` may be sent to `origin`. They go only there, and to its own https form."""
    return origin == home or (home.startswith("http:") and origin == secured(home))


def tests_links(options: Options) -> bool:
    """Whether a run tests more than its pages, and so their canonical and hreflang targets too."""
    return options.check_files or options.check_external


def followed(links: Iterable[Link]) -> list[str]:
    """The distinct web URLs that these links lead the crawler to, in order."""
    urls = [secured(link.url) if link.insecure else link.url for link in links if link.kind in _WEB_KINDS]
    return list(dict.fromkeys(urls))


class Linker:
    """Resolves, normalises and classifies the links of pages.

    Pages of a site share most of their links, so each href is resolved once and cached as widely as it keeps its
    meaning: "/about" for the whole origin, "next.html" for a folder, and "?page=2" for one page.
    """

    def __init__(self, normalise: Callable[[str], str], by_domain: bool) -> None:
        self._normalise = normalise
        self._by_domain = by_domain  # Whether links to other hosts of the page's domain are internal.
        self._caches: dict[tuple[str, str, str], _Cache] = {}  # By the page's origin, the base and the encoding.
        self._cache_size = 0

    def links(self, page: str, base: str, encoding: str, anchors: Iterable[tuple[str, str, bool]]) -> list[Link]:
        """The links of the page at `page`. Each anchor is an href relative to `base`, a text and a nofollow flag."""
        origin = origin_of(page)
        base_origin = origin_of(base)
        folder = without_query(base).partition("#")[0].rpartition("/")[0]
        is_plain_base = base_origin == origin and bool(_PLAIN_PATH.fullmatch(f"{folder}/", pos=len(origin)))

        self._bound_caches()
        origin_cache = self._shared_cache(origin, base_origin, encoding)
        folder_cache = self._shared_cache(origin, f"{folder}/", encoding)
        page_cache: _Cache = {}

        # This loop runs for every link of a crawl, so a cached href is dealt with in line and without keywords.
        links = []
        for href, text, nofollow in anchors:
            fragment = ""
            target = origin_cache.get(href) or folder_cache.get(href)
            if target is None:
                href, hash_sign, fragment = href.partition("#")
                fragment = fragment[:_MAX_FRAGMENT]
                target = origin_cache.get(href) or folder_cache.get(href) or page_cache.get(href)

            if target is None:
                target = _plain_target(origin, folder, href) if is_plain_base else None
                if target is None:
                    target = self._classify(resolve(base, href + hash_sign, encoding), origin)
                cache = _widest_cache(href, origin_cache, folder_cache, page_cache)
                cache[href] = target
                if cache is not page_cache:
                    self._cache_size += 1 + len(href) // _CHARACTERS_PER_ENTRY

            if target is not _UNUSABLE:
                url, kind, insecure = target
                links.append(Link(url, kind, text, fragment, nofollow, insecure))
        return links

    def _bound_caches(self) -> None:
        if self._cache_size > _MAX_CACHE_SIZE:
            self._caches = {}
            self._cache_size = 0

    def _shared_cache(self, page_origin: str, base: str, encoding: str) -> _Cache:
        self._cache_size += 1  # It takes room even if it stays empty.
        return self._caches.setdefault((page_origin, base, encoding), {})

    def _classify(self, url: str | None, page_origin: str) -> _Target:
        if url is None:
            return _UNUSABLE
        if not is_web(url):
            return _non_web_target(url)

        url = self._normalise(url)
        origin = origin_of(url)
        url = url[: MAX_URL + 1]  # Still too long to fetch, but bounded.
        kind: LinkKind
        if origin == page_origin or self._is_same_site(origin, page_origin):
            kind = "internal_file" if is_file(url) else "internal"
        else:
            kind = "external_file" if is_file(url) else "external"
        return url, kind, is_insecure(url, page_origin)

    def _is_same_site(self, origin: str, other: str) -> bool:
        if self._by_domain:
            return domain_of(origin) == domain_of(other)
        return host_of(origin).removeprefix("www.") == host_of(other).removeprefix("www.")


def _plain_target(origin: str, folder: str, href: str) -> _Target | None:
    """Resolve an href that is a plain path, as most are, in a fifth of a URL parser's time. None for any other."""
    path = _PLAIN_PATH.fullmatch(href)
    if not href or not path or len(folder) + len(href) >= MAX_URL:
        return None

    start = path["start"]
    if start == "/":
        url = origin + href
    else:
        for _ in range(start.count("../")):
            folder = folder[: max(folder.rfind("/"), len(origin))]  # Up, but not above the root.
        url = f"{folder}/{path['segments']}"
    kind: LinkKind = "internal_file" if is_file(url) else "internal"
    return url, kind, False


def _non_web_target(url: str) -> _Target:
    url = url.partition("#")[0][:_MAX_NON_WEB_URL]
    if url.startswith("mailto:"):
        return url, "mailto", False
    if url.startswith("tel:"):
        return url, "tel", False
    return url, "other", False


def _widest_cache(href: str, origin_cache: _Cache, folder_cache: _Cache, page_cache: _Cache) -> _Cache:
    """The widest cache in which this href always means the same."""
    if not href:
        return page_cache
    if href[-1] <= " ":  # Trailing spaces and controls count only if a fragment follows them, so it is not cached.
        return {}
    if href[0] <= " " or href[0] == "?":
        return page_cache
    if href.startswith(("/", "http://", "https://", "mailto:", "tel:")):
        return origin_cache
    if ":" in href:  # "http:?q" is relative to the page itself.
        return page_cache
    return folder_cache
