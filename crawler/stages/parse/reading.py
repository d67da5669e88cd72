"""Decide what becomes of each stored response's URL, and which page it gives."""

import logging
from collections.abc import Collection
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core import logs
from crawler.core.errors import CrawlerError
from crawler.core.headers import Headers
from crawler.core.records import Content, Entry, Meta, Response, Row
from crawler.core.states import HELD_BACK, INTERNAL_ERROR, NOT_DUE, SOFT_404, Kind, State
from crawler.extract import html
from crawler.extract.codings import Decoded
from crawler.models import batches, pages, sites
from crawler.models.batches import Job
from crawler.models.ledger import Ledger
from crawler.models.pages import Failure, Page
from crawler.models.runs import REBUILDING
from crawler.models.session import Session
from crawler.rules import redirects, rendering, revisits, robots, walls
from crawler.rules.addresses import grant_of
from crawler.rules.links import followed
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
from crawler.stages.losses import must_fetch_in_full
from crawler.stages.parse import checking, comparisons
from crawler.stages.parse.leads import Leads
from crawler.stages.parse.revising import Revisions
from crawler.stages.parse.trap_scores import LazyDataMarks
from crawler.stages.polling import Polls
from crawler.stages.view import View
from crawler.store.warc import read_response

_BUGS = (ArithmeticError, AssertionError, AttributeError, LookupError, NameError, RuntimeError, TypeError, ValueError)


class Reading:
    """What a batch of one run's responses adds up to. Before `write`, nothing is written but a seed's move."""

    def __init__(self, db: Session, context: Context, view: View, rows: Collection[Row], tick: Tick) -> None:
        self._context, self._view, self._tick = context, view, tick
        owners = {row.via.robots_of for row in rows if row.via and row.via.robots_of}
        self._sites = sites.get(db, {row.ref.site for row in rows} | owners)
        self._revisions = Revisions(db, view.run, view.recipe, [row for row in rows if row.kind == Kind.PAGE])
        self._polls = Polls(db, view.run, [row for row in rows if row.kind == Kind.WATCH])
        self.leads = Leads(context, view, self._sites)
        self._assets = pages.latest(db, [row.ref for row in rows if row.kind == Kind.ASSET and row.run > 1])
        self._tests: list[Page] = []  # The answers to checks and assets.
        self.moves: list[tuple[Row, Row]] = []
        self._failures: list[Failure] = []
        self.to_render: list[tuple[Entry, str]] = []  # Each with its segment.
        self._texts: list[tuple[bytes, str]] = []
        self._site_edits: list[tuple[int, dict[str, Any]]] = []
        self.unlinked: set[str] = set()  # Pages have lost their links to these. Only a run with a budget looks.
        self.sitemap: bytes | None = None  # The last response's. Too big for one transaction, so the caller streams it.

    def read(self, entry: Entry, segment: str, record: bytes) -> None:
        self.sitemap = None
        response = Response(None)
        try:
            response = _response_in(record) if segment else response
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
        except (RecursionError, MemoryError) as error:  # The page is too deep or too big.
            logs.about(self._view.crawl.name, logging.WARNING, f"{entry.row.url} could not be read: {error!r}")
            self.fail(entry, None, "crashed", f"reading it raised {type(error).__name__}")
        except CrawlerError:
            raise
        except _BUGS:
            self._pass_over(entry)

    def hold_back_sitemap(self) -> None:
        """The one that has just been read must be read again."""
        before, after = self.moves.pop()
        self.moves.append((before, replace(after, reason=HELD_BACK)))

    def _pass_over(self, entry: Entry) -> None:
        """The fault is ours. The page keeps what it had, the others go on, and the run ends as failed."""
        row = entry.row
        message = f"{row.url} was passed over, because of a fault in the crawler. Please report it."
        logs.about(self._view.crawl.name, logging.ERROR, message, with_traceback=True)
        if row.kind == Kind.WATCH:
            self._polls.fail(row, entry.at, "a fault in the crawler kept it from being read; the log has more")
            return
        self._revisions.discard(row.ref)
        self.moves = [move for move in self.moves if move[0].ref != row.ref]
        self._finish(replace(entry, reason=INTERNAL_ERROR), State.SKIPPED, None)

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
        for site, seed_page in self.leads.seed_pages.items():
            ledger.edit_site(site, seed_page=msgpack.encode(seed_page))
        for site, columns in self._site_edits:
            ledger.edit_site(site, **columns)
        for entry, segment in self.to_render:
            batches.add(ledger, Job.RENDER, [entry], segment)

    def _bring_up_to_date(self, row: Row) -> None:
        """A page read with other options would seem to have changed. A hook that raised or was edited runs again."""
        live = self._revisions.live.get(row.ref)
        if not live:
            return
        meta, recipe = live.read_meta(), self._view.recipe
        has_old_hook = recipe.keeps(row.url) and meta.hook_mark != recipe.hook_mark
        is_stale = meta.recipe != recipe.mark or meta.error or has_old_hook
        if is_stale and (page := read_again(self._context.store, recipe, row, live, self._tick)):
            self._revisions.reread(page)

    def _as_before(self, entry: Entry, response: Response) -> None:
        """The page is unchanged or not due, so its stored copy stands in for it."""
        row, page = entry.row, self._revisions.latest.get(entry.row.ref)
        if not page or (response.is_revisit and not self._may_stand(page, response)):
            self.moves.append((row, requeued(row, entry.at)))
            return
        if entry.reason == NOT_DUE and must_fetch_in_full(self._context, self._view, [page], self._tick):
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
        if revisit.status == 304 and revisits.forbids_more(Headers(revisit.head), meta, self._view.recipe.agent):
            self._revisions.distrust(page)
            return False
        return page.until is None and meta.recipe == self._view.recipe.mark

    def _carry_on(self, entry: Entry) -> None:
        """From the last good version, so that a page's bad night does not hide the pages behind it."""
        if page := self._revisions.live.get(entry.row.ref):
            content = page.read_content() or Content("", [])
            self._note_text(entry.row, page.fingerprint, content)
            self.leads.of_page(entry, page.fingerprint, page.read_meta(), content, page.content_type)

    def _note_text(self, row: Row, mark: bytes | None, content: Content) -> None:
        if mark and content.text:
            self._texts.append((mark, row.url))

    def _finish(self, entry: Entry, state: State, status: int | None) -> None:
        row = entry.row
        self.moves.append((row, replace(row, state=state, reason=entry.reason, status=status)))
        if state != State.DONE:
            self._note_robots(entry, None)

    def _note_robots(self, entry: Entry, rules: bytes | None) -> None:
        """If the URL is a robots.txt. With None it could not be read, and the rules that the site had stand."""
        owner = entry.row.via.robots_of if entry.row.via else None
        if owner:
            rules = self._context.db.read(sites.robots, owner) if rules is None else rules
            self._site_edits.append((owner, {"robots": rules, "robots_read_at": entry.at}))
            self.leads.of_robots(entry, owner, rules)

    def _answer(self, entry: Entry, response: Response, segment: str) -> None:
        row, status, headers = entry.row, response.status or 0, Headers(response.head)
        if target := redirects.target_of(row.requested_url, status, headers.first("location")):
            self._redirected(entry, target, response, headers, segment)
            return
        if row.kind in checking.TESTED:
            self._tested(entry, checking.answer_of(self._view.recipe, entry, response, headers, segment))
            return
        if self._is_file_after_all(row, response):
            self._finish(replace(entry, reason="file"), State.SKIPPED, None)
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
            if page.meta.gate == "challenge":  # Before any browser, which might solve it.
                raise UnusableError(walls.WALL, walls.DESCRIPTIONS["challenge"])
            if status == 200 and self._needs_browser(entry, page.meta):
                if self._view.run.note == REBUILDING:  # It never had its turn in the browser.
                    self.moves.append((row, requeued(row, entry.at)))
                else:
                    self.to_render.append((entry, segment))
                return
            is_page = self._page(entry, page, response, headers, segment, decoded)
            if is_good and not is_page and row.depth == 0:
                entry = replace(entry, reason=SOFT_404)
        elif row.kind == Kind.TWIN:
            if is_good:  # After an error the last verdict stands. With none, the run takes it for another site.
                self._compare(row, body, headers)
        else:
            self._read_chore(entry, status, headers, body)
        self._finish(entry, State.DONE, status)

    def _is_file_after_all(self, row: Row, response: Response) -> bool:
        """Of an address that was tried in case it is a page. One that has been a page can be gone like any other."""
        if row.kind != Kind.PAGE or not self._view.admission.is_tried_file(row.url, row.judged_depth):
            return False
        is_page = (response.status or 0) < 300 and not response.abandoned
        if (response.status or 0) < 300:
            self.leads.trap_scores.note_file(row.url, is_page=is_page)
        return not is_page and row.ref not in self._revisions.live

    def _compare(self, row: Row, body: bytes, headers: Headers) -> None:
        page = html.read_html(body[: html.MAX_TAGS], headers.charset, ignore=self._view.options.ignore_selector)
        comparisons.compare(self._context.db, self._view, row, page.title, page.text)

    def _read_chore(self, entry: Entry, status: int, headers: Headers, body: bytes) -> None:
        """A robots.txt or a sitemap."""
        row = entry.row
        page = None
        if html.is_html("text/plain", body):
            page = html.read_html(body[: html.MAX_TAGS], headers.charset)
        is_challenge = walls.is_challenge(headers) or (page is not None and page.gate == "challenge")
        if status < 300 and page and not is_challenge:
            self._note_catch_all(row, page)
        elif status < 300 and not page and row.kind == Kind.SITEMAP:
            self.sitemap = body
        if row.via and row.via.robots_of:
            is_first_of_run = self._sites[row.via.robots_of].robots_read_at is None
            is_answer = robots.is_answer(status, is_html=page is not None, is_first_of_run=is_first_of_run)
            rules = body if status < 300 else b""
            self._note_robots(entry, rules if is_answer and not is_challenge else None)

    def _redirected(self, entry: Entry, target: str, response: Response, headers: Headers, segment: str) -> None:
        row, status, follows = entry.row, response.status or 0, is_web(target)
        if row.kind == Kind.TWIN and comparisons.settle_by_redirect(self._context.db, self._view, row, target):
            follows = False
        if follows and not self.leads.of_redirect(entry, target, headers):
            raise UnusableError.endless_redirects()
        self._finish(entry, State.DONE, status)
        if not follows:
            self._note_robots(entry, None)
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
    ) -> bool:
        """Gives whether it is a page, or may be."""
        row, status, view = entry.row, response.status or 0, self._view
        if entry.rendering == "failed":
            if self._revisions.was_rendered(row.ref):  # Its shell must not take the place of its text.
                raise UnusableError("render", entry.detail or "")
            page = page._replace(meta=replace(page.meta, render_error=f"it could not be rendered: {entry.detail}"))
        elif entry.rendering and entry.detail:
            page = page._replace(meta=replace(page.meta, render_error=f"it may be incomplete: {entry.detail}"))
        if status < 300:
            page = page._replace(meta=self._judged(row, page))
        size = declared_size(headers) if response.abandoned else len(decoded.body)
        is_page = status < 300 and not page.meta.soft_404
        is_good = is_page and not page.meta.in_doubt
        if is_page:
            page = hooked(view.recipe, row, page, status, headers, decoded.body)
            self._note_lost_links(row, page.content)
        if status < 300:
            lazy = LazyDataMarks(row.url, page, decoded.body, headers.charset)
            self._note_text(row, page.fingerprint, page.content)
            self.leads.of_page(entry, page.fingerprint, page.meta, page.content, headers.media_type, lazy)
            if lazy.marks:
                page = page._replace(meta=replace(page.meta, data_marks=lazy.marks))
        self._record(entry, status, headers, segment, is_good, size=size, **page.columns)
        if not is_good:
            self._carry_on(entry)
        target = page.forwards_to
        if status < 300 and row.depth == 0 and target and is_web(target) and view.normalise(target) != row.url:
            self.leads.of_redirect(entry, target, headers)  # A seed's redirect by other means.
        return is_page

    def _judged(self, row: Row, page: Interpreted) -> Meta:
        """Its meta, with whether this 2xx is a soft 404 or is in doubt."""
        revisions = self._revisions
        if revisions.is_outage(row, page):
            raise UnusableError("server_error", "it says that the site is down")
        if page.meta.soft_404 or revisions.is_still_gone(row, page):
            return replace(page.meta, soft_404=True)
        if revisions.is_in_doubt(row, page):
            return replace(page.meta, in_doubt=True, wall=revisions.is_known_wall(row, page))
        catch_all = self._sites[row.ref.site].catch_all
        return (
            replace(page.meta, soft_404=True) if is_soft_404(row, page.meta, page.fingerprint, catch_all) else page.meta
        )

    def _note_lost_links(self, row: Row, content: Content) -> None:
        live = self._revisions.live.get(row.ref)
        before = live.read_content() if live and self._view.run.budgets else None
        if before:
            self.unlinked |= set(followed(before.links)).difference(followed(content.links))

    def _record(self, entry: Entry, status: int, headers: Headers, segment: str, is_good: bool, **columns: Any) -> None:
        if entry.row.kind == Kind.PAGE:
            page = Page.of(entry, status, headers.media_type, segment, is_live=is_good, **columns)
            self._revisions.answered(entry.row.url, page)

    def _note_catch_all(self, row: Row, page: html.Html) -> None:
        """A site that answers these with a web page would answer anything with it. That costs no extra request."""
        if row.url.endswith(("/robots.txt", "/sitemap.xml")) and not (row.via and row.via.chain):
            self._site_edits.append((row.ref.site, {"catch_all": fingerprint(page.text)}))


def _response_in(record: bytes) -> Response:
    try:
        return read_response(record)
    except ValueError as error:
        raise UnusableError("crashed", f"its stored answer is damaged: {error}"[:300]) from None
