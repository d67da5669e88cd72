"""Group the pages whose own text, without their site's template, is nearly the same.

Each page joins the group of the first page that is like it, or else leads a new one. It is compared with only a few
leaders, so the time grows in step with the site, and the sketches wait on disk.
"""

import sqlite3
from collections import Counter
from functools import lru_cache

from crawler.engine.pages.site_templates import template_of
from crawler.features.audit.schema import MAY_BE_DUPLICATE
from crawler.features.audit.stored_pages import stored_pages
from crawler.models.database import Database
from crawler.rules.similarity import Sketch, sketch_of

_MOST_LEADERS_IN_A_BAND = 8  # A band that more have comes from stock phrases.
_MOST_COMPARED = 8


def group_near_duplicates(db: sqlite3.Connection, database: Database) -> None:
    """Fill the table `similar`. Of pages with the very same text, only the first takes part."""
    db.execute("CREATE TABLE sketches (id INTEGER PRIMARY KEY, packed)")
    db.execute("CREATE TABLE bands (band, leader, PRIMARY KEY (band, leader)) WITHOUT ROWID")
    _sketch_pages(db, database)

    # Ids are in the order of the URLs' hashes, by which the groups would depend on the host and the port.
    for (page_id,) in db.execute("SELECT id FROM sketches JOIN urls USING (id) ORDER BY url"):
        leader = _leader_for(db, page_id)
        db.execute("INSERT INTO similar (leader, id) VALUES (?, ?)", [leader, page_id])


def _sketch_pages(db: sqlite3.Connection, database: Database) -> None:
    # SQLite takes `id` from the row that has the minimum.
    first_with_its_text = f"""id IN (
        SELECT id FROM (SELECT id, min(url) FROM urls WHERE {MAY_BE_DUPLICATE} GROUP BY fingerprint))"""
    template_for = lru_cache(maxsize=1)(lambda site_id: database.read(template_of, site_id))
    for page in stored_pages(db, database, first_with_its_text, with_content=True):
        content = page.version.read_content()
        if not content:
            continue
        sketch = sketch_of(template_for(page.version.site_id).own_content(content).text)
        if sketch:
            db.execute("INSERT INTO sketches VALUES (?, ?)", [page.id, sketch.packed])


def _leader_for(db: sqlite3.Connection, page_id: int) -> int:
    """The leader of the page's group. If that is the page itself, it is recorded as one."""
    sketch = _read_sketch(db, page_id)
    shared_bands: Counter[int] = Counter()
    bands_with_room = set()
    for band in sketch.bands():
        sql = "SELECT leader FROM bands JOIN urls ON id = leader WHERE band = ? ORDER BY url"
        leaders = [leader for (leader,) in db.execute(sql, [band])]
        shared_bands.update(leaders)
        if len(leaders) < _MOST_LEADERS_IN_A_BAND:
            bands_with_room.add(band)

    for leader, _ in shared_bands.most_common(_MOST_COMPARED):
        if sketch.is_near_copy_of(_read_sketch(db, leader)):
            return leader
    db.executemany("INSERT INTO bands VALUES (?, ?)", [(band, page_id) for band in bands_with_room])
    return page_id


def _read_sketch(db: sqlite3.Connection, page_id: int) -> Sketch:
    (packed,) = db.execute("SELECT packed FROM sketches WHERE id = ?", [page_id]).fetchone()
    return Sketch(packed)
