"""Notice a site that answers /robots.txt or /sitemap.xml with a web page, as it would any path.

That shows what its "not found" page looks like, with no extra request.
"""

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.readings import READING_VERSION
from crawler.core.records import Candidate, UrlRow
from crawler.engine.frontier.new_rows import robots_candidate
from crawler.engine.jobs.context import JobContext
from crawler.engine.pages.parse import fingerprint
from crawler.engine.parse_batch import ParseBatch, SiteEdit
from crawler.extract import html
from crawler.models import scans, sites
from crawler.rules import walls

_USUAL_FILES = ("/robots.txt", "/sitemap.xml")


def page_in(body: bytes, headers: Headers, options: Options) -> html.Html | None:
    """The web page that came in place of a text or XML file, if one did."""
    if not html.is_html("text/plain", body):
        return None
    return html.read_html(body[: html.MAX_TAGS], headers.charset, ignore=options.ignore_selector)


def is_challenge(headers: Headers, page: html.Html | None) -> bool:
    """Whether an answer is a bot check, by its headers or its markup."""
    return walls.is_challenge(headers) or (page is not None and page.gate == "challenge")


def note_catch_all(batch: ParseBatch, row: UrlRow, headers: Headers, page: html.Html) -> None:
    """Have the site remember this page's text, because its other pages with that text are soft 404s."""
    is_usual_file = row.url.endswith(_USUAL_FILES)
    is_redirected = row.via is not None and bool(row.via.chain)
    if is_usual_file and not is_redirected and not is_challenge(headers, page):
        batch.site_edits.append(SiteEdit(row.url_id.site, {"catch_all": fingerprint(page.text)}))


def renew_catch_alls(job: JobContext) -> None:
    """Ask for those files again in a run that an earlier release began, whose fingerprints no page would match."""
    run = job.run_context.run
    if run.plan.reading == READING_VERSION:
        return
    origins = job.context.db.read(sites.with_catch_all, run.crawl_id)
    if not origins:
        return

    candidates = job.new_candidates()
    if job.run_context.options.robots:
        for site_id, origin in origins.items():
            candidates.force(robots_candidate(origin, site_id, again=True))
    for row in job.context.db.read(scans.sitemaps, run.crawl_id):
        if row.run == run.number and row.url_id.site in origins and row.url.endswith(_USUAL_FILES):
            candidates.force(Candidate(row.url, row.kind, via=row.via, again=True))
    job.enqueue(candidates)
