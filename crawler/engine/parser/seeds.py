"""Queue the URLs that the operator has named, and let a seed's redirect take the scope with it."""

from functools import partial

from msgspec.structs import replace

from crawler.core.chunks import CHUNK
from crawler.core.options import WATCHES
from crawler.core.records import Candidate, Via
from crawler.core.states import Seeded, Stage, State
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.enqueue import CandidateBatch, site_ids
from crawler.engine.parser.jobs import JobContext
from crawler.engine.parser.rechecks import recheck_oldest
from crawler.engine.parser.sign_in import sign_in
from crawler.engine.run_context import RunContext
from crawler.engine.runs.start import record_start
from crawler.features.watches import polls
from crawler.features.watches import sql as watches
from crawler.models import crawls, frontier, pages, scans, sites
from crawler.models.runs import REBUILDING
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.links import secured
from crawler.rules.urls import is_web, origin_of
from crawler.store import manifests


def load_seeds(jobs: JobContext) -> None:
    """The store learns of the run first, so that it never holds a segment that a rebuild cannot place."""
    after, database, store = b"", jobs.context.db, jobs.context.store
    crawl, run = jobs.run_context.crawl, jobs.run_context.run
    if crawl.name == WATCHES:
        _load_watches(jobs)
        return
    if is_new := run.note != REBUILDING:  # A rebuild is only reading it back.
        record_start(store, database.read(crawls.get, crawl.id) or crawl, run, database.now())
    if run.single and run.number > 1:
        return
    if not run.finished:
        recheck_oldest(jobs)
    while seeds := database.read(crawls.unloaded_seeds, crawl.id, run.number, after, CHUNK):
        after = seeds[-1][0]
        if is_new:
            manifests.put_seeds(store, crawl.uid, run.number, [url for _, url in seeds])
        _offer_given(jobs, [Candidate(jobs.run_context.normalise(url), depth=0) for _, url in seeds])
        database.write(crawls.mark_loaded, crawl.id, run.number, [key for key, _ in seeds])


def load_singles(jobs: JobContext, urls: list[tuple[str, bool]]) -> None:
    via, run_context, database = Via(single=True), jobs.run_context, jobs.context.db
    offers = [Candidate(run_context.normalise(url), via=via, again=is_due, urgent=True) for url, is_due in urls]
    if run_context.run.single:  # It has no seeds to load, so the store has not heard of it.
        record_start(jobs.context.store, run_context.crawl, run_context.run, database.now())
    _offer_given(jobs, offers)
    _offer_targets(jobs, [offer for offer in offers if offer.again])


def refresh(jobs: JobContext) -> None:
    after, run_context, database = b"", jobs.run_context, jobs.context.db
    while seeds := database.read(crawls.unloaded_seeds, run_context.crawl.id, run_context.run.number + 1, after, CHUNK):
        after = seeds[-1][0]
        offers = [Candidate(run_context.normalise(url), depth=0, again=True, urgent=True) for _, url in seeds]
        _offer_given(jobs, offers)
        _offer_targets(jobs, offers)
    offering = CandidateBatch(jobs.context, run_context)
    for row in database.read(scans.sitemaps, run_context.crawl.id):
        if row.run == run_context.run.number and row.state in (State.DONE, State.FAILED):
            offering.force(Candidate(row.url, row.kind, via=row.via, again=True, urgent=True))
    jobs.offer(offering)


def move_scope(context: WorkerContext, run_context: RunContext, site: Site, source: str, target: Candidate) -> None:
    """Done before the target is queued, and safe to do twice. Credentials follow only to the seed's own https form."""
    origin = origin_of(target.url)
    is_upgrade = site.seeded == Seeded.GIVEN and site.origin.startswith("http:") and origin == secured(site.origin)
    marks = {
        site_ids(context, run_context, [target])[origin]: (Seeded.UPGRADED if is_upgrade else Seeded.MOVED, source)
    }

    def write(db: Session) -> None:
        sites.mark_seeded(db, marks)
        crawls.add_roots(db, run_context.crawl.id, [target.url])

    context.db.write(write)


def _offer_given(jobs: JobContext, offers: list[Candidate]) -> None:
    """URLs that the operator has named."""
    ids, offering = site_ids(jobs.context, jobs.run_context, offers), CandidateBatch(jobs.context, jobs.run_context)
    marks = {ids[origin_of(offer.url)]: (Seeded.GIVEN, None) for offer in offers}
    jobs.context.db.write(sites.mark_seeded, marks)
    if jobs.run_context.options.login_hook and jobs.run_context.run.note != REBUILDING:
        found = jobs.context.db.read(sites.get, marks.keys() - jobs.run_context.signed).values()
        sign_in(jobs, [site for site in found if not site.health])
        jobs.run_context.signed.update(marks)
    for offer in offers:
        offering.force(offer)
    jobs.offer(offering)


def _offer_targets(jobs: JobContext, offers: list[Candidate]) -> None:
    """Ask again for what these URLs redirect to, because a redirect passes over a page that its run has had."""
    run_context, database, offering = jobs.run_context, jobs.context.db, CandidateBatch(jobs.context, jobs.run_context)
    seen, hops = {offer.url for offer in offers}, {offer.url: offer for offer in offers}
    while hops:
        urls = jobs.url_ids(hops)
        stored = database.read(pages.latest, urls, with_content=False)
        targets = {page.redirect_to: hops[urls[url_id]] for url_id, page in stored.items() if page.redirect_to}
        rows = database.read(frontier.read, jobs.url_ids(url for url in targets if is_web(url) and url not in seen))
        hops = {row.url: replace(targets[row.url], url=row.url) for row in rows if row.run == run_context.run.number}
        seen.update(targets)
        for offer in hops.values():
            offering.force(offer)
    if len(offering):
        jobs.offer(offering)


def _load_watches(jobs: JobContext) -> None:
    name, run = "", jobs.run_context.run
    while some := jobs.context.db.read(watches.after, name, CHUNK):
        jobs.step()
        name, due = some[-1].name, 0 if run.single and run.horizon is None else None
        later = [watch for watch in some if run.single and run.horizon and watch.next_at > run.horizon]
        jobs.commit(partial(polls.queue, some=set(some) - set(later), due=due))
        jobs.commit(partial(polls.unqueue, some=later))
        jobs.context.bus.notify(Stage.FETCH)
