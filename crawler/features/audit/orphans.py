"""Find the pages that no clicks lead to from a seed or a home page, and the unread pages that might lead to them."""

import sqlite3

from crawler.core.states import SEED_DROPPED, UNREQUESTED
from crawler.features.audit.schema import IS_GOOD_PAGE, Topic
from crawler.rules import actions
from crawler.rules.urls import is_file, path_and_query

# Only a page with no depth can be an orphan. But it may have links that were not followed, as on a nofollow page.
_FILL_STEPS = f"""
    INSERT INTO steps
    SELECT source, target.id FROM urls target
    CROSS JOIN links ON topic = '{Topic.INLINK}' AND links.url = target.url
    WHERE target.is_page AND target.depth IS NULL AND source != target.id
    UNION ALL
    SELECT urls.id, target.id FROM urls JOIN urls target ON target.url = urls.redirect_to
    WHERE target.is_page AND target.depth IS NULL"""

_IS_ENTRANCE = "is_page AND (depth IS NOT NULL OR is_seed OR path(url) = '/')"
_CREATE_REACHED = f"""
    CREATE TABLE reached AS
    WITH RECURSIVE found (id) AS (
        SELECT id FROM urls WHERE {_IS_ENTRANCE}
        UNION
        SELECT target FROM found JOIN steps ON source = found.id)
    SELECT id FROM found"""

_IS_LINKED = f"""EXISTS (
    SELECT 1 FROM links
    WHERE topic = '{Topic.INLINK}' AND source != urls.id
    AND links.url IN (SELECT urls.url UNION SELECT url FROM redirects WHERE final = urls.url))"""
_FILL_UNREACHED = f"""
    INSERT INTO unreached
    SELECT id, CASE WHEN {_IS_LINKED} THEN 'cut_off' ELSE 'orphan' END FROM urls
    WHERE {IS_GOOD_PAGE} AND redirect_to IS NULL AND id NOT IN (SELECT id FROM reached)"""

# What is skipped or fails for these reasons is no page of the site, and has no links.
_NO_PAGE_REASONS = ("file", "action", "sign_out", "too_long", "redirects", SEED_DROPPED, UNREQUESTED)
_UNREAD_PAGES = f"""
    SELECT url FROM reached JOIN urls USING (id)
    WHERE redirect_to IS NULL
    AND (needs_scripts OR NOT is_good)
    AND coalesce(problem, '') NOT IN ('missing', 'soft_404')
    AND coalesce(reason, '') NOT IN {_NO_PAGE_REASONS}
    ORDER BY depth IS NULL, depth, url"""


def find_unreached(db: sqlite3.Connection) -> None:
    """Fill the table `unreached`. Call it once the links to the pages that have no depth are collected."""
    db.create_function("path", 1, path_and_query, deterministic=True)
    db.execute("CREATE TABLE steps (source INTEGER, target INTEGER)")  # Untyped, they would not use the index.
    db.execute(_FILL_STEPS)
    db.execute("CREATE INDEX steps_source ON steps (source)")
    db.execute(_CREATE_REACHED)
    db.execute(_FILL_UNREACHED)

    # If the seed is a sitemap that lists no home page, nothing says where a visitor comes in.
    has_entrance = db.execute("SELECT 1 FROM reached JOIN urls USING (id) WHERE fingerprint IS NOT NULL").fetchone()
    if not has_entrance:
        db.execute("DELETE FROM unreached WHERE problem = 'cut_off'")


def first_unread_page(db: sqlite3.Connection) -> str | None:
    """A page that a visitor can reach and whose links the crawl has not seen, so that it may link to anything."""
    for (url,) in db.execute(_UNREAD_PAGES):
        if not is_file(url) and not actions.acts(url):  # A pattern or robots.txt may have refused these first.
            return str(url)
    return None
