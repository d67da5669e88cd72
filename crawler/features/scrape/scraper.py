"""Make a scrape's answer from one page, turning to a browser, a feed or a sitemap if the page itself is thin."""

import atexit
import re
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote

from msgspec.structs import replace

from crawler.core.errors import NoBrowserError
from crawler.core.extracts import SCRAPE_KINDS, Headline
from crawler.core.headers import Headers
from crawler.core.records import Response, UrlId, UrlRow, link_record
from crawler.core.states import Kind, State
from crawler.core.times import iso_time
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.parse import ParsedPage, UnusableError, decode, parse_page
from crawler.extract import html
from crawler.extract.headlines import FEW
from crawler.extract.sitemaps import SitemapEntry, read_sitemap
from crawler.features.scrape.cached_downloader import CachedDownloader, WallError
from crawler.features.scrape.copies import CachedResponse
from crawler.features.scrape.requester import RequestFailedError
from crawler.features.scrape.results import Scrape
from crawler.net.relay import Relay
from crawler.rules import snapshots, thin_pages, walls
from crawler.rules.addresses import grant_of
from crawler.rules.links import is_trusted
from crawler.rules.snapshots import Transition
from crawler.rules.urls import as_requested, is_web, origin_of, resolve

if TYPE_CHECKING:
    from crawler.net.browser import Browser

_MOST_LISTED, _MOST_FORWARDS = 500, 3
_starting = threading.Lock()
Source = Literal["feed", "sitemap"]


class Scraper:
    """Of one URL."""

    def __init__(self, downloader: CachedDownloader, url: str, kinds: Collection[str], *, force: bool) -> None:
        self._downloader, self._url, self._home, self._force = downloader, url, origin_of(url), force
        self._extraction = ExtractionConfig(downloader.options, kinds)
        nothing: Any = dict.fromkeys(
            ("final_url", "status", "reason", "error", "fetched_at", "source", "title", "cursor")
        )
        self._answer: Scrape = {"url": url} | nothing | {"cached": False, "stale": False, "kinds": [], "totals": {}}
        self.at = 0.0  # When its page was fetched.
        self.is_in_doubt = False  # Another page may yet show that this one is a wall.

    def run(self, *, may_wait: bool = False) -> Scrape:
        """With `may_wait`, it raises UndecidedError for a page that other pages could show to be a wall."""
        try:
            got = self._downloader.get(self._url, self._home, force=self._force, may_wait=may_wait)
            self._answer["cached"], self.at = got.is_cached, got.at
            self.is_in_doubt = got.turn is not None and snapshots.is_in_doubt(got.turn)
            first = got
            page, seen = self._page_of(got), {self._url, got.url}
            for _ in range(
                min(_MOST_FORWARDS, self._downloader.options.max_redirects)
            ):  # By meta refresh, or by a script.
                if not (target := page.forwards_to) or not is_web(target) or as_requested(target) in seen:
                    break
                got = self._forwarded(first, got, as_requested(target))
                page = self._page_of(got)
                seen |= {as_requested(target), got.url}
            self._fill(got, page)
        except UnusableError as error:
            self._answer["source"], self._answer["reason"], self._answer["error"] = None, error.reason, error.detail
            if isinstance(error, RequestFailedError):
                self._answer["status"] = error.status
            if isinstance(error, WallError):
                self._answer["final_url"] = error.wall.url
                self._answer["status"] = error.wall.response.status
        return self._answer

    def _forwarded(self, first: CachedResponse, page: CachedResponse, url: str) -> CachedResponse:
        """A sign-in page is a wall to whoever asked for another page, though it is none at its own address."""
        try:
            got = self._further(page, url, Kind.PAGE)
        except WallError as error:
            return self._downloader.instead_of(error.wall, first.earlier, self._home, error.detail, force=self._force)
        if got.snapshot is None:
            return got
        now = replace(got.snapshot, url=self._url)
        if snapshots.is_marked_as_wall(Transition(first.earlier.snapshot if first.earlier else None, now)):
            return self._downloader.instead_of(
                got, first.earlier, self._home, snapshots.describe(now), force=self._force
            )
        return got

    def _further(self, page: CachedResponse, url: str, kind: Kind) -> CachedResponse:
        """What a page leads to. The answer is as old as its oldest part."""
        was_cached, self._answer["cached"] = self._answer["cached"], False
        got = self._downloader.get(url, self._home, kind, grant=grant_of(page.response.address), force=self._force)
        self._answer["cached"], self.at = was_cached and got.is_cached, min(self.at, got.at)
        return got

    def _note_age(self, got: CachedResponse) -> None:
        if got.stale:
            self._answer["stale"], (self._answer["reason"], self._answer["error"]) = True, got.stale

    def _page_of(self, got: CachedResponse) -> ParsedPage:
        answer, options, status = self._answer, self._downloader.options, got.response.status or 0
        answer["final_url"], answer["status"], answer["fetched_at"] = got.url, status, iso_time(got.at)
        self._note_age(got)
        if status >= 300:
            raise UnusableError("status", f"it answered HTTP {status}")
        page, answer["source"] = self._read(got, got.response), "http"
        is_fallback = "render" not in options.model_fields_set and self._is_short(page) and page.has_scripts
        if status == 200 and (is_fallback or thin_pages.is_wanted(options, page.meta)):
            return self._rendered(got, page, is_optional=is_fallback)
        return page

    def _fill(self, got: CachedResponse, page: ParsedPage) -> None:
        answer, options, found = self._answer, self._downloader.options, self._kinds_of(page)
        if self._is_short(page) and (listed := self._listed(got, page, len(found.get("headlines") or ()))):
            answer["source"], found["headlines"] = listed
        answer["title"], answer["kinds"] = page.title, list(found)
        answer["error"] = answer["error"] or page.meta.error
        answer.update(found | ({"fields": page.meta.fields} if options.field else {}))  # type: ignore[typeddict-item]

    def _read(self, got: CachedResponse, response: Response) -> ParsedPage:
        headers = Headers(response.head)
        if response.abandoned:
            raise UnusableError("file", f"it is not a page, but {headers.media_type or 'a file'}")
        decoded, limit = decode(self._downloader.options, Kind.PAGE, response, headers)
        if decoded.fault == "too_large":
            raise UnusableError.too_large(limit)
        page = parse_page(self._extraction, _row(got), response, headers, decoded, self._downloader.requester.tick)
        if (headers.media_type or "").endswith("json") and page.meta.type == "text":
            page = page._replace(content=replace(page.content, text=html.read_plain(decoded.body, "utf-8")))
        return page

    def _kinds_of(self, page: ParsedPage) -> dict[str, Any]:
        kinds, found = self._extraction.kinds, dict(page.extracted)
        if page.meta.type != "html" and "auto" in kinds:
            found["text" if page.content.text else "headlines"] = page.content.text or []
        found |= {"text": page.content.text} if "text" in kinds else {}
        found |= {"links": list(map(link_record, page.content.links))} if "links" in kinds else {}
        return {kind: found.get(kind) for kind in SCRAPE_KINDS[1:] if kind in found or kind in kinds}

    def _is_short(self, page: ParsedPage) -> bool:
        found = self._kinds_of(page)
        is_shell = "auto" in self._extraction.kinds and page.meta.thin and not page.meta.rendered
        return is_shell or ("headlines" in found and len(found["headlines"] or ()) < FEW)

    def _rendered(self, got: CachedResponse, page: ParsedPage, *, is_optional: bool) -> ParsedPage:
        """The DOM is kept for as long as the response that it was made from."""
        key = (
            "rendered",
            self._downloader.options.render == "always",
            not self._downloader.may_ask,
            *self._downloader.key(got.url, self._home),
        )
        if not (made := self._downloader.cache.get(key, CachedResponse)) or (made.at != got.at and not got.stale):
            try:
                response = None if got.stale else self._render(got)
            except NoBrowserError:
                if is_optional:
                    return page
                raise
            if not response:
                return page
            if response.is_rendered and self._read(got, response).meta.gate == "challenge":
                raise WallError(got, f"it is behind a wall: {walls.DESCRIPTIONS['challenge']}")
            self._downloader.cache.put(key, made := CachedResponse(got.url, response, got.at))
            self._answer["cached"] = False
        if made.response.detail:
            self._answer["error"] = self._answer["error"] or f"it may be incomplete, because {made.response.detail}"
        if not made.response.is_rendered:
            return page
        self._answer["source"] = "browser"
        return self._read(got, made.response)

    def _render(self, got: CachedResponse) -> Response | None:
        from crawler.engine.pages.dom import render_response
        from crawler.net.browser import find_browser

        find_browser()
        with _starting:
            browser = _browser()
        downloader, trusted = self._downloader, is_trusted(origin_of(got.url), self._home)
        scope = ascii(
            (got.at if self._force else 0, not downloader.may_ask, downloader.key(self._home + "/", self._home))
        )
        relay = Relay(
            got.url,
            downloader.options,
            downloader.ca_pem,
            grant_of(got.response.address),
            browser.scripts,
            scope,
            trusted=trusted,
        )
        relay.may_ask = downloader.allows
        outcome = render_response(
            browser, relay, downloader.options, _row(got), got.response, got.cookies, downloader.requester.tick
        )
        if outcome.fault:
            self._answer["error"] = f"it could not be rendered: {outcome.fault}"
            return None
        return replace(outcome.response or Response(None), detail=relay.trouble)

    def _listed(self, got: CachedResponse, page: ParsedPage, had: int) -> tuple[Source, list[Headline]] | None:
        for source, url in self._lists(got, page):
            with suppress(UnusableError):
                listing, entries = self._entries(got, url)
                for _ in range(2):  # An index may name further indexes.
                    if indexed := [each for each in entries if each.is_sitemap]:
                        newest = max(indexed, key=lambda each: (_is_news(each.url), each.modified or 0))
                        listing, entries = self._entries(got, newest.url)
                if source == "sitemap":
                    entries.sort(key=lambda each: -(each.modified or 0))
                stories = {each.url: title for each in entries if not each.is_sitemap and (title := _title(each))}
                if len(stories) > had:
                    self._note_age(listing)
                    return source, [Headline(title=stories[url], url=url) for url in islice(stories, _MOST_LISTED)]
        return None

    def _lists(self, got: CachedResponse, page: ParsedPage) -> Iterator[tuple[Source, str]]:
        origin = origin_of(got.url)
        if page.meta.type != "html":  # It may be one itself.
            yield "sitemap" if "sitemap" in got.url else "feed", got.url
            return
        for url in [url for url in page.meta.feeds if "comments" not in url][:2]:
            yield "feed", url
        named: list[str] = []
        with suppress(UnusableError):
            named = self._downloader.robots(origin, self._home, grant_of(got.response.address)).sitemaps
        urls = (
            resolve(origin, text) for text in [*sorted(named, key=lambda url: not _is_news(url))[:2], "/sitemap.xml"]
        )
        yield from (("sitemap", url) for url in dict.fromkeys(urls) if url and is_web(url))

    def _entries(self, page: CachedResponse, url: str) -> tuple[CachedResponse, list[SitemapEntry]]:
        got = page if url == page.url else self._further(page, as_requested(url), Kind.SITEMAP)
        if (got.response.status or 0) >= 300:
            return got, []
        body = decode(self._downloader.options, Kind.SITEMAP, got.response, Headers(got.response.head))[0].body
        return got, [each for each in islice(read_sitemap(body, got.url), 50_000) if is_web(each.url)]


def _is_news(url: str) -> bool:
    """By its path, since many a host has the word in its name."""
    return "news" in url.split("/", 3)[-1].lower()


def _row(got: CachedResponse) -> UrlRow:
    return UrlRow(UrlId(0, b""), got.url, Kind.PAGE, State.FETCHED, 0, depth=0)


def _title(entry: SitemapEntry) -> str | None:
    """A plain sitemap has no titles, but a story's address usually has its words."""
    if entry.title:
        return html.parse(entry.title.encode(), "utf-8").text.strip() if "&" in entry.title else entry.title
    slug = unquote(entry.url.partition("?")[0].rstrip("/").rpartition("/")[2]).rsplit(".", 1)[0]
    words = [word for word in re.split(r"[-_+\s]+", slug) if word.isprintable() and not re.search(r"\d{5}", word)]
    return " ".join(words).capitalize() if len(words) >= 3 else None


@cache
def _browser() -> "Browser":
    from crawler.net.browser import Browser

    atexit.register((browser := Browser()).close)
    return browser
