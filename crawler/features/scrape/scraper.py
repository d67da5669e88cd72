"""Make a scrape's answer from one page, turning to a browser, a feed or a sitemap if the page itself is thin."""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from crawler.core.errors import NoBrowserError
from crawler.core.extracts import SCRAPE_KINDS
from crawler.core.headers import Headers
from crawler.core.records import Response, UrlId, UrlRow, link_record
from crawler.core.states import Kind, State
from crawler.core.times import iso_time
from crawler.engine.pages.bodies import decode_response
from crawler.engine.pages.errors import UnusableError
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.hook_output import page_for_hook
from crawler.engine.pages.parse import ParsedPage, Tick, parse_page
from crawler.engine.pages.provenance import Provenance
from crawler.extract import html
from crawler.extract.headlines import MIN_HEADLINES
from crawler.extract.page import Page
from crawler.features.scrape.access import Lookup
from crawler.features.scrape.cached_downloader import CachedDownloader, WallError
from crawler.features.scrape.copies import CachedResponse
from crawler.features.scrape.listings import ListingFinder
from crawler.features.scrape.renderer import Renderer, RenderFailedError
from crawler.features.scrape.requester import RequestFailedError
from crawler.features.scrape.results import Scrape, empty_answer
from crawler.features.scrape.user_hooks import PageHook
from crawler.rules import browser_steps, snapshots, thin_pages, walls
from crawler.rules.addresses import grant_of
from crawler.rules.snapshots import Transition
from crawler.rules.urls import as_requested, is_web

_MOST_FORWARDS = 3  # By meta refresh, or by a script.
_ANSWER_KINDS = [kind for kind in SCRAPE_KINDS if kind != "auto"]


class _ReadResponse(NamedTuple):
    url: str = ""
    status: int = 0
    headers: Headers = Headers(b"")
    body: bytes = b""  # Decompressed.


class Scraper:
    """Scrapes one URL, and fills in its answer step by step."""

    def __init__(
        self, lookup: Lookup, kinds: Collection[str], downloader: CachedDownloader, renderer: Renderer, tick: Tick
    ) -> None:
        self._lookup = lookup
        self._downloader = downloader
        self._renderer = renderer
        self._tick = tick
        self._options = downloader.access.options
        self._extraction = ExtractionConfig(self._options, kinds)
        self._answer = empty_answer(lookup.url)
        self._last_read = _ReadResponse()  # What the latest ParsedPage was made from.
        self.fetched_at = 0.0  # Of the oldest response that went into the answer.
        self.is_in_doubt = False  # Another page may yet show that this one is a wall.

    def run(self, page_hook: PageHook | None, *, may_wait: bool = False) -> Scrape:
        """Give the answer. With `may_wait`, a page that others could show to be a wall raises UndecidedError."""
        try:
            self._downloader.access.check_sign_in(self._lookup.home)
            first = self._downloader.get(self._lookup, may_wait=may_wait)
            self._answer["cached"] = first.is_cached
            self.fetched_at = first.at
            self.is_in_doubt = first.transition is not None and snapshots.is_in_doubt(first.transition)
            copy, page = self._follow_forwards(first)
            if page_hook:
                page_hook.add_output(self._answer, self._page_for_hook(page), page.base)
            self._fill(copy, page)
        except UnusableError as error:
            self._fail(error)
        return self._answer

    def _follow_forwards(self, first: CachedResponse) -> tuple[CachedResponse, ParsedPage]:
        """Go where a meta refresh or a script sends the visitor. In a loop, the last page is the answer."""
        copy = first
        page = self._read_page(copy)
        seen = {self._lookup.url, copy.url}
        for _ in range(min(_MOST_FORWARDS, self._options.max_redirects)):
            if not page.forwards_to or not is_web(page.forwards_to):
                break
            target = as_requested(page.forwards_to)
            if target in seen:
                break
            copy = self._get_forwarded(first, copy, target)
            page = self._read_page(copy)
            seen |= {target, copy.url}
        return copy, page

    def _get_forwarded(self, first: CachedResponse, source: CachedResponse, url: str) -> CachedResponse:
        """A sign-in page is a wall to whoever asked for another page, though it is none at its own address."""
        try:
            copy = self._get_linked(source, url, Kind.PAGE)
        except WallError as error:
            return self._downloader.instead_of_wall(self._lookup, error.wall, first.earlier, error.detail)
        if copy.snapshot is None:
            return copy

        now = replace(copy.snapshot, url=self._lookup.url)
        if snapshots.is_marked_as_wall(Transition(first.earlier_snapshot, now)):
            return self._downloader.instead_of_wall(self._lookup, copy, first.earlier, snapshots.describe(now))
        return copy

    def _get_linked(self, source: CachedResponse, url: str, kind: Kind) -> CachedResponse:
        """Get what a page leads to. The answer is as old as its oldest part, and cached only if all of it is."""
        was_cached = self._answer["cached"]
        self._answer["cached"] = False  # It stays so if the request fails.
        copy = self._downloader.get(self._lookup._replace(url=url, kind=kind, grant=grant_of(source.response.address)))
        self._answer["cached"] = was_cached and copy.is_cached
        self.fetched_at = min(self.fetched_at, copy.at)
        return copy

    def _read_page(self, copy: CachedResponse) -> ParsedPage:
        """Parse a response, with its scripts run if that is called for."""
        status = copy.response.status or 0
        self._answer["final_url"] = copy.url
        self._answer["status"] = status
        self._answer["fetched_at"] = iso_time(copy.at)
        self._note_staleness(copy)
        if status >= 300:
            raise UnusableError("status", f"it answered HTTP {status}")

        page = self._parse(copy.url, copy.response)
        self._answer["source"] = "http"
        if status == 200 and page.meta.type == "html" and browser_steps.has_steps(self._options):
            return self._read_rendered(copy) or page
        has_chosen = "render" in self._options.model_fields_set
        is_fallback = not has_chosen and self._lacks_content(page) and page.has_scripts
        if status != 200 or not (is_fallback or thin_pages.is_wanted(self._options, page.meta)):
            return page

        try:
            return self._read_rendered(copy) or page
        except NoBrowserError:
            if is_fallback:
                return page
            raise

    def _read_rendered(self, copy: CachedResponse) -> ParsedPage | None:
        """None if the page is to be read as it came."""
        rendered = self._renderer.load(self._lookup, copy)
        if rendered is None and not copy.stale:
            rendered = self._render(copy)
        if rendered is None:
            return None

        if rendered.detail:
            self._note_error(f"it may be incomplete, because {rendered.detail}")
        self._note_error(self._renderer.describe_misses(rendered))
        if not rendered.is_rendered:
            return None
        self._answer["source"] = "browser"
        return self._parse(copy.url, rendered)

    def _render(self, copy: CachedResponse) -> Response | None:
        try:
            rendered = self._renderer.render(self._lookup, copy, _row_for(copy.url))
        except RenderFailedError as error:
            self._answer["error"] = f"it could not be rendered: {error}"
            return None

        if rendered.is_rendered and self._parse(copy.url, rendered).meta.gate == "challenge":
            raise WallError(copy, f"it is behind a wall: {walls.DESCRIPTIONS['challenge']}")
        self._renderer.save(self._lookup, copy, rendered)
        self._answer["cached"] = False
        return rendered

    def _parse(self, url: str, response: Response) -> ParsedPage:
        headers = Headers(response.head)
        if response.abandoned:
            raise UnusableError("file", f"it is not a page, but {headers.media_type or 'a file'}")
        decoded, limit = decode_response(self._options, Kind.PAGE, response, headers)
        if decoded.fault == "too_large":
            raise UnusableError.too_large(limit)

        self._last_read = _ReadResponse(url, response.status or 0, headers, decoded.body)
        page = parse_page(self._extraction, _row_for(url), response, headers, decoded, self._tick)
        is_json = (headers.media_type or "").endswith("json")
        if is_json and page.meta.type == "text":
            content = replace(page.content, text=html.read_plain(decoded.body, "utf-8"))
            return page._replace(content=content)
        return page

    def _page_for_hook(self, page: ParsedPage) -> Page:
        read = self._last_read
        provenance = Provenance(seed={"url": self._lookup.url})
        return page_for_hook(_row_for(read.url), page, read.status, read.headers, read.body, provenance)

    def _fill(self, copy: CachedResponse, page: ParsedPage) -> None:
        values = self._values_of(page)
        if self._lacks_content(page):
            fetch = partial(self._get_linked, copy, kind=Kind.SITEMAP)
            finder = ListingFinder(self._downloader, self._lookup.home, copy, fetch)
            listing = finder.find(page, more_than=len(values.get("headlines") or ()))
            if listing:
                self._note_staleness(listing.copy)
                self._answer["source"] = listing.source
                values["headlines"] = listing.headlines

        self._answer["title"] = page.title
        self._answer["kinds"] = list(values)
        self._note_error(page.meta.error)
        if page.meta.has_selected_text is False:
            self._note_error(f"--content {self._options.content!r} matches no text")
        self._answer.update(values)  # type: ignore[typeddict-item]
        if self._options.field:
            self._answer["fields"] = page.meta.fields

    def _values_of(self, page: ParsedPage) -> dict[str, Any]:
        """What was extracted, by kind. A kind that was asked for is there even if the page has none of it."""
        kinds = self._extraction.kinds
        values = dict(page.extracted)
        if "auto" in kinds and page.meta.type != "html":
            if page.content.text:
                values["text"] = page.content.text
            else:
                values["headlines"] = []
        if "text" in kinds:
            values["text"] = page.content.text
        if "links" in kinds:
            values["links"] = [link_record(link) for link in page.content.links]
        return {kind: values.get(kind) for kind in _ANSWER_KINDS if kind in values or kind in kinds}

    def _lacks_content(self, page: ParsedPage) -> bool:
        """Whether the page is an empty shell, or was to give headlines and has few."""
        if "auto" in self._extraction.kinds and page.meta.thin and not page.meta.rendered:
            return True
        values = self._values_of(page)
        return "headlines" in values and len(values["headlines"] or ()) < MIN_HEADLINES

    def _note_staleness(self, copy: CachedResponse) -> None:
        if copy.stale:
            self._answer["stale"] = True
            self._answer["reason"] = copy.stale.reason
            self._answer["error"] = copy.stale.detail

    def _note_error(self, error: str | None) -> None:
        """An earlier error stands."""
        if not self._answer["error"]:
            self._answer["error"] = error

    def _fail(self, error: UnusableError) -> None:
        self._answer["source"] = None
        self._answer["reason"] = error.reason
        self._answer["error"] = error.detail
        if isinstance(error, RequestFailedError):
            self._answer["status"] = error.status
        if isinstance(error, WallError):
            self._answer["final_url"] = error.wall.url
            self._answer["status"] = error.wall.response.status


def _row_for(url: str) -> UrlRow:
    """The parser takes a row of the URL table, so a scraped page is given that of a seed."""
    return UrlRow(UrlId(site=0, key=b""), url, Kind.PAGE, State.FETCHED, run=0, depth=0)
