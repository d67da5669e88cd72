"""Find the pages that have no main heading, and the images that have no alt text.

The stored bodies are parsed again for this, so that it costs a crawl nothing.
"""

import sqlite3

from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.features.audit.schema import HAS_OWN_CONTENT, IS_HTML_PAGE, Topic
from crawler.features.audit.survey.bodies import Body
from crawler.features.audit.survey.stored_pages import StoredPage
from crawler.rules.urls import MAX_URL, is_web, plain_escapes, resolve

_MAX_DATA_URL = 100  # Characters, which are enough to find it by.


class MarkupCheck:
    """Fills `without_h1` and the links of Topic.NO_ALT."""

    where = f"{IS_HTML_PAGE} AND {HAS_OWN_CONTENT}"

    def __init__(self, db: sqlite3.Connection, extraction: ExtractionConfig) -> None:
        self._db = db
        self._extraction = extraction

    def read(self, page: StoredPage, body: Body) -> None:
        if not body.markup:
            self._db.execute("INSERT OR IGNORE INTO absent_bodies VALUES (?)", [page.id])
            return
        faults = body.markup.faults()
        if faults.lacks_main_heading:
            self._db.execute("INSERT INTO without_h1 VALUES (?)", [page.id])
        if not faults.images_without_alt:
            return
        base = body.markup.base()
        rows = [(Topic.NO_ALT, self._image_url(base, address), page.id) for address in faults.images_without_alt]
        self._db.executemany("INSERT INTO links (topic, url, source, text) VALUES (?, ?, ?, '')", rows)

    def finish(self) -> None:
        """Each page is judged by itself."""

    def _image_url(self, base: str, address: str) -> str:
        """As the image's own row would have it."""
        url = resolve(base, address[:MAX_URL]) or address
        if not is_web(url):
            return url[:_MAX_DATA_URL]
        return plain_escapes(self._extraction.normalise.with_all_parameters(url))
