"""Follow each redirect of a survey to its end, and fill the table `redirects`."""

import sqlite3
from typing import NamedTuple

from crawler.rules.links import is_insecure, secured
from crawler.rules.urls import origin_of

_LONGEST_CHAIN = 100
_ENDLESS = "redirects"  # The reason with which a URL fails if it redirects in a loop, or too often.


class _Redirect(NamedTuple):
    """A row of the table."""

    url: str
    final: str
    hops: int
    chain: str
    is_loop: bool


def follow_redirects(db: sqlite3.Connection) -> None:
    _upgrade_insecure_targets(db)
    db.execute("CREATE INDEX urls_redirect ON urls (redirect_to) WHERE redirect_to IS NOT NULL")

    first_hops = db.execute("SELECT url, redirect_to FROM urls WHERE redirect_to IS NOT NULL")
    redirects = (_follow(db, url, target) for url, target in first_hops)
    db.executemany("INSERT INTO redirects VALUES (?, ?, ?, ?, ?)", redirects)
    # The hop that would have closed a loop was not followed, so it has no target.
    db.execute(f"""
        INSERT OR IGNORE INTO redirects (url, final, hops, chain, is_loop)
        SELECT url, url, 1, url, TRUE FROM urls WHERE reason = '{_ENDLESS}'""")
    db.execute("CREATE INDEX redirects_final ON redirects (final)")

    # If every URL of a loop is linked to, each is fetched on its own and none fails.
    db.execute("""
        UPDATE urls SET problem = 'error', error = 'it redirects in a loop'
        WHERE problem IS NULL AND url IN (SELECT url FROM redirects WHERE url = final)""")


def _upgrade_insecure_targets(db: sqlite3.Connection) -> None:
    """The crawl follows a redirect from https to http on the same host as https."""
    db.create_function("upgraded", 2, _upgraded, deterministic=True)
    db.execute("""
        UPDATE urls SET redirect_to = upgraded(url, redirect_to)
        WHERE redirect_to GLOB 'http:*' AND NOT EXISTS (SELECT 1 FROM urls other WHERE other.url = urls.redirect_to)""")


def _upgraded(url: str, target: str) -> str:
    return secured(target) if is_insecure(target, origin_of(url)) else target


def _follow(db: sqlite3.Connection, url: str, target: str | None) -> _Redirect:
    chain = [url]
    reason = None
    while target and target not in chain and len(chain) < _LONGEST_CHAIN:
        chain.append(target)
        row = db.execute("SELECT redirect_to, reason FROM urls WHERE url = ?", [target]).fetchone()
        target, reason = row or (None, None)
    if target:  # It closes a loop, or the chain is too long to tell.
        chain.append(target)

    hops = chain[1:]
    is_loop = bool(target) or reason == _ENDLESS
    return _Redirect(url, final=chain[-1], hops=len(hops), chain=" ".join(hops), is_loop=is_loop)
