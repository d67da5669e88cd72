"""Take the URLs of a live site for those of its preview, which is what a build's absolute links are meant for."""

from collections.abc import Iterable
from typing import NamedTuple

from crawler.rules.scope import folder_of
from crawler.rules.urls import is_web, origin_of, path_and_query, path_of, site_name_of


class Alias(NamedTuple):
    """Two folders that hold the same pages. Each is a URL that ends in a slash."""

    live: str
    preview: str

    @classmethod
    def read(cls, stored: str) -> "Alias":
        live, _, preview = stored.partition("=")
        return cls(live, preview)

    @property
    def stored(self) -> str:
        return f"{self.live}={self.preview}"


class Aliases:
    """A crawl's aliases, in their stored form. A live site is known by http and https, with `www.` and without."""

    def __init__(self, stored: Iterable[str] = ()) -> None:
        aliases = sorted(map(Alias.read, stored), key=lambda alias: len(path_of(alias.live)), reverse=True)
        self._folders = [(site_name_of(alias.live), path_of(alias.live), alias.preview) for alias in aliases]

    def to_preview(self, url: str) -> str:
        """A resolved URL, moved to the preview if it is on a live site."""
        if not self._folders or not is_web(url):
            return url
        site_name = site_name_of(url)
        for live_name, folder, preview in self._folders:
            if site_name != live_name:
                continue
            if path_of(url) + "/" == folder:
                return preview + path_and_query(url).removeprefix(path_of(url))
            if path_of(url).startswith(folder):
                return preview + path_and_query(url).removeprefix(folder)
        return url

    def is_live(self, url: str) -> bool:
        return self.to_preview(url) != url


def preview_of(live: str, seed: str) -> str:
    """Where a preview that is crawled from `seed` has the live site's folder: under the same path, or else its own."""
    folder = path_of(live)
    if path_of(folder_of(seed)).startswith(folder):
        return origin_of(seed) + folder
    return folder_of(seed)
