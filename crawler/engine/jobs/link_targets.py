"""Test the URLs that pages name as their canonical URL or their other languages.

This waits until the run has all its pages. Only then is it known which of them are pages, and need no second request.
"""

from collections.abc import Collection, Iterator

from crawler.core.records import Candidate, Link, UrlRow
from crawler.core.states import Kind, State
from crawler.engine.jobs.context import JobContext
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.link_targets import link_to
from crawler.models import frontier, pages, runs, scans, sites, twins
from crawler.models.pages import PageVersion
from crawler.rules.addresses import grant_of
from crawler.rules.twins import as_followed
from crawler.rules.urls import is_web

_PAGES_PER_STEP = 200


def check_targets(job: JobContext) -> None:
    run = job.run_context.run
    for rows in scans.urls(job.context.db, run.crawl_id, _PAGES_PER_STEP):
        job.step()
        done = [row for row in rows if row.run == run.number and row.state == State.DONE and row.is_site_page]
        _enqueue(job, _targets_of(job, done))
    job.commit(lambda transaction: runs.change(transaction.db, run.id, owes_targets=False))


def _targets_of(job: JobContext, rows: list[UrlRow]) -> dict[str, UrlRow]:
    """The targets that the options ask to have tested, each with a page that names it."""
    database = job.context.db
    run_context = job.run_context
    twin_origins = database.read(twins.of_crawl, run_context.crawl.id)
    latest = database.read(pages.latest, [row.url_id for row in rows])

    targets: dict[str, UrlRow] = {}
    outside = set()
    for row in rows:
        page = latest.get(row.url_id)
        if not page or not page.is_good:
            continue
        for link in as_followed(list(_named_by(run_context.extraction, row, page)), twin_origins):
            if is_web(link.url):
                targets.setdefault(link.url, row)
                if "external" in link.kind:
                    outside.add(link.url)

    if run_context.options.check_external:
        return targets
    outside -= set(database.read(run_context.in_scope, list(outside)))
    return {url: row for url, row in targets.items() if url not in outside}


def _named_by(extraction: ExtractionConfig, row: UrlRow, page: PageVersion) -> Iterator[Link]:
    canonical = page.read_meta().canonical
    if canonical:
        yield link_to(extraction, row.url, row.url, canonical, text="")
    content = page.read_content()
    if content and content.alternates:
        yield from content.alternates


def _enqueue(job: JobContext, targets: dict[str, UrlRow]) -> None:
    known = _known_as_pages(job, targets)
    sites_by_id = job.context.db.read(sites.get, {row.url_id.site for row in targets.values()})
    candidates = job.new_candidates()
    for url, row in targets.items():
        if url not in known:
            grant = grant_of(sites_by_id[row.url_id.site].read_health().address)
            candidates.add_checks([url], Candidate("", Kind.CHECK, parent=row.url_id, grant=grant))
    if candidates:
        job.enqueue(candidates)


def _known_as_pages(job: JobContext, urls: Collection[str]) -> set[str]:
    """Those that this run has asked for or has refused. A limit on depth is no reason not to test one."""
    urls_by_id = job.url_ids(urls)
    rows = job.context.db.read(frontier.read, urls_by_id)
    number = job.run_context.run.number
    return {urls_by_id[row.url_id] for row in rows if row.run == number and row.reason != "depth"}
