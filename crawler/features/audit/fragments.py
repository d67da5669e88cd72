"""Find the fragments that links name and their pages do not have.

The pages' stored bodies are parsed again for this, so that a crawl need not keep every page's ids.
"""

import sqlite3
from collections.abc import Iterator
from functools import lru_cache, partial
from urllib.parse import unquote

from crawler.core.options import Options
from crawler.core.records import UrlId
from crawler.engine.lost_bodies import Losses, is_readable
from crawler.engine.pages.bodies import stored_body
from crawler.extract import html
from crawler.extract.anchors import fragment_targets
from crawler.features.audit.schema import IS_HTML_PAGE
from crawler.models import pages
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.store.base import Store

_PAGES_AT_A_TIME = 100


def mark_missing_fragments(
    db: sqlite3.Connection, database: Database, store: Store, options: Options, losses: Losses
) -> int:
    """Set `is_missing` in the table `fragments`, and give how many are. A body that is lost is added to `losses`."""
    targets_in = lru_cache(maxsize=1)(partial(_targets_in, store, options))  # Many redirects may end at one page.
    missing_count = 0
    for url, page in _linked_pages(db, database):
        targets = targets_in(page)
        if targets is not None:
            missing_count += _mark_missing(db, url, targets)
        elif not is_readable(store, page):
            losses.add(url, page.segment)
    return missing_count


def _linked_pages(db: sqlite3.Connection, database: Database) -> Iterator[tuple[str, PageVersion]]:
    """Each URL that is linked to with a fragment, and the page that it leads to after any redirects."""
    db.execute(f"""
        CREATE TABLE linked_pages AS
        SELECT linked.url, site, key FROM (SELECT DISTINCT url FROM fragments) linked
        LEFT JOIN redirects USING (url)
        JOIN urls ON urls.url = coalesce(final, linked.url)
        WHERE {IS_HTML_PAGE}""")
    cursor = db.execute("SELECT url, site, key FROM linked_pages ORDER BY site, key")
    while rows := cursor.fetchmany(_PAGES_AT_A_TIME):
        url_ids = {UrlId(site, key) for _, site, key in rows}
        stored = database.read(pages.latest, url_ids, with_content=False)
        for url, site, key in rows:
            page = stored.get(UrlId(site, key))
            if page:
                yield url, page


def _targets_in(store: Store, options: Options, page: PageVersion) -> set[str] | None:
    """The fragments that a page has, or None if they cannot be known."""
    meta = page.read_meta()
    if meta.thin and not meta.rendered:  # Its scripts would add them.
        return None
    stored = stored_body(store, options, page)
    if not stored:
        return None
    return fragment_targets(html.parse(stored.body, stored.charset))


def _mark_missing(db: sqlite3.Connection, url: str, targets: set[str]) -> int:
    missing = []
    for (fragment,) in db.execute("SELECT fragment FROM fragments WHERE url = ?", [url]):
        if fragment not in targets and unquote(fragment) not in targets:
            missing.append((url, fragment))
    db.executemany("UPDATE fragments SET is_missing = TRUE WHERE url = ? AND fragment = ?", missing)
    return len(missing)
