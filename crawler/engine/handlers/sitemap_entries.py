"""Offer what a sitemap or a feed lists."""

from msgspec.structs import replace

from crawler.core.chunks import chunks
from crawler.core.records import Candidate, FetchResult, Via
from crawler.core.states import Kind, State
from crawler.engine.frontier.enqueue import CandidateBatch
from crawler.engine.jobs.context import JobContext
from crawler.extract.sitemaps import SitemapEntry, read_sitemap
from crawler.models import frontier, pages
from crawler.rules.addresses import grant_of
from crawler.rules.urls import is_web

_MAX_NESTING, _JUST_NOW = 5, 2.0


def load_sitemap(job: JobContext, entry: FetchResult, body: bytes) -> bool:
    """Gives whether some of its entries were held back, so that it must be read again."""
    row, normalise, grant = entry.row, job.run_context.normalise, grant_of(entry.address)
    has_held_back = False
    nesting = row.via.nesting if row.via else 0
    for found in chunks(listed for listed in read_sitemap(body, row.url) if is_web(listed.url)):
        chunk = _secured(job, found)
        candidates = CandidateBatch(job.context, job.run_context)
        candidates.checks_outside = False
        urls = [normalise(listed.url) for listed in chunk if not listed.is_sitemap]
        candidates.link(urls, Candidate("", parent=row.url_id, grant=grant))
        for offer in (
            _updated(job, chunk, entry.at)
            if job.run_context.run.plan.horizon or job.run_context.options.refresh
            else ()
        ):
            candidates.force(replace(offer, parent=row.url_id))
        for listed in chunk:
            if listed.is_sitemap and nesting < _MAX_NESTING:
                via = Via(nesting=nesting + 1)
                candidates.force(Candidate(normalise(listed.url), Kind.SITEMAP, None, row.url_id, via=via, grant=grant))
        job.enqueue(candidates)
        has_held_back |= candidates.has_held_back
    return has_held_back


def _secured(job: JobContext, listed: list[SitemapEntry]) -> list[SitemapEntry]:
    """An https site's sitemap often still has its http addresses."""
    upgraded = job.run_context.upgraded(job.context.db, [each.url for each in listed])
    return [each._replace(url=upgraded[each.url]) if each.url in upgraded else each for each in listed]


def _updated(job: JobContext, listed: list[SitemapEntry], read_at: float) -> list[Candidate]:
    """The known pages that a sitemap dates later than their last fetch. A date of just now says nothing."""
    run_context, database = job.run_context, job.context.db
    dates = {run_context.normalise(each.url): each.modified for each in listed if each.modified and not each.is_sitemap}
    urls = job.url_ids(dates)
    stored = database.read(pages.latest, urls, with_content=False)
    newer = [url_id for url_id, page in stored.items() if page.checked_at < dates[urls[url_id]] < read_at - _JUST_NOW]
    # One that has failed in this run has had its turn, though its last fetch is still the old one.
    rows = database.read(frontier.read, newer)
    return [
        Candidate(row.url, again=True) for row in rows if row.run < run_context.run.number or row.state != State.FAILED
    ]
