"""Find the pages that no clicks lead to from a seed or a home page, and the unread pages that might lead to them."""

import sqlite3

from crawler.core.states import SEED_DROPPED, UNREQUESTED
from crawler.features.audit.kinds.base import ITSELF_AND_REDIRECTS_TO_IT
from crawler.features.audit.schema import IS_GOOD_PAGE, IS_SHOWN, RATE_LIMIT, Topic
from crawler.features.audit.survey.problems import is_cdns_own
from crawler.rules import actions
from crawler.rules.urls import is_file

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
    WHERE topic = '{Topic.INLINK}' AND source != urls.id AND links.url IN {ITSELF_AND_REDIRECTS_TO_IT})"""
_FILL_UNREACHED = f"""
    INSERT INTO unreached
    SELECT id, CASE WHEN {_IS_LINKED} THEN 'cut_off' ELSE 'orphan' END FROM urls
    WHERE {IS_GOOD_PAGE} AND {IS_SHOWN} AND id NOT IN (SELECT id FROM reached)"""

# What is skipped or fails for these reasons is no page of the site, and has no links.
_NO_PAGE_REASONS = ("file", "action", "sign_out", "too_long", "redirects", SEED_DROPPED, UNREQUESTED)
# No search engine can follow the links of such a page either, nor those of one that is broken.
_CLOSED_REASONS = ("robots", "locked", "pdf_locked")
_UNREAD_PAGES = f"""
    SELECT url FROM reached JOIN urls USING (id)
    WHERE redirect_to IS NULL
    AND (needs_scripts OR NOT is_good)
    AND (problem IS NULL OR status = {RATE_LIMIT})
    AND coalesce(reason, '') NOT IN {(*_NO_PAGE_REASONS, *_CLOSED_REASONS)}
    ORDER BY depth IS NULL, depth, url"""


def find_unreached(db: sqlite3.Connection) -> None:
    """Fill the table `unreached`. Call it once the links to the pages that have no depth are collected."""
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
    """A page that clicks lead to, and that the crawl's own options or limits kept it from. It may link to anything."""
    for (url,) in db.execute(_UNREAD_PAGES):
        is_no_page = is_file(url) or actions.acts(url) or is_cdns_own(url)  # Whatever reason was stored for it.
        if not is_no_page:
            return str(url)
    return None
