"""Gather under one topic the links to all that is broken, and list in `bad_links` what is so though no URL fails."""

import re
import sqlite3
from collections.abc import Iterable
from urllib.parse import unquote

from crawler.features.audit.malformed import why_malformed
from crawler.features.audit.schema import Topic
from crawler.rules.urls import host_of, is_web, origin_of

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


def add_functions(db: sqlite3.Connection, exclude: Iterable[str]) -> None:
    """Let queries call `is_excluded(url)`, which goes by `--exclude`, `why_malformed(url)` and `host_of_url(url)`."""
    patterns = [re.compile(pattern) for pattern in exclude]

    def is_excluded(url: str) -> bool:
        return any(pattern.search(url) or pattern.search(unquote(url)) for pattern in patterns)

    db.create_function("is_excluded", 1, is_excluded, deterministic=True)
    db.create_function("why_malformed", 1, why_malformed, deterministic=True)
    db.create_function("host_of_url", 1, _host_of_url, deterministic=True)


def gather_broken_links(db: sqlite3.Connection) -> None:
    """Call it once the links and the targets have been collected, and the site's own files judged."""
    db.execute(_ADD_MALFORMED_TARGETS)
    db.execute(_ADD_MALFORMED)
    db.execute(_GATHER_LINKS)


def _host_of_url(url: str) -> str | None:
    return host_of(origin_of(url)) if is_web(url) else None
