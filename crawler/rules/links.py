"""Turn what a page's anchors say into classified links."""

import re
from collections.abc import Callable, Iterable

from crawler.core.records import Link, LinkKind
from crawler.rules.urls import MAX_URL, domain_of, host_of, is_file, is_web, origin_of, resolve

_WEB = frozenset(("internal", "internal_file", "external", "external_file"))
_CACHED = 100_000
_Target = tuple[str, LinkKind, bool]  # The URL, its kind, and whether it is insecure.
_Cache = dict[str, _Target]  # By the href as it is spelled.
_UNUSABLE: _Target = ("", "other", False)
_NAME = r"[A-Za-z0-9_~-][A-Za-z0-9_~.-]*+"
# A path that neither resolving nor normalising would change, after any steps up.
_PLAIN = re.compile(rf"(/|(?>\.\./)*+)((?>{_NAME}/)*+(?:{_NAME})?)")


def is_insecure(url: str, page_origin: str) -> bool:
    return url.startswith("http:") and page_origin.startswith("https:") and origin_of(url)[4:] == page_origin[5:]


def secured(url: str) -> str:
    return "https" + url[4:]


def is_trusted(origin: str, home: str) -> bool:
    """Credentials for `home` go only there, and to its own https form."""
    return origin == home or (home.startswith("http:") and origin == secured(home))


def followed(links: Iterable[Link]) -> list[str]:
    """The distinct web URLs that these links lead the crawler to, in order."""
    web = [secured(link.url) if link.insecure else link.url for link in links if link.kind in _WEB]
    return list(dict.fromkeys(web))


def _inside(url: str) -> _Target:
    return url, "internal_file" if is_file(url) else "internal", False


def _joined(origin: str, folder: str, href: str) -> str | None:
    """Most links are plain paths, and this takes a fifth of a URL parser's time. None if it is not one."""
    if not href or not (path := _PLAIN.fullmatch(href)) or len(folder) + len(href) >= MAX_URL:
        return None
    if path[1] == "/":
        return origin + href
    for _ in range(path[1].count("/")):
        folder = folder[: max(folder.rfind("/"), len(origin))]
    return f"{folder}/{path[2]}"


class Linker:
    """Pages of a site share most of their links, so each spelling is resolved once for an origin or a folder."""

    def __init__(self, normalise: Callable[[str], str], by_domain: bool) -> None:
        self._normalise, self._by_domain = normalise, by_domain
        self._caches: dict[tuple[str, str, str], _Cache] = {}
        self._cached = 0

    def links(self, page: str, base: str, encoding: str, anchors: Iterable[tuple[str, str, bool]]) -> list[Link]:
        if self._cached > _CACHED:
            self._caches, self._cached = {}, 0
        origin, folder = origin_of(page), base.partition("?")[0].partition("#")[0].rpartition("/")[0]
        rooted = self._caches.setdefault((origin, origin_of(base), encoding), {})
        relative = self._caches.setdefault((origin, folder + "/", encoding), {})
        own: _Cache = {}
        is_plain = origin_of(base) == origin and _PLAIN.fullmatch(f"{folder}/", len(origin))
        self._cached += 2
        links = []
        for href, text, nofollow in anchors:
            if target := rooted.get(href) or relative.get(href):  # The usual case: known, and with no fragment.
                if target is not _UNUSABLE:
                    links.append(Link(target[0], target[1], text, "", nofollow, target[2]))
                continue
            href, mark, fragment = href.partition("#")
            if (target := rooted.get(href) or relative.get(href) or own.get(href)) is None:
                if is_plain and (url := _joined(origin, folder, href)):
                    target = _inside(url)
                else:
                    target = self._target(resolve(base, href + mark, encoding), origin)
                cache = self._cache_for(href, rooted, relative, own)
                cache[href] = target
                self._cached += (cache is not own) * (1 + len(href) // 100)
            if target is not _UNUSABLE:
                links.append(Link(target[0], target[1], text, fragment[:200], nofollow, target[2]))
        return links

    @staticmethod
    def _cache_for(href: str, rooted: _Cache, relative: _Cache, own: _Cache) -> _Cache:
        """The widest cache in which this spelling always means the same."""
        if href and href[-1] <= " ":  # Trailing spaces count only if a fragment follows them.
            return {}
        if not href or href[0] <= " " or href[0] == "?":
            return own
        if href.startswith(("/", "http://", "https://", "mailto:", "tel:")):
            return rooted
        return own if ":" in href else relative  # "http:?q" is relative to the page itself.

    def _target(self, url: str | None, page_origin: str) -> _Target:
        if url is None:
            return _UNUSABLE
        if not is_web(url):
            url = url.partition("#")[0][:2000]
            return url, "mailto" if url.startswith("mailto:") else "tel" if url.startswith("tel:") else "other", False
        url = self._normalise(url)
        origin = origin_of(url)
        url = url[: MAX_URL + 1]  # Still too long to fetch, but bounded.
        kind: LinkKind
        if origin == page_origin or self._same_site(origin, page_origin):
            kind = "internal_file" if is_file(url) else "internal"
        else:
            kind = "external_file" if is_file(url) else "external"
        return url, kind, is_insecure(url, page_origin)

    def _same_site(self, one: str, other: str) -> bool:
        if self._by_domain:
            return domain_of(one) == domain_of(other)
        return host_of(one).removeprefix("www.") == host_of(other).removeprefix("www.")
