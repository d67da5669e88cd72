"""Queue the URLs that the operator has named."""

from msgspec.structs import replace

from crawler.core.chunks import CHUNK
from crawler.core.records import Candidate, Via
from crawler.core.states import Seeded, State
from crawler.engine.frontier.enqueue import CandidateBatch, site_ids
from crawler.engine.jobs.context import JobContext
from crawler.engine.jobs.rechecks import recheck_oldest
from crawler.engine.jobs.sign_in import sign_in
from crawler.engine.runs.start import record_start
from crawler.models import crawls, frontier, pages, scans, sites
from crawler.rules.urls import is_web, origin_of
from crawler.store import manifests


def load_seeds(job: JobContext) -> None:
    """The store learns of the run first, so that it never holds a segment that a rebuild cannot place."""
    after, database, store = b"", job.context.db, job.context.store
    crawl, run = job.run_context.crawl, job.run_context.run
    if is_new := not run.is_rebuilding:  # A rebuild is only reading it back.
        record_start(store, database.read(crawls.get, crawl.id) or crawl, run, database.now())
    if run.plan.single and run.number > 1:
        return
    if not run.counts.finished:
        recheck_oldest(job)
    while seeds := database.read(crawls.unloaded_seeds, crawl.id, run.number, after, CHUNK):
        after = seeds[-1][0]
        if is_new:
            manifests.put_seeds(store, crawl.uid, run.number, [url for _, url in seeds])
        _offer_given(job, [Candidate(job.run_context.normalise(url), depth=0) for _, url in seeds])
        database.write(crawls.mark_loaded, crawl.id, run.number, [key for key, _ in seeds])


def load_singles(job: JobContext, urls: list[tuple[str, bool]]) -> None:
    via, run_context, database = Via(single=True), job.run_context, job.context.db
    offers = [Candidate(run_context.normalise(url), via=via, again=is_due, urgent=True) for url, is_due in urls]
    if run_context.run.plan.single:  # It has no seeds to load, so the store has not heard of it.
        record_start(job.context.store, run_context.crawl, run_context.run, database.now())
    _offer_given(job, offers)
    _offer_targets(job, [offer for offer in offers if offer.again])


def refresh(job: JobContext) -> None:
    after, run_context, database = b"", job.run_context, job.context.db
    while seeds := database.read(crawls.unloaded_seeds, run_context.crawl.id, run_context.run.number + 1, after, CHUNK):
        after = seeds[-1][0]
        offers = [Candidate(run_context.normalise(url), depth=0, again=True, urgent=True) for _, url in seeds]
        _offer_given(job, offers)
        _offer_targets(job, offers)
    candidates = CandidateBatch(job.context, run_context)
    for row in database.read(scans.sitemaps, run_context.crawl.id):
        if row.run == run_context.run.number and row.state in (State.DONE, State.FAILED):
            candidates.force(Candidate(row.url, row.kind, via=row.via, again=True, urgent=True))
    job.enqueue(candidates)


def _offer_given(job: JobContext, offers: list[Candidate]) -> None:
    """URLs that the operator has named."""
    ids, candidates = site_ids(job.context, job.run_context, offers), CandidateBatch(job.context, job.run_context)
    marks = {ids[origin_of(offer.url)]: (Seeded.GIVEN, None) for offer in offers}
    job.context.db.write(sites.mark_seeded, marks)
    if job.run_context.options.login_hook and not job.run_context.run.is_rebuilding:
        found = job.context.db.read(sites.get, marks.keys() - job.run_context.signed).values()
        sign_in(job, [site for site in found if not site.health])
        job.run_context.signed.update(marks)
    for offer in offers:
        candidates.force(offer)
    job.enqueue(candidates)


def _offer_targets(job: JobContext, offers: list[Candidate]) -> None:
    """Ask again for what these URLs redirect to, because a redirect passes over a page that its run has had."""
    run_context, database, candidates = job.run_context, job.context.db, CandidateBatch(job.context, job.run_context)
    seen, hops = {offer.url for offer in offers}, {offer.url: offer for offer in offers}
    while hops:
        urls = job.url_ids(hops)
        stored = database.read(pages.latest, urls, with_content=False)
        targets = {page.redirect_to: hops[urls[url_id]] for url_id, page in stored.items() if page.redirect_to}
        rows = database.read(frontier.read, job.url_ids(url for url in targets if is_web(url) and url not in seen))
        hops = {row.url: replace(targets[row.url], url=row.url) for row in rows if row.run == run_context.run.number}
        seen.update(targets)
        for offer in hops.values():
            candidates.force(offer)
    if len(candidates):
        job.enqueue(candidates)
