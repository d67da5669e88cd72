"""Gather under one topic the links to all that is broken, and list in `bad_links` what is so though no URL fails."""

import sqlite3

from crawler.features.audit.schema import Topic

_TEXT_OF_TARGET = "coalesce('<link hreflang=' || language || '>', '<link rel=canonical>')"

# A malformed canonical URL is left to `metadata`: it misleads no visitor, and a site that has one has it on every page.
_ADD_MALFORMED_TARGETS = f"""
    INSERT INTO links (topic, url, source, text)
    SELECT '{Topic.MALFORMED}', url, source, {_TEXT_OF_TARGET} FROM targets
    WHERE language IS NOT NULL AND why_malformed(url) IS NOT NULL
    UNION ALL
    SELECT '{Topic.MALFORMED}', redirect_to, id, 'redirect' FROM urls
    WHERE is_page AND redirect_to IS NOT NULL AND why_malformed(redirect_to) IS NOT NULL"""

_ADD_MALFORMED = f"""
    INSERT OR REPLACE INTO bad_links
    SELECT links.url, status, 'malformed', why_malformed(links.url) FROM links LEFT JOIN urls USING (url)
    WHERE topic = '{Topic.MALFORMED}' AND NOT is_excluded(links.url)
    GROUP BY links.url"""

_LEADS_TO_PROBLEM = """
    SELECT url FROM urls WHERE problem IS NOT NULL
    UNION
    SELECT redirects.url FROM redirects JOIN urls ON urls.url = final WHERE problem IS NOT NULL"""

_GATHER_LINKS = f"""
    INSERT INTO links (topic, url, source, text)
    SELECT '{Topic.BROKEN}', url, source, text FROM links
    WHERE topic = '{Topic.MALFORMED}' OR (topic = '{Topic.INLINK}' AND url IN ({_LEADS_TO_PROBLEM}))
    UNION ALL
    SELECT '{Topic.BROKEN}', url, source, {_TEXT_OF_TARGET} FROM targets
    WHERE url IN ({_LEADS_TO_PROBLEM})"""


def gather_broken_links(db: sqlite3.Connection) -> None:
    """Call it once the links and the targets have been collected, and the site's own files judged."""
    db.execute(_ADD_MALFORMED_TARGETS)
    db.execute(_ADD_MALFORMED)
    db.execute(_GATHER_LINKS)
