"""Offer what a sitemap or a feed lists."""

from msgspec.structs import replace

from crawler.core.records import Entry, Offer, Via
from crawler.core.states import Kind, State
from crawler.extract.sitemaps import Entry as Listed
from crawler.extract.sitemaps import read_sitemap
from crawler.models import frontier, pages
from crawler.rules.addresses import grant_of
from crawler.rules.urls import is_web
from crawler.stages.chunks import chunks
from crawler.stages.offering import Offering
from crawler.stages.parse.jobs import Jobs

_MAX_NESTING, _JUST_NOW = 5, 2.0


def load_sitemap(jobs: Jobs, entry: Entry, body: bytes) -> None:
    row, normalise, grant = entry.row, jobs.view.normalise, grant_of(entry.address)
    nesting = row.via.nesting if row.via else 0
    for chunk in chunks(listed for listed in read_sitemap(body, row.url) if is_web(listed.url)):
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
