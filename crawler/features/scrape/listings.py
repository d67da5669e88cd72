"""Find a page's headlines in its feed or its site's sitemap, when the page itself has too few."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Literal, NamedTuple
from urllib.parse import unquote

from crawler.core.extracts import Headline
from crawler.core.headers import Headers
from crawler.core.states import Kind
from crawler.engine.pages.bodies import decode_response
from crawler.engine.pages.errors import UnusableError
from crawler.engine.pages.parse import ParsedPage
from crawler.extract import html
from crawler.extract.sitemaps import SitemapEntry, read_sitemap
from crawler.features.scrape.cached_downloader import CachedDownloader
from crawler.features.scrape.copies import CachedResponse
from crawler.rules.addresses import grant_of
from crawler.rules.urls import as_requested, is_web, origin_of, resolve, without_query

_MOST_HEADLINES = 500
_MOST_ENTRIES = 50_000
_MOST_FEEDS = 2
_MOST_NAMED_SITEMAPS = 2
_MOST_INDEXES = 2  # An index may name further indexes.
_FEWEST_TITLE_WORDS = 3
_ID_NUMBER = re.compile(r"\d{5}")
Source = Literal["feed", "sitemap"]


class Listing(NamedTuple):
    """The headlines of a feed or a sitemap."""

    source: Source
    copy: CachedResponse
    headlines: list[Headline]


class ListingFinder:
    """Tries the feeds and sitemaps of one page, whose response is `copy`. `fetch` gets the response for a URL."""

    def __init__(
        self, downloader: CachedDownloader, home: str, copy: CachedResponse, fetch: Callable[[str], CachedResponse]
    ) -> None:
        self._downloader = downloader
        self._home = home
        self._copy = copy
        self._fetch = fetch

    def find(self, page: ParsedPage, *, more_than: int) -> Listing | None:
        """The first that has more headlines than this."""
        for source, url in self._candidates(page):
            with suppress(UnusableError):
                copy, entries = self._read_through_indexes(url)
                if source == "sitemap":
                    entries.sort(key=lambda entry: entry.modified or 0, reverse=True)
                headlines = _headlines_of(entries)
                if len(headlines) > more_than:
                    return Listing(source, copy, headlines[:_MOST_HEADLINES])
        return None

    def _candidates(self, page: ParsedPage) -> Iterator[tuple[Source, str]]:
        if page.meta.type != "html":  # It may be one itself.
            source: Source = "sitemap" if "sitemap" in self._copy.url else "feed"
            yield source, self._copy.url
            return

        feeds = [url for url in page.meta.feeds if "comments" not in url]
        for url in feeds[:_MOST_FEEDS]:
            yield "feed", url
        for url in self._sitemaps():
            yield "sitemap", url

    def _sitemaps(self) -> list[str]:
        """Some that robots.txt names, those for news first, and then the usual one."""
        origin = origin_of(self._copy.url)
        named: list[str] = []
        with suppress(UnusableError):
            named = self._downloader.robots.rules(origin, self._home, grant_of(self._copy.response.address)).sitemaps

        news_first = sorted(named, key=_is_news, reverse=True)
        addresses = [*news_first[:_MOST_NAMED_SITEMAPS], "/sitemap.xml"]
        urls = dict.fromkeys(resolve(origin, address) for address in addresses)
        return [url for url in urls if url and is_web(url)]

    def _read_through_indexes(self, url: str) -> tuple[CachedResponse, list[SitemapEntry]]:
        """Of the sitemaps that an index lists, the newest is read. One for news goes before any other."""
        copy, entries = self._read(url)
        for _ in range(_MOST_INDEXES):
            sitemaps = [entry for entry in entries if entry.is_sitemap]
            if not sitemaps:
                break
            best = max(sitemaps, key=lambda entry: (_is_news(entry.url), entry.modified or 0))
            copy, entries = self._read(best.url)
        return copy, entries

    def _read(self, url: str) -> tuple[CachedResponse, list[SitemapEntry]]:
        copy = self._copy if url == self._copy.url else self._fetch(as_requested(url))
        response = copy.response
        if (response.status or 0) >= 300:
            return copy, []
        decoded, _ = decode_response(self._downloader.access.options, Kind.SITEMAP, response, Headers(response.head))
        entries = islice(read_sitemap(decoded.body, copy.url), _MOST_ENTRIES)
        return copy, [entry for entry in entries if is_web(entry.url)]


def _headlines_of(entries: list[SitemapEntry]) -> list[Headline]:
    """One for each page that has a title."""
    titles = {}
    for entry in entries:
        if entry.is_sitemap:
            continue
        title = _title_of(entry)
        if title:
            titles[entry.url] = title
    return [Headline(title=title, url=url) for url, title in titles.items()]


def _title_of(entry: SitemapEntry) -> str | None:
    if not entry.title:
        return _title_in_address(entry.url)
    if "&" in entry.title:  # It may hold HTML's character references.
        return html.parse(entry.title.encode(), "utf-8").text.strip()
    return entry.title


def _title_in_address(url: str) -> str | None:
    """A plain sitemap has no titles, but a story's address usually has its words."""
    path = without_query(url).rstrip("/")
    file_name = unquote(path.rpartition("/")[2])
    slug = file_name.rsplit(".", 1)[0]
    words = [word for word in re.split(r"[-_+\s]+", slug) if word.isprintable() and not _ID_NUMBER.search(word)]
    if len(words) < _FEWEST_TITLE_WORDS:
        return None
    return " ".join(words).capitalize()


def _is_news(url: str) -> bool:
    """It goes by the path, since many a host has the word in its name."""
    path = url.split("/", 3)[-1]
    return "news" in path.lower()
