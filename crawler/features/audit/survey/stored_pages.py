"""Read from the crawl's own database the pages that some rows of a survey stand for."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from crawler.core.records import UrlId
from crawler.models import pages
from crawler.models.database import Database
from crawler.models.pages import PageVersion

_PAGES_AT_A_TIME = 100


class StoredPage(NamedTuple):
    """A page's latest version."""

    id: int  # In the table `urls`.
    url: str
    is_page: bool  # Rather than a tested link or a copy.
    version: PageVersion


def stored_pages(
    db: sqlite3.Connection, database: Database, where: str, *parameters: str, with_content: bool
) -> Iterator[StoredPage]:
    """Those that meet a condition on `urls`, a site at a time."""
    cursor = db.execute(f"SELECT id, url, is_page, site, key FROM urls WHERE {where} ORDER BY id", parameters)
    while rows := cursor.fetchmany(_PAGES_AT_A_TIME):
        url_ids = {UrlId(site, key) for *_, site, key in rows}
        versions = database.read(pages.latest, url_ids, with_content=with_content)
        for row_id, url, is_page, site, key in rows:
            version = versions.get(UrlId(site, key))
            if version:
                yield StoredPage(row_id, url, is_page, version)
