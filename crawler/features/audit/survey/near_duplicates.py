"""Group the pages whose own text, without their site's template, is nearly the same.

Each page joins the group of the first page that is like it, or else leads a new one. It is compared with only a few
leaders, so the time grows in step with the site, and the sketches wait on disk.
"""

import sqlite3
from collections import Counter
from functools import lru_cache

from crawler.engine.pages.site_templates import template_of
from crawler.features.audit.schema import MAY_BE_DUPLICATE
from crawler.features.audit.survey.bodies import Body
from crawler.features.audit.survey.stored_pages import StoredPage
from crawler.models.database import Database
from crawler.rules.similarity import Sketch, sketch_of

_MOST_LEADERS_IN_A_BAND = 8  # A band that more have comes from stock phrases.
_MOST_COMPARED = 8


class NearDuplicateCheck:
    """Fills the table `similar`. Of pages with the very same text, only the first takes part."""

    # SQLite takes `id` from the row that has the minimum.
    where = f"id IN (SELECT id FROM (SELECT id, min(url) FROM urls WHERE {MAY_BE_DUPLICATE} GROUP BY fingerprint))"

    def __init__(self, db: sqlite3.Connection, database: Database) -> None:
        self._db = db
        self._template_for = lru_cache(maxsize=1)(lambda site_id: database.read(template_of, site_id))
        db.execute("CREATE TABLE sketches (id INTEGER PRIMARY KEY, packed)")
        db.execute("CREATE TABLE bands (band, rank, leader, PRIMARY KEY (band, rank)) WITHOUT ROWID")

    def read(self, page: StoredPage, body: Body) -> None:
        content = page.version.read_content()
        if not content:
            return
        sketch = sketch_of(self._template_for(page.version.site_id).own_content(content).text)
        if sketch:
            self._db.execute("INSERT INTO sketches VALUES (?, ?)", [page.id, sketch.packed])

    def finish(self) -> None:
        db = self._db
        # Ids are in the order of the URLs' hashes, by which the groups would depend on the host and the port.
        for (page_id,) in db.execute("SELECT id FROM sketches JOIN urls USING (id) ORDER BY url"):
            leader = _leader_for(db, page_id)
            db.execute("INSERT INTO similar (leader, id) VALUES (?, ?)", [leader, page_id])


def _leader_for(db: sqlite3.Connection, page_id: int) -> int:
    """The leader of the page's group. If that is the page itself, it is recorded as one."""
    sketch = _read_sketch(db, page_id)
    bands = sketch.bands()
    sql = f"SELECT band, leader FROM bands WHERE band IN ({', '.join('?' * len(bands))}) ORDER BY band, rank"
    shared: list[tuple[int, int]] = db.execute(sql, bands).fetchall()
    for leader, _ in Counter(leader for _, leader in shared).most_common(_MOST_COMPARED):
        if sketch.is_near_copy_of(_read_sketch(db, leader)):
            return leader

    leaders_in = Counter(band for band, _ in shared)
    rows = [(band, leaders_in[band], page_id) for band in bands if leaders_in[band] < _MOST_LEADERS_IN_A_BAND]
    db.executemany("INSERT OR IGNORE INTO bands VALUES (?, ?, ?)", rows)
    return page_id


def _read_sketch(db: sqlite3.Connection, page_id: int) -> Sketch:
    (packed,) = db.execute("SELECT packed FROM sketches WHERE id = ?", [page_id]).fetchone()
    return Sketch(packed)
