"""Decide what becomes of each stored response's URL, and which page it gives."""

import logging
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from crawler.core import logs
from crawler.core.headers import Headers
from crawler.core.records import Content, Entry, Meta, Response, Row
from crawler.core.states import NOT_DUE, Kind, State
from crawler.extract import html
from crawler.extract.codings import Decoded
from crawler.models import batches, pages, sites
from crawler.models.batches import Job
from crawler.models.ledger import Ledger
from crawler.models.pages import Failure, Page
from crawler.models.runs import REBUILDING
from crawler.models.session import Session
from crawler.rules import redirects, rendering, revisits
from crawler.rules.addresses import grant_of
from crawler.rules.listing import is_soft_404
from crawler.rules.merging import requeued
from crawler.rules.retries import retry_delay
from crawler.rules.urls import MAX_URL, is_web
from crawler.stages.context import Context
from crawler.stages.interpreting import (
    Interpreted,
    Tick,
    UnusableError,
    declared_size,
    decode,
    fingerprint,
    hooked,
    interpret,
    read_again,
)
from crawler.stages.parse import checking
from crawler.stages.parse.leads import Leads
from crawler.stages.parse.revising import Revisions
from crawler.stages.polling import Polls
from crawler.stages.view import View
from crawler.store.warc import read_response


class Reading:
    """What a batch of one run's responses adds up to. Before `write`, nothing is written but a seed's move."""

    def __init__(self, db: Session, context: Context, view: View, rows: Collection[Row], tick: Tick) -> None:
        self._context, self._view, self._tick = context, view, tick
        owners = {row.via.robots_of for row in rows if row.via and row.via.robots_of}
        self._sites = sites.get(db, {row.ref.site for row in rows} | owners)
        self._revisions = Revisions(db, view.run, view.options, [row for row in rows if row.kind == Kind.PAGE])
        self._polls = Polls(db, view.run, [row for row in rows if row.kind == Kind.WATCH])
        self.leads = Leads(context, view, self._sites)
        self._assets = pages.latest(db, [row.ref for row in rows if row.kind == Kind.ASSET and row.run > 1])
        self._tests: list[Page] = []  # The answers to checks and assets.
        self.moves: list[tuple[Row, Row]] = []
        self._failures: list[Failure] = []
        self.to_render: list[tuple[Entry, str]] = []  # Each with its segment.
        self._texts: list[tuple[bytes, str]] = []
        self._site_edits: list[tuple[int, dict[str, Any]]] = []
        self.sitemap: bytes | None = None  # The last response's. Too big for one transaction, so the caller streams it.

    def read(self, entry: Entry, segment: str, record: bytes) -> None:
        self.sitemap = None
        try:
            response = read_response(record) if segment else Response(None)
            if entry.row.kind == Kind.WATCH:
                if hop := self._polls.read(self._context.db, self._view, entry, response):
                    self.leads.offering.insist(replace(hop, grant=grant_of(entry.address)))
                return
            self._bring_up_to_date(entry.row)
            if response.is_revisit and (asset := self._assets.get(entry.row.ref)):
                self._tested(entry, asset._replace(checked_at=entry.at))
            elif entry.reason == NOT_DUE or response.is_revisit:
                self._as_before(entry, response)
            elif entry.reason:
                self._finish(entry, State.SKIPPED if entry.reason == "private" else State.FAILED, response.status)
                self._carry_on(entry)
            else:
                self._answer(entry, response, segment)
        except UnusableError as error:
            self.fail(entry, response.status, error.reason, error.detail)
        except (ValueError, LookupError, TypeError, RecursionError, MemoryError, AttributeError) as error:
            logs.about(self._view.crawl.name, logging.WARNING, f"{entry.row.url} could not be read: {error!r}")
            self.fail(entry, None, "crashed", f"reading it raised {type(error).__name__}: {error}"[:300])

    def fail(self, entry: Entry, status: int | None, reason: str, detail: str) -> None:
        row = entry.row
        if row.kind == Kind.WATCH:
            self._polls.fail(row, entry.at, detail)
            return
        self._failures.append(Failure.of(row, entry.at, status, reason, detail))
        self._finish(replace(entry, reason=reason), State.FAILED, status)
        self._carry_on(entry)

    def write(self, ledger: Ledger) -> None:
        moved = self.leads.offering.write(ledger, [*self.moves, *self._polls.moves])
        self._revisions.write(ledger, moved)
        self._polls.write(ledger, moved)
        pages.record(ledger.db, [page for page in self._tests if page.ref in moved])
        pages.record_failures(ledger.db, self._failures)
        pages.record_originals(ledger.db, self._view.run.id, self._texts)
        for site, columns in self._site_edits:
            ledger.edit_site(site, **columns)
        for entry, segment in self.to_render:
            batches.add(ledger, Job.RENDER, [entry], segment)

    def _bring_up_to_date(self, row: Row) -> None:
        """A page that was read with other options would seem to have changed. A hook that raised gets another try."""
        live = self._revisions.live.get(row.ref)
        is_stale = live and ((meta := live.read_meta()).recipe != self._view.recipe.mark or meta.error)
        if live and is_stale and (page := read_again(self._context.store, self._view.recipe, row, live, self._tick)):
            self._revisions.reread(page)

    def _as_before(self, entry: Entry, response: Response) -> None:
        """The page is unchanged or not due, so its stored copy stands in for it."""
        row, page = entry.row, self._revisions.latest.get(entry.row.ref)
        if not page or (response.is_revisit and not self._may_stand(page, response)):
            self.moves.append((row, requeued(row, entry.at)))
            return
        if response.is_revisit:
            self._revisions.unchanged(page, entry.at, *revisits.validators(Headers(response.head)))
        else:
            self._revisions.not_due(page)
        self._finish(entry, State.DONE, page.status)
        if page.redirect_to and is_web(page.redirect_to):
            self.leads.of_redirect(entry, page.redirect_to, Headers(b""))
        self._carry_on(entry)

    def _may_stand(self, page: Page, revisit: Response) -> bool:
        """Not if it has been removed meanwhile, could not be read with today's options, or has new rules for robots."""
        meta = page.read_meta()
        if revisit.status == 304 and revisits.forbids_more(Headers(revisit.head), meta):
            self._revisions.distrust(page)
            return False
        return page.until is None and meta.recipe == self._view.recipe.mark

    def _carry_on(self, entry: Entry) -> None:
        """From the last good version, so that a page's bad night does not hide the pages behind it."""
        if page := self._revisions.live.get(entry.row.ref):
            content = page.read_content() or Content("", [])
            self._go_on(entry, page.fingerprint, page.read_meta(), content, page.content_type)

    def _go_on(self, entry: Entry, mark: bytes | None, meta: Meta, content: Content, media_type: str | None) -> None:
        if mark and content.text:
            self._texts.append((mark, entry.row.url))
        self.leads.of_page(entry, mark, meta, content, media_type)

    def _finish(self, entry: Entry, state: State, status: int | None, rules: bytes | None = b"") -> None:
        """A robots.txt that ends with no rules allows everything (RFC 9309 section 2.3.1.3)."""
        row = entry.row
        self.moves.append((row, replace(row, state=state, reason=entry.reason, status=status)))
        if row.via and row.via.robots_of and rules is not None:
            self._site_edits.append((row.via.robots_of, {"robots": rules, "robots_read_at": entry.at}))
            self.leads.of_robots(entry, row.via.robots_of, rules)

    def _answer(self, entry: Entry, response: Response, segment: str) -> None:
        row, status, headers = entry.row, response.status or 0, Headers(response.head)
        if target := redirects.target_of(row.requested_url, status, headers.first("location")):
            self._redirected(entry, target, response, headers, segment)
            return
        if row.kind in checking.TESTED:
            self._tested(entry, checking.answer_of(self._view.recipe, entry, response, headers, segment))
            return
        decoded, limit = decode(self._view.options, row.kind, response, headers)
        body, fault = decoded
        is_good = 200 <= status < 300
        if is_good and fault == "too_large" and row.kind != Kind.ROBOTS:
            raise UnusableError.too_large(limit)
        if is_good and fault in ("truncated", "corrupt"):
            if row.attempts - row.spared <= min(self._view.options.retries, 1):  # The cut may not happen twice.
                detail = f"its compressed body is {fault}"
                self._failures.append(Failure.of(row, entry.at, status, "encoding", detail))
                self.moves.append((row, replace(row, state=State.QUEUED, due=entry.at + retry_delay(1, 0))))
                return
            if not body:
                raise UnusableError("encoding", f"its compressed body is {fault}")
        if row.kind == Kind.PAGE:
            page = interpret(self._view.recipe, row, response, headers, decoded, self._tick)
            if status == 200 and self._needs_browser(entry, page.meta):
                if self._view.run.note == REBUILDING:  # It never had its turn in the browser.
                    self.moves.append((row, requeued(row, entry.at)))
                else:
                    self.to_render.append((entry, segment))
                return
            self._page(entry, page, response, headers, segment, decoded)
        elif is_good and html.is_html("text/plain", body):
            self._note_catch_all(row, body, headers)
        elif is_good and row.kind == Kind.SITEMAP:
            self.sitemap = body
        self._finish(entry, State.DONE, status, body if is_good else b"")

    def _redirected(self, entry: Entry, target: str, response: Response, headers: Headers, segment: str) -> None:
        row, status, follows = entry.row, response.status or 0, is_web(target)
        if follows and not self.leads.of_redirect(entry, target, headers):
            raise UnusableError.endless_redirects()
        self._finish(entry, State.DONE, status, None if follows else b"")
        target = (self.leads.normaliser(row)(target) if follows else target)[: MAX_URL + 1]
        self._record(entry, status, headers, segment, False, redirect_to=target)
        self._carry_on(entry)
        if row.kind in checking.TESTED:
            answer = checking.answer_of(self._view.recipe, entry, response, headers, segment)
            self._tests.append(answer._replace(redirect_to=target))

    def _tested(self, entry: Entry, answer: Page) -> None:
        self._tests.append(answer)
        self._finish(entry, State.DONE, answer.status)
        self.leads.of_asset(entry, answer)

    def _needs_browser(self, entry: Entry, meta: Meta) -> bool:
        options, ref = self._view.options, entry.row.ref
        if entry.rendering or not rendering.is_wanted(options, meta):
            return False
        if self._view.run.note == REBUILDING:  # What was learnt of the site is not stored.
            return options.render == "always" or self._revisions.was_rendered(ref)
        site = self._sites[ref.site]
        is_promising = rendering.is_promising(site.renders, site.helped, ref.key)
        return options.render == "always" or is_promising or self._revisions.was_rendered(ref)

    def _page(
        self, entry: Entry, page: Interpreted, response: Response, headers: Headers, segment: str, decoded: Decoded
    ) -> None:
        row, status, view = entry.row, response.status or 0, self._view
        if entry.rendering == "failed":
            if self._revisions.was_rendered(row.ref):  # Its shell must not take the place of its text.
                raise UnusableError("render", entry.detail or "")
            page = page._replace(meta=replace(page.meta, render_error=f"it could not be rendered: {entry.detail}"))
        elif entry.rendering and entry.detail:
            page = page._replace(meta=replace(page.meta, render_error=f"it may be incomplete: {entry.detail}"))
        if status < 300 and self._revisions.is_outage(row, page):
            raise UnusableError("server_error", "it says that the site is down")
        if status < 300 and (
            is_soft_404(row, page.meta, page.fingerprint, self._sites[row.ref.site].catch_all)
            or self._revisions.is_stand_in(self._context.db, view.run, row, page)
        ):
            page = page._replace(meta=replace(page.meta, soft_404=True))
        size = declared_size(headers) if response.abandoned else len(decoded.body)
        is_good = status < 300 and not page.meta.soft_404
        if is_good:
            page = hooked(view.recipe, row, page, status, headers, decoded.body)
        self._record(entry, status, headers, segment, is_good, size=size, **page.columns)
        if not is_good:
            self._carry_on(entry)
        if status >= 300:
            return
        self._go_on(entry, page.fingerprint, page.meta, page.content, headers.media_type)
        if row.depth == 0 and (target := page.forwards_to) and is_web(target) and view.normalise(target) != row.url:
            self.leads.of_redirect(entry, target, headers)  # A seed's redirect by other means.

    def _record(self, entry: Entry, status: int, headers: Headers, segment: str, is_good: bool, **columns: Any) -> None:
        if entry.row.kind == Kind.PAGE:
            page = Page.of(entry, status, headers.media_type, segment, is_live=is_good, **columns)
            self._revisions.answered(entry.row.url, page)

    def _note_catch_all(self, row: Row, body: bytes, headers: Headers) -> None:
        """A site that answers these with a web page would answer anything with it. That costs no extra request."""
        if row.url.endswith(("/robots.txt", "/sitemap.xml")) and not (row.via and row.via.chain):
            text = html.read_html(body[: html.MAX_TAGS], headers.charset).text
            self._site_edits.append((row.ref.site, {"catch_all": fingerprint(text)}))
