"""Which pages a site has, and when one counts as gone."""

import re

from crawler.core.records import Meta, UrlRow
from crawler.rules.admission import Admission
from crawler.rules.walls import LOCKED

GONE = {404: "not_found", 410: "not_found", 301: "moved", 308: "moved", 401: LOCKED, 403: LOCKED}
# A page that the crawl's own options skip for these reasons is not wanted any more.
UNWANTED = frozenset({"excluded", "file", "sign_out", "action", "hook"})
# These are as often given for one quick run, which must not empty the crawl.
NARROWING = frozenset({"depth", "scope"})
# These options apply to the pages that are indexed already, even before a run has ended.
SIFTING = frozenset({"include", "exclude", "pdf", "keep"})
FEW = 20
HANDFUL = 5
BRIEF = 2000  # A notice that stands in for a page has fewer characters.
_DOWN = re.compile(
    r"(?i)(?:^|\b(?:(?:web)?site is|we(?:.re| are)|currently|temporarily|briefly) )"
    r"(?:(?:down|offline|unavailable) (?:for|due to)|under(?:going)?) (?:\w+ )?maintenance\b"
    r"|\bmaintenance mode\b|\bwe(?:.ll| will) be (?:right back|back (?:soon|shortly))\b"
    r"|\b(?:(?:web)?site|service) (?:is )?(?:temporarily|currently) (?:unavailable|offline|down)\b"
    r"|\berror establishing a database connection\b|\bwartungsmodus\b|\bsite en maintenance\b"
)
_HOME = re.compile(r"//[^/]+/((index|default|home)(\.\w+)?)?$")


def is_soft_404(row: UrlRow, meta: Meta, fingerprint: bytes | None, catch_all: bytes | None) -> bool:
    """A site that answers every path with its home page has not thereby lost its home page."""
    is_catch_all = fingerprint is not None and fingerprint == catch_all
    return meta.soft_404 or (is_catch_all and row.depth != 0 and not _HOME.search(row.url))


def says_down(title: str | None, text: str) -> bool:
    """Whether the page is little more than a notice that its site is down. A banner above a page is not enough."""
    is_title = len(text) < BRIEF and bool(_DOWN.search(title or ""))
    return is_title or (len(text) < 300 and bool(_DOWN.search(text)))


def is_listed(
    row: UrlRow, fingerprint: bytes | None, meta: Meta, catch_all: bytes | None, admission: Admission
) -> bool:
    """Whether a page that the site has belongs in its search index, duplicates aside."""
    if (refusal := admission.judge(row.url, row.judged_depth, 0)) and refusal.reason in ("excluded", "file"):
        return False
    return bool(fingerprint) and not meta.noindex and not is_soft_404(row, meta, fingerprint, catch_all)


def is_too_many(vanished: int, pages: int, narrowed: int = 0) -> bool:
    """So many at once are likelier a bad night than an edit. `narrowed` of them are beyond the depth or the scope."""
    is_most = vanished >= HANDFUL and vanished * 2 > pages
    return is_most or (vanished > FEW and vanished * 5 > pages) or narrowed * 5 > pages
