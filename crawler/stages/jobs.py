"""Work on the parse queue that can be too big for one transaction. Every step of it is safe to do twice."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from crawler.core.credentials import without_secrets
from crawler.core.options import WATCHES
from crawler.core.records import Entry, Offer, Ref, Row, Via
from crawler.core.states import Kind, Seeded, Stage, State
from crawler.extract.sitemaps import Entry as Listed
from crawler.extract.sitemaps import read_sitemap
from crawler.models import crawls, frontier, pages, runs, scans, sites, watches
from crawler.models.crawls import Crawl
from crawler.models.ledger import Ledger
from crawler.models.runs import REBUILDING, Run
from crawler.models.session import Session
from crawler.rules.addresses import grant_of
from crawler.rules.backoff import SIGNING_IN
from crawler.rules.links import followed
from crawler.rules.merging import requeued
from crawler.rules.urls import is_web, key_of, origin_of
from crawler.stages import polling
from crawler.stages.checking import needed
from crawler.stages.context import Context
from crawler.stages.holding import Lease
from crawler.stages.hooking import run_url_hook
from crawler.stages.offering import Offering, due_at, hook_failures, note_traps, site_ids
from crawler.stages.signing_in import sign_in
from crawler.stages.view import View
from crawler.store import manifests
from crawler.store.base import Store
from crawler.store.manifests import Manifest

T = TypeVar("T")
CHUNK = 2000
_MAX_NESTING, _JUST_NOW = 5, 2.0


class InterruptedJobError(Exception):
    """The options have changed or the worker is stopping, so the batch goes back to be done again."""


def chunks(items: Iterable[T], size: int = CHUNK) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def record_start(store: Store, crawl: Crawl, run: Run, now: float) -> None:
    options = without_secrets(crawl.options) | run.budgets
    about = (
        crawl.name,
        run.number,
        run.started_at,
        options,
        crawl.ca_pem,
        crawl.signed_in,
        run.horizon,
        bool(run.single),
    )
    manifests.put_manifest(store, crawl.uid, Manifest(manifests.FORMAT, *about), now)


class Jobs:
    def __init__(self, context: Context, lease: Lease, view: View) -> None:
        self._context, self._lease, self._view = context, lease, view

    def commit(self, work: Callable[[Ledger], object]) -> None:
        def write(db: Session) -> None:
            work(ledger := Ledger(db, self._view.run))
            if ledger.close().epoch != self._view.run.epoch:
                raise InterruptedJobError

        self._lease.write(write)

    def offer(self, offering: Offering) -> None:
        """Commit some offers ahead of the batch that they belong to."""
        self.step()
        offering.prepare(self._lease.step)
        self.commit(offering.write)
        offering.committed()
        self._view.trim()
        self._context.bus.ring(Stage.FETCH)

    def load_seeds(self) -> None:
        """The store learns of the run first, so that it never holds a segment that a rebuild cannot place."""
        after, database, store = b"", self._context.db, self._context.store
        crawl, run = self._view.crawl, self._view.run
        if crawl.name == WATCHES:
            self._load_watches()
            return
        if is_new := run.note != REBUILDING:  # A rebuild is only reading it back.
            record_start(store, database.read(crawls.get, crawl.id) or crawl, run, database.now())
        if run.single and run.number > 1:
            return
        while seeds := database.read(crawls.unloaded_seeds, crawl.id, run.number, after, CHUNK):
            after = seeds[-1][0]
            if is_new:
                manifests.put_seeds(store, crawl.uid, run.number, [url for _, url in seeds])
            self._offer_given([Offer(self._view.normalise(url), depth=0) for _, url in seeds])
            database.write(crawls.mark_loaded, crawl.id, run.number, [key for key, _ in seeds])

    def load_singles(self, urls: list[tuple[str, bool]]) -> None:
        via, view, database = Via(single=True), self._view, self._context.db
        offers = [Offer(view.normalise(url), via=via, again=is_due, urgent=True) for url, is_due in urls]
        if view.run.single:  # It has no seeds to load, so the store has not heard of it.
            record_start(self._context.store, view.crawl, view.run, database.now())
        self._offer_given(offers)
        self._offer_targets([offer for offer in offers if offer.again])

    def refresh(self) -> None:
        after, view, database = b"", self._view, self._context.db
        while seeds := database.read(crawls.unloaded_seeds, view.crawl.id, view.run.number + 1, after, CHUNK):
            after = seeds[-1][0]
            offers = [Offer(view.normalise(url), depth=0, again=True, urgent=True) for _, url in seeds]
            self._offer_given(offers)
            self._offer_targets(offers)
        offering = Offering(self._context, view)
        for row in database.read(scans.sitemaps, view.crawl.id):
            if row.run == view.run.number and row.state in (State.DONE, State.FAILED):
                offering.insist(Offer(row.url, row.kind, via=row.via, again=True, urgent=True))
        self.offer(offering)

    def _offer_given(self, offers: list[Offer]) -> None:
        """URLs that the operator has named."""
        ids, offering = site_ids(self._context, self._view, offers), Offering(self._context, self._view)
        marks = {ids[origin_of(offer.url)]: (Seeded.GIVEN, None) for offer in offers}
        self._context.db.write(sites.mark_seeded, marks)
        if self._view.options.login_hook and self._view.run.note != REBUILDING:
            found = self._context.db.read(sites.get, marks.keys() - self._view.signed).values()
            self.commit(sign_in(self._lease, self._view, [site for site in found if not site.health]))
            self._view.signed.update(marks)
        for offer in offers:
            offering.insist(offer)
        self.offer(offering)

    def sign_in_again(self, site_ids: list[int]) -> None:
        found = self._context.db.read(sites.get, site_ids).values()
        self.commit(sign_in(self._lease, self._view, [site for site in found if site.blocked == SIGNING_IN]))

    def _offer_targets(self, offers: list[Offer]) -> None:
        """Ask again for what these URLs redirect to, because a redirect passes over a page that its run has had."""
        view, database, offering = self._view, self._context.db, Offering(self._context, self._view)
        seen, hops = {offer.url for offer in offers}, {offer.url: offer for offer in offers}
        while hops:
            urls = self._refs(hops)
            stored = database.read(pages.latest, urls, with_content=False)
            targets = {page.redirect_to: hops[urls[ref]] for ref, page in stored.items() if page.redirect_to}
            rows = database.read(frontier.read, self._refs(url for url in targets if is_web(url) and url not in seen))
            hops = {row.url: replace(targets[row.url], url=row.url) for row in rows if row.run == view.run.number}
            seen.update(targets)
            for offer in hops.values():
                offering.insist(offer)
        if len(offering):
            self.offer(offering)

    def _refs(self, urls: Iterable[str]) -> dict[Ref, str]:
        """Of those whose sites the crawl knows."""
        origins = {url: origin_of(url) for url in urls}
        ids = self._context.db.read(sites.find, self._view.crawl.id, set(origins.values()))
        return {Ref(ids[origin], key_of(url)): url for url, origin in origins.items() if origin in ids}

    def _load_watches(self) -> None:
        name, run = "", self._view.run
        while some := self._context.db.read(watches.after, name, CHUNK):
            self.step()
            name, due = some[-1].name, 0 if run.single and run.horizon is None else None
            later = [watch for watch in some if run.single and run.horizon and watch.next_at > run.horizon]
            self.commit(partial(polling.queue, some=set(some) - set(later), due=due))
            self.commit(partial(polling.unqueue, some=later))
            self._context.bus.ring(Stage.FETCH)

    def _updated(self, listed: list[Listed], read_at: float) -> list[Offer]:
        """The known pages that a sitemap dates later than their last fetch. A date of just now says nothing."""
        view, database = self._view, self._context.db
        dates = {view.normalise(each.url): each.modified for each in listed if each.modified and not each.is_sitemap}
        urls = self._refs(dates)
        stored = database.read(pages.latest, urls, with_content=False)
        newer = [ref for ref, page in stored.items() if page.checked_at < dates[urls[ref]] < read_at - _JUST_NOW]
        # One that has failed in this run has had its turn, though its last fetch is still the old one.
        rows = database.read(frontier.read, newer)
        return [Offer(row.url, again=True) for row in rows if row.run < view.run.number or row.state != State.FAILED]

    def load_sitemap(self, entry: Entry, body: bytes) -> None:
        row, normalise, grant = entry.row, self._view.normalise, grant_of(entry.address)
        nesting = row.via.nesting if row.via else 0
        for chunk in chunks(listed for listed in read_sitemap(body, row.url) if is_web(listed.url)):
            offering = Offering(self._context, self._view)
            offering.checks_outside = False
            urls = [normalise(listed.url) for listed in chunk if not listed.is_sitemap]
            offering.link(urls, Offer("", parent=row.ref, grant=grant))
            for offer in self._updated(chunk, entry.at) if self._view.run.horizon or self._view.options.refresh else ():
                offering.insist(replace(offer, parent=row.ref))
            for listed in chunk:
                if listed.is_sitemap and nesting < _MAX_NESTING:
                    via = Via(nesting=nesting + 1)
                    offering.insist(Offer(normalise(listed.url), Kind.SITEMAP, None, row.ref, via=via, grant=grant))
            self.offer(offering)

    def relink(self, refs: Collection[Ref]) -> None:
        """Offer what these finished pages lead to, from their stored links."""
        options, database = self._view.options, self._context.db
        for chunk in chunks(refs, 200):
            offering, stored = Offering(self._context, self._view), database.read(pages.latest, chunk)
            live = database.read(pages.standing, stored)
            for row in database.read(frontier.read, chunk):
                if row.state != State.DONE or not (page := stored.get(row.ref)):
                    continue
                if page.redirect_to and is_web(page.redirect_to):
                    offering.insist(Offer(page.redirect_to, depth=row.depth, parent=row.ref))
                page = live.get(row.ref, page)
                content, is_single = page.read_content() if page.status < 300 else None, bool(self._view.run.single)
                for kind, some in needed(options, content, is_single=is_single) if content else ():
                    offering.need(some, Offer("", kind, parent=row.ref))
                if not content or is_single or (page.read_meta().nofollow and options.robots):
                    continue
                like = Offer("", depth=None if row.depth is None else row.depth + 1, parent=row.ref, barren=row.barren)
                urls = followed(content.links) + content.more
                if options.max_depth is None:
                    offering.link(urls, like)
                for url in urls if options.max_depth is not None else ():  # Known URLs must get their new depth.
                    offering.insist(replace(like, url=url))
            self.offer(offering)

    def widen(self) -> None:
        run, database = self._view.run, self._context.db
        until = (run.widened_at or 0) + 5  # The time was taken before its transaction committed.
        for chunk in scans.urls(database, run.crawl_id, CHUNK):
            self.step()
            done = [row.ref for row in chunk if row.state == State.DONE and row.run == run.number]
            stored = database.read(pages.latest, done, with_content=False)
            self.relink([ref for ref, page in stored.items() if page.checked_at < until])
        self.commit(lambda ledger: runs.widened(ledger.db, run))

    def rejudge(self, *, relink: bool) -> None:
        view = self._view
        for chunk in scans.urls(self._context.db, view.crawl.id, CHUNK):
            self.step()
            rows = [row for row in chunk if row.run == view.run.number]
            self._rejudge([row for row in rows if row.state in (State.QUEUED, State.SKIPPED)])
            if relink:
                self.relink([row.ref for row in rows if row.state == State.DONE])

    def _rejudge(self, rows: list[Row]) -> None:
        """Rules that need the site's word, such as robots.txt, are applied again when the URL is leased."""
        view, now = self._view, self._context.db.now()
        allowed = self._context.db.read(view.in_scope, [row.url for row in rows])
        moves, failures, hook = [], [], view.recipe.hook("url_hook")
        for row in rows:
            if hook:
                self.step()
            refusal = view.admission.judge(row.url, row.judged_depth, row.barren)
            reason = "scope" if row.judged_depth != 0 and row.url not in allowed else refusal and refusal.reason
            if hook and not reason and row.judged_depth != 0 and (verdict := run_url_hook(hook, row.url)):
                reason = verdict[0]
                failures += hook_failures(row, verdict[1], now)
            if reason and reason != row.reason:
                moves.append((row, replace(row, state=State.SKIPPED, reason=reason)))
            elif not reason and row.state == State.SKIPPED:
                moves.append((row, requeued(row, due_at(view, row.depth, now))))

        def write(ledger: Ledger) -> None:
            frontier.move(ledger, moves)
            pages.record_failures(ledger.db, failures)
            note_traps(ledger, (after for _, after in moves))

        if moves:
            self.commit(write)
            self._context.bus.ring(Stage.FETCH)

    def step(self) -> None:
        if self._context.stopping():
            raise InterruptedJobError
        self._lease.step()
