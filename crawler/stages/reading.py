"""Turn stored responses into outcomes, pages and offers. Nothing is written here but a seed's move."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core import logs
from crawler.core.headers import Headers
from crawler.core.quantities import show_size
from crawler.core.records import Entry, Link, Offer, Response, Row, Via
from crawler.core.states import Kind, Seeded, State
from crawler.extract import html
from crawler.extract.codings import Decoded, decode_body
from crawler.models import pages, sites
from crawler.models.pages import Failure, Page
from crawler.models.sites import Site
from crawler.rules import redirects, robots, traps
from crawler.rules.addresses import is_public
from crawler.rules.backoff import retry_delay
from crawler.rules.links import followed
from crawler.rules.urls import is_web, resolve
from crawler.stages import pdfs, seeding
from crawler.stages.context import Context
from crawler.stages.interpreting import declared_size, fingerprint, interpret, is_pdf
from crawler.stages.offering import Offering, robots_offer
from crawler.stages.view import View
from crawler.store.warc import read_response

MAX_SITEMAP = 52_428_800  # The sitemap protocol's own limit.


class UnusableError(Exception):
    """The response cannot be used. The arguments are the URL's reason and a sentence about it."""


def size_limit(view: View, kind: Kind) -> int:
    return (view.options.max_page_size, robots.MAX_BYTES, MAX_SITEMAP)[kind]


def pdf_limit(view: View, kind: Kind) -> int:
    """0 if PDFs are not wanted."""
    return view.options.max_pdf_size if view.options.pdf and kind == Kind.PAGE else 0


def grant_of(entry: Entry) -> str | None:
    return entry.address if entry.address and not is_public(entry.address) else None


class Reading:
    """What a batch of one run's responses adds up to."""

    def __init__(self, context: Context, view: View, sites_by_id: dict[int, Site], tick: Callable[[], None]) -> None:
        self._context, self._view, self._sites, self._tick = context, view, sites_by_id, tick
        self.offering = Offering(context, view)
        self.moves: list[tuple[Row, Row]] = []
        self.pages: list[Page] = []
        self.failures: list[Failure] = []
        self.texts: list[tuple[bytes, str]] = []
        self.site_edits: list[tuple[int, dict[str, Any]]] = []
        self.trap_scores: defaultdict[str, float] = defaultdict(float)
        self.sitemap: bytes | None = None  # The last response's. Too big for one transaction, so the caller streams it.

    def read(self, entry: Entry, segment: str, record: bytes) -> None:
        self.sitemap = None
        try:
            response = read_response(record)
            if entry.reason:
                self._finish(entry, State.SKIPPED if entry.reason == "private" else State.FAILED, response.status)
            else:
                self._answer(entry, response, segment)
        except UnusableError as error:
            self.fail(entry, response.status, *error.args)
        except (ValueError, LookupError, TypeError, RecursionError, MemoryError, AttributeError) as error:
            logs.about(self._view.crawl.name, logging.WARNING, f"{entry.row.url} could not be read: {error!r}")
            self.fail(entry, None, "crashed", f"reading it raised {type(error).__name__}: {error}"[:300])

    def fail(self, entry: Entry, status: int | None, reason: str, detail: str) -> None:
        row = entry.row
        self.failures.append(Failure(row.ref.site, row.ref.key, row.run, entry.at, status, reason, detail))
        self._finish(replace(entry, reason=reason), State.FAILED, status)

    def _finish(self, entry: Entry, state: State, status: int | None, rules: bytes | None = b"") -> None:
        """A robots.txt that ends with no rules allows everything (RFC 9309 section 2.3.1.3)."""
        row = entry.row
        self.moves.append((row, replace(row, state=state, reason=entry.reason, status=status)))
        if row.via and row.via.robots_of and rules is not None:
            self.site_edits.append((row.via.robots_of, {"robots": rules, "robots_read_at": entry.at}))
            self._offer_sitemaps_of_robots(entry, row.via.robots_of, rules)

    def _answer(self, entry: Entry, response: Response, segment: str) -> None:
        row, status, headers = entry.row, response.status or 0, Headers(response.head)
        if target := redirects.target_of(row.requested_url, status, headers.first("location")):
            follows = is_web(target) and self._redirect(entry, target, headers)
            if is_web(target) and not follows:
                raise UnusableError("redirects", "it redirects in a loop, or more often than --max-redirects")
            self._finish(entry, State.DONE, status, None if follows else b"")
            target = self._view.normalise(target) if follows else target
            self._record(entry, status, headers, segment, redirect_to=target[:8001])
            return
        limit, codings = size_limit(self._view, row.kind), ",".join(headers.all("content-encoding"))
        if (most := pdf_limit(self._view, row.kind)) and is_pdf(
            headers.media_type, decode_body(response.body, codings, 2048).body
        ):
            limit = most
        body, fault = decoded = decode_body(response.body, codings, limit)
        is_good = 200 <= status < 300
        if is_good and fault == "too_large" and row.kind != Kind.ROBOTS:
            raise UnusableError("too_large", f"it unpacks to more than {show_size(limit)}")
        if is_good and fault in ("truncated", "corrupt"):
            if row.attempts - row.spared <= min(self._view.options.retries, 1):  # The cut may not happen twice.
                detail = f"its compressed body is {fault}"
                self.failures.append(Failure(row.ref.site, row.ref.key, row.run, entry.at, status, "encoding", detail))
                self.moves.append((row, replace(row, state=State.QUEUED, due=entry.at + retry_delay(1, 0))))
                return
            if not body:
                raise UnusableError("encoding", f"its compressed body is {fault}")
        if row.kind == Kind.PAGE:
            self._page(entry, response, headers, segment, decoded)
        elif is_good and html.is_html("text/plain", body):
            self._note_catch_all(row, body, headers)
        elif is_good and row.kind == Kind.SITEMAP:
            self.sitemap = body
        self._finish(entry, State.DONE, status, body if is_good else b"")

    def _redirect(self, entry: Entry, target: str, headers: Headers) -> bool:
        row, view = entry.row, self._view
        limit = max(view.options.max_redirects, 5 * (row.kind == Kind.ROBOTS))
        if not (hop := redirects.hop(row, target, bool(headers.all("set-cookie")), view.normalise, limit)):
            return False
        url, via, is_back = hop
        again = is_back or (row.kind == Kind.ROBOTS and view.options.robots)
        offer = Offer(url, row.kind, row.depth, row.ref, row.barren, via, grant_of(entry), again)
        if row.depth == 0:
            seeding.move_scope(self._context, view, self._sites[row.ref.site], row.url, offer)
        self.offering.insist(offer)
        return True

    def _page(self, entry: Entry, response: Response, headers: Headers, segment: str, decoded: Decoded) -> None:
        row, status, view = entry.row, response.status or 0, self._view
        body, pdf = decoded.body, None
        if view.options.pdf and status < 300 and not response.abandoned and is_pdf(headers.media_type, body):
            pdf = pdfs.read_apart(body, self._tick)
            if pdf.fault:
                raise UnusableError(*pdf.fault)
        try:
            page = interpret(view.linker, row.url, status, headers, body, pdf, partial=decoded.fault is not None)
        except html.TooComplexError as error:
            raise UnusableError("too_large", str(error)) from None
        self._record(
            entry,
            status,
            headers,
            segment,
            size=declared_size(headers) if response.abandoned else len(decoded.body),
            fingerprint=page.fingerprint,
            title=page.title,
            meta=msgpack.encode(page.meta),
            content=pages.pack(page.content) if page.fingerprint else None,
        )
        if status >= 300:
            return
        if row.depth == 0:
            self._offer_sitemaps_of_seed(entry)
            if (target := page.forwards_to) and is_web(target) and view.normalise(target) != row.url:
                self._redirect(entry, target, headers)  # A seed's redirect by other means.
        if page.fingerprint:
            text, links = page.content.text, page.content.links
            self.texts += [(page.fingerprint, row.url)] if text else []
            self._follow(entry, text, [] if page.meta.nofollow and view.options.robots else links)

    def _follow(self, entry: Entry, text: str, links: list[Link]) -> None:
        row, barren, via = entry.row, 0, None
        if self._view.options.traps:
            pattern, whole_site = traps.pattern_of(row.url), traps.site_pattern(row.url)
            if self._view.novelty.is_fresh(row.url, text):
                # A listing with nothing new of its own is no trap if it leads to pages that have.
                for credited in {pattern, whole_site, (row.via and row.via.pattern) or pattern}:
                    self.trap_scores[credited] -= traps.CREDIT
            else:
                barren, via = row.barren + 1, Via(pattern=pattern)
                weight = traps.weight(row.url, row.barren, self._sites[row.ref.site].catch_all is not None)
                self.trap_scores[pattern] += weight
                self.trap_scores[whole_site] += weight
        depth = None if row.depth is None else row.depth + 1
        self.offering.link(followed(links), Offer("", Kind.PAGE, depth, row.ref, barren, via, grant_of(entry)))

    def _record(self, entry: Entry, status: int, headers: Headers, segment: str, **fields: Any) -> None:
        row = entry.row
        if row.kind == Kind.PAGE:
            known = (row.ref.site, row.ref.key, row.run, status, entry.at, entry.elapsed, headers.media_type)
            self.pages.append(Page(*known, segment, entry.offset, entry.length, **fields))

    def _note_catch_all(self, row: Row, body: bytes, headers: Headers) -> None:
        """A site that answers these with a web page would answer anything with it. That costs no extra request."""
        if row.url.endswith(("/robots.txt", "/sitemap.xml")) and not (row.via and row.via.chain):
            text = html.read_html(body[: html.MAX_TAGS], headers.charset).text
            self.site_edits.append((row.ref.site, {"catch_all": fingerprint(text)}))

    def _offer_sitemaps_of_seed(self, entry: Entry) -> None:
        """Only a seed that gave a page has its sitemaps read: one that redirects or is refused needs none."""
        site, options = self._sites[entry.row.ref.site], self._view.options
        if options.robots:
            self._offer_sitemaps(entry, site.origin, self._context.db.read(sites.robots, site.id))
        elif options.sitemaps and options.max_depth is None:
            self.offering.insist(robots_offer(site.origin, site.id, again=False))

    def _offer_sitemaps_of_robots(self, entry: Entry, site_id: int, rules: bytes) -> None:
        site, options = self._sites[site_id], self._view.options
        if not options.robots or (options.scope == "domain" and site.seeded == Seeded.NO):
            self._offer_sitemaps(entry, site.origin, rules)

    def _offer_sitemaps(self, entry: Entry, origin: str, rules: bytes) -> None:
        if self._view.options.sitemaps and self._view.options.max_depth is None:
            for url in _sitemap_urls(origin, rules):
                self.offering.insist(Offer(self._view.normalise(url), Kind.SITEMAP, grant=grant_of(entry)))


def _sitemap_urls(origin: str, rules: bytes) -> Iterator[str]:
    for text in [*robots.Robots(rules).sitemaps, "/sitemap.xml"]:
        if (url := resolve(origin, text)) and is_web(url):
            yield url
