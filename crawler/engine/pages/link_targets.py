"""What a page names besides its links: its canonical URL, its other languages, and addresses that are no URLs."""

from collections.abc import Iterable

from crawler.core.headers import Headers
from crawler.core.records import Link
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.extract.alternates import Alternate, alternates_in_headers
from crawler.rules.urls import is_web, resolve

_MAX_UNRESOLVED = 200  # Of one page.
_MAX_ADDRESS = 500


def alternate_links(
    extraction: ExtractionConfig, url: str, base: str, in_markup: Iterable[Alternate], headers: Headers
) -> list[Link]:
    """A page's hreflang links, each with its language as its text. One that is no URL has the kind "other"."""
    in_headers = alternates_in_headers(headers.all("link"))  # A <base> does not apply to these.
    links = []
    for relative_to, alternates in ((base, in_markup), (url, in_headers)):
        for href, language in alternates:
            links.append(link_to(extraction, url, relative_to, href, language))
    return links


def link_to(extraction: ExtractionConfig, url: str, base: str, href: str, text: str) -> Link:
    """The link that an address on the page at `url` gives, even if it is no URL."""
    links = extraction.linker.links(url, base, "utf-8", [(href, text, False)])
    return links[0] if links else _as_written(href, text)


def unresolved_anchors(base: str, anchors: Iterable[tuple[str, str, bool]]) -> list[Link]:
    """The anchors that give no link, because not even a browser can make a URL of them."""
    links = [_as_written(href, text) for href, text, _ in anchors if resolve(base, href) is None]
    return links[:_MAX_UNRESOLVED]


def unresolved_embeds(base: str, embeds: Iterable[tuple[str, str]]) -> list[Link]:
    """The embeds that cannot be asked for, because they are no web URLs."""
    links = []
    for href, element in embeds:
        url = resolve(base, href)
        if not url or not is_web(url):
            links.append(_as_written(url or href, element))
    return links[:_MAX_UNRESOLVED]


def _as_written(href: str, text: str) -> Link:
    return Link(href.strip()[:_MAX_ADDRESS], kind="other", text=text)
