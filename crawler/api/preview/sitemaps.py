"""Give a walk the URLs that a crawl's sitemaps listed.

A URL's row remembers only its shortest way from a seed, so the sitemaps are read again from the store.
"""

from collections.abc import Iterator

from crawler.api.preview.walk import Walk
from crawler.core.chunks import CHUNK, chunks
from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import UrlId, UrlRow
from crawler.core.states import Kind, State
from crawler.engine.frontier.outlinks import wants_sitemaps
from crawler.engine.handlers.sitemap_entries import on_https
from crawler.engine.lost_bodies import keeps_bodies
from crawler.engine.pages.bodies import decode_response
from crawler.extract.sitemaps import read_sitemap
from crawler.models import scans
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.rules.urls import is_web
from crawler.store import warc
from crawler.store.base import Store, segment_folder


def add_sitemap_entries(walk: Walk, database: Database, store: Store | None, crawl: Crawl, options: Options) -> int:
    """Add what the sitemaps list that `options` would have read. Returns how many of them the store lacks."""
    unread = _wanted_sitemaps(walk, database, crawl, options)
    if store and keeps_bodies(crawl.options):
        for row, body in stored_sitemaps(store, crawl, options, dict(unread)):
            del unread[row.url_id]
            entries = (entry for entry in read_sitemap(body, row.url) if is_web(entry.url) and not entry.is_sitemap)
            for chunk in chunks(entries):
                walk.add_links([entry.url for entry in on_https(database, crawl.id, chunk)], depth=None)

    if unread:  # The rows still tell which URLs only those led to.
        for rows in scans.urls(database, crawl.id, CHUNK):
            walk.add_links([row.url for row in rows if row.parent in unread], depth=None)
    return len(unread)


def _wanted_sitemaps(walk: Walk, database: Database, crawl: Crawl, options: Options) -> dict[UrlId, UrlRow]:
    """Those of the last run that had any, less the redirects and errors."""
    rows = {row.url_id: row for row in database.read(scans.sitemaps, crawl.id)}
    last_run = max((row.run for row in rows.values()), default=0)

    wanted = {}
    for row in rows.values():
        may_have_entries = row.state < State.DONE or (row.state == State.DONE and (row.status or 0) < 300)
        if row.run == last_run and may_have_entries and (wants_sitemaps(options) or _is_from_seed(walk, row, rows)):
            wanted[row.url_id] = row
    return wanted


def _is_from_seed(walk: Walk, sitemap: UrlRow, rows: dict[UrlId, UrlRow]) -> bool:
    """Whether it, or an index above it, is a seed. Those are read whatever the options."""
    passed = set()
    row: UrlRow | None = sitemap
    while row and row.url_id not in passed:
        if walk.is_seed(row.url):
            return True
        passed.add(row.url_id)
        row = rows.get(row.parent) if row.parent else None
    return False


def stored_sitemaps(
    store: Store, crawl: Crawl, options: Options, sitemaps: dict[UrlId, UrlRow]
) -> Iterator[tuple[UrlRow, bytes]]:
    """Search their run's segments, from the first. Sitemaps are fetched ahead of pages, so that seldom takes long."""
    sought = {url_id: row for url_id, row in sitemaps.items() if row.state == State.DONE}
    if not sought:
        return
    run_number = next(iter(sought.values())).run

    for name in store.names(segment_folder(crawl.uid, run_number)):
        segment = store.get(name) or b""
        for entry in warc.read_entries(segment).entries:
            row = sought.get(entry.row.url_id)
            if row and entry.row.attempts == row.attempts:
                response = warc.read_response(segment[entry.offset : entry.offset + entry.length])
                decoded, _ = decode_response(options, Kind.SITEMAP, response, Headers(response.head))
                del sought[row.url_id]
                yield row, decoded.body
        if not sought:
            return
