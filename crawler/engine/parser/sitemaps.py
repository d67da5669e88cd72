"""Offer what a sitemap or a feed lists."""

from msgspec.structs import replace

from crawler.core.chunks import chunks
from crawler.core.records import Entry, Offer, Via
from crawler.core.states import Kind, State
from crawler.engine.frontier.enqueue import Offering
from crawler.engine.parser.jobs import Jobs
from crawler.extract.sitemaps import Entry as Listed
from crawler.extract.sitemaps import read_sitemap
from crawler.models import frontier, pages
from crawler.rules.addresses import grant_of
from crawler.rules.urls import is_web

_MAX_NESTING, _JUST_NOW = 5, 2.0


def load_sitemap(jobs: Jobs, entry: Entry, body: bytes) -> bool:
    """Gives whether some of its entries were held back, so that it must be read again."""
    row, normalise, grant = entry.row, jobs.view.normalise, grant_of(entry.address)
    has_held_back = False
    nesting = row.via.nesting if row.via else 0
    for found in chunks(listed for listed in read_sitemap(body, row.url) if is_web(listed.url)):
        chunk = _secured(jobs, found)
        offering = Offering(jobs.context, jobs.view)
        offering.checks_outside = False
        urls = [normalise(listed.url) for listed in chunk if not listed.is_sitemap]
        offering.link(urls, Offer("", parent=row.ref, grant=grant))
        for offer in _updated(jobs, chunk, entry.at) if jobs.view.run.horizon or jobs.view.options.refresh else ():
            offering.insist(replace(offer, parent=row.ref))
        for listed in chunk:
            if listed.is_sitemap and nesting < _MAX_NESTING:
                via = Via(nesting=nesting + 1)
                offering.insist(Offer(normalise(listed.url), Kind.SITEMAP, None, row.ref, via=via, grant=grant))
        jobs.offer(offering)
        has_held_back |= offering.has_held_back
    return has_held_back


def _secured(jobs: Jobs, listed: list[Listed]) -> list[Listed]:
    """An https site's sitemap often still has its http addresses."""
    upgraded = jobs.view.upgraded(jobs.context.db, [each.url for each in listed])
    return [each._replace(url=upgraded[each.url]) if each.url in upgraded else each for each in listed]


def _updated(jobs: Jobs, listed: list[Listed], read_at: float) -> list[Offer]:
    """The known pages that a sitemap dates later than their last fetch. A date of just now says nothing."""
    view, database = jobs.view, jobs.context.db
    dates = {view.normalise(each.url): each.modified for each in listed if each.modified and not each.is_sitemap}
    urls = jobs.refs(dates)
    stored = database.read(pages.latest, urls, with_content=False)
    newer = [ref for ref, page in stored.items() if page.checked_at < dates[urls[ref]] < read_at - _JUST_NOW]
    # One that has failed in this run has had its turn, though its last fetch is still the old one.
    rows = database.read(frontier.read, newer)
    return [Offer(row.url, again=True) for row in rows if row.run < view.run.number or row.state != State.FAILED]
