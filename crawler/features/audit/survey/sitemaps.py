"""What a crawl's sitemaps covered. A URL's row does not say that a sitemap lists it, so they are read again."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from crawler.api.preview.sitemaps import stored_sitemaps
from crawler.core.records import UrlRow
from crawler.core.states import State
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.extract.sitemaps import read_sitemap
from crawler.features.audit.schema import IS_GOOD_PAGE
from crawler.models import runs, scans, twins
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.rules.links import secured
from crawler.rules.twins import as_recorded
from crawler.rules.urls import host_of, is_web, origin_of, path_and_query, plain_escapes
from crawler.store.base import Store

_USUAL_PATH = "/sitemap.xml"  # It is asked for on the off chance.


@dataclass
class SitemapCoverage:
    """What became of the sitemaps of the last run that asked for any."""

    covered_hosts: set[str] = field(default_factory=set)  # A sitemap lists a page that the crawl has there.
    bare_hosts: int = 0  # The other hosts that have pages.
    outside_origins: Counter[str] = field(default_factory=Counter)  # How often each is named, by entries or robots.txt.
    failures: list[str] = field(default_factory=list)  # A sitemap's URL, with its status or reason.
    unstored: int = 0  # Sitemaps that the crawl read, and the store does not have.

    @property
    def outside_origin(self) -> str | None:
        """The one that is named most."""
        return max(sorted(self.outside_origins), key=self.outside_origins.__getitem__, default=None)


def survey_sitemaps(
    db: sqlite3.Connection, database: Database, store: Store, crawl: Crawl, extraction: ExtractionConfig
) -> SitemapCoverage:
    coverage = SitemapCoverage()
    hosts = {host for (host,) in db.execute(f"SELECT DISTINCT host FROM urls WHERE {IS_GOOD_PAGE}")}
    coverage.covered_hosts = {host for (host,) in db.execute("SELECT DISTINCT host FROM urls WHERE in_sitemap")}

    rows = _latest_sitemaps(database, crawl.id)
    for row in filter(_has_failed, rows):
        coverage.failures.append(f"{row.url} ({row.status or row.reason})")
        if host_of(origin_of(row.url)) not in hosts:
            coverage.outside_origins[origin_of(row.url)] += 1

    answered = {row.url_id: row for row in rows if row.state == State.DONE and (row.status or 0) < 300}
    coverage.unstored = len(answered)
    if extraction.options.keep_bodies:
        twin_origins = database.read(twins.of_crawl, crawl.id)
        for row, body in stored_sitemaps(store, crawl, extraction.options, answered):
            coverage.unstored -= 1
            for url in _listed_pages(row, body, extraction, twin_origins):
                _note_entry(db, url, hosts, coverage)

    coverage.bare_hosts = len(hosts - coverage.covered_hosts)
    coverage.failures.sort()
    return coverage


def _latest_sitemaps(database: Database, crawl_id: int) -> list[UrlRow]:
    rows = database.read(scans.sitemaps, crawl_id)
    latest = max([database.read(runs.last_complete, crawl_id), *(row.run for row in rows)])
    return [row for row in rows if row.run == latest]


def _has_failed(sitemap: UrlRow) -> bool:
    if sitemap.state == State.DONE and (sitemap.status or 0) < 400:
        return False
    is_guess = path_and_query(sitemap.url) == _USUAL_PATH and 400 <= (sitemap.status or 0) < 500
    return not is_guess


def _listed_pages(
    sitemap: UrlRow, body: bytes, extraction: ExtractionConfig, twin_origins: Mapping[str, str]
) -> Iterator[str]:
    """Their URLs as the crawl would have them."""
    for entry in read_sitemap(body, sitemap.url):
        if is_web(entry.url) and not entry.is_sitemap:
            yield plain_escapes(as_recorded(extraction.normalise(entry.url), twin_origins))


def _note_entry(db: sqlite3.Connection, url: str, hosts: set[str], coverage: SitemapCoverage) -> None:
    origin = origin_of(url)
    host = host_of(origin)
    if host not in hosts:
        coverage.outside_origins[origin] += 1
    elif host not in coverage.covered_hosts:
        followed = secured(url) if url.startswith("http:") else url
        sql = "SELECT 1 FROM urls WHERE url IN (?, ?) AND (is_page OR is_copy)"
        if db.execute(sql, [url, followed]).fetchone():
            coverage.covered_hosts.add(host)
        elif url.startswith("https:") and db.execute(sql, [url, url.replace("https", "http", 1)]).fetchone():
            coverage.outside_origins[origin] += 1  # The same name over https is another site to the crawl.
