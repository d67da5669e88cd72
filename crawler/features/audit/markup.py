"""Find the pages that have no main heading, and the images that have no alt text.

The stored bodies are parsed again for this, so that it costs a crawl nothing.
"""

import sqlite3

from crawler.core.options import Options
from crawler.engine.lost_bodies import Losses
from crawler.engine.pages.bodies import stored_body
from crawler.extract.accessibility import markup_faults
from crawler.features.audit.schema import HAS_OWN_CONTENT, IS_HTML_PAGE, Topic
from crawler.features.audit.stored_pages import stored_pages
from crawler.models.database import Database
from crawler.rules.urls import MAX_URL, as_requested, base_of, is_web, plain_escapes, resolve
from crawler.store.base import Store

_MAX_DATA_URL = 100  # Characters, which are enough to find it by.


def inspect_markup(db: sqlite3.Connection, database: Database, store: Store, options: Options, losses: Losses) -> int:
    """Fill `without_h1` and the links of Topic.NO_ALT. Returns how many bodies the store did not have."""
    absent = 0
    for page in stored_pages(db, database, f"{IS_HTML_PAGE} AND {HAS_OWN_CONTENT}", with_content=False):
        stored = stored_body(store, options, page.version)
        if not stored:
            absent += 1
            losses.add(page.url, page.version.segment)
            continue

        faults = markup_faults(stored.body, stored.charset)
        if faults.lacks_main_heading:
            db.execute("INSERT INTO without_h1 VALUES (?)", [page.id])
        base = base_of(page.url, faults.base)
        rows = [(Topic.NO_ALT, _image_url(base, address), page.id) for address in faults.images_without_alt]
        db.executemany("INSERT INTO links (topic, url, source, text) VALUES (?, ?, ?, '')", rows)
    return absent


def _image_url(base: str, address: str) -> str:
    url = resolve(base, address[:MAX_URL]) or address
    return plain_escapes(as_requested(url)) if is_web(url) else url[:_MAX_DATA_URL]
