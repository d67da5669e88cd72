"""Give links and images addresses that are absolute and safe."""

import re
from urllib.parse import quote

from turbohtml import Element, Text

from crawler.extract.content.markdown.images import real_images
from crawler.rules.urls import resolve

_SAFE_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:")
_UNSAFE_IN_URL = re.compile(r'[\0- <>"`\\]+')
_MAX_LINK_CHARACTERS = 10_000_000  # Short links to a long base would otherwise multiply a page's size.


def resolve_links(root: Element, base: str) -> None:
    """A link or an image whose address is unsafe, or over the limit, becomes plain text."""
    resolver = _Resolver(base)
    for image, source in real_images(root):
        if not source or not resolver.set_address(image, "src", source):
            image.replace_with(Text(image.attr("alt") or ""))
    for link in root.select("a"):
        resolver.resolve_link(link)


class _Resolver:
    def __init__(self, base: str) -> None:
        self._base = base
        self._resolved: dict[str, str | None] = {}  # By the address as it is written, less its fragment.
        self._characters_left = _MAX_LINK_CHARACTERS

    def resolve_link(self, link: Element) -> None:
        href = link.attr("href")
        if href is None or self._characters_left <= 0:
            link.unwrap()
            return

        text = link.text
        self._characters_left -= len(text)
        is_blank = not text.strip() and not link.select_one("img")
        if is_blank or not self.set_address(link, "href", href.strip()):
            link.unwrap()

    def set_address(self, element: Element, attribute: str, address: str) -> bool:
        """Returns whether the element now has an absolute and safe address."""
        if self._characters_left <= 0:
            return False
        path, mark, fragment = address.partition("#")
        if path not in self._resolved:
            self._resolved[path] = resolve(self._base, path)
        url = self._resolved[path] or ""
        if not url.startswith(_SAFE_SCHEMES):
            if element.tag == "a":
                self._characters_left -= len(url)
            return False

        url += mark + fragment
        self._characters_left -= len(url)
        element.attrs[attribute] = _UNSAFE_IN_URL.sub(_percent_encode, url)
        if element.attr("title") is not None:
            del element.attrs["title"]
        return True


def _percent_encode(match: re.Match[str]) -> str:
    return quote(match[0])
