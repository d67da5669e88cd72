"""Which pages a site has, which of them belong in its search index, and when one counts as gone."""

import re

from crawler.core.records import Meta, UrlRow
from crawler.rules.admission import Admission
from crawler.rules.hook_requests import may_have_stale_token
from crawler.rules.walls import LOCKED

# The statuses that remove a page, each with the reason that is recorded.
_GONE = {404: "not_found", 410: "not_found", 301: "moved", 308: "moved", 401: LOCKED, 403: LOCKED}
# A page that the crawl's own options skip for these reasons is not wanted any more.
UNWANTED = frozenset({"excluded", "file", "sign_out", "action", "hook"})
# The options behind these reasons are as often given for one quick run, which must not empty the crawl.
NARROWING = frozenset({"depth", "scope"})
# These options apply to the pages that are indexed already, even before a run has ended.
INDEX_FILTER_OPTIONS = frozenset({"include", "exclude", "pdf", "keep"})

FEW = 20  # Up to so many lost pages are no cause for alarm,
HANDFUL = 5  # unless they are at least so many, and most of the site.
MAX_NOTICE_LENGTH = 2000  # A notice that stands in for a page has fewer characters.
_BARE_NOTICE = 300  # A text with fewer characters has room for nothing but its notice.

_DOWN_SUBJECT = r"(?:^|\b(?:(?:web)?site is|we(?:.re| are)|currently|temporarily|briefly) )"
_DOWN_PHRASES = (
    rf"{_DOWN_SUBJECT}(?:(?:down|offline|unavailable) (?:for|due to)|under(?:going)?) (?:\w+ )?maintenance\b",
    r"\bmaintenance mode\b",
    r"\bwe(?:.ll| will) be (?:right back|back (?:soon|shortly))\b",
    r"\b(?:(?:web)?site|service) (?:is )?(?:temporarily|currently) (?:unavailable|offline|down)\b",
    r"\berror establishing a database connection\b",
    r"\bwartungsmodus\b",
    r"\bsite en maintenance\b",
)
_DOWN = re.compile("|".join(_DOWN_PHRASES), re.IGNORECASE)
_HOME_PAGE = re.compile(r"//[^/]+/((index|default|home)(\.\w+)?)?$")


def reason_if_gone(row: UrlRow, status: int | None) -> str | None:
    """The reason for which this status removes the row's page, if it does. A refused token says nothing of the page."""
    if status is None or may_have_stale_token(row.request, status):
        return None
    return _GONE.get(status)


def is_soft_404(row: UrlRow, meta: Meta, fingerprint: bytes | None, catch_all: bytes | None) -> bool:
    """Whether the page says that nothing was found, or has the text that its site gives for any path."""
    if meta.soft_404:
        return True
    if fingerprint is None or (meta.default_fingerprint or fingerprint) != catch_all:
        return False
    # A site that answers every path with its home page has not thereby lost its home page.
    return row.depth != 0 and not _HOME_PAGE.search(row.url)


def says_down(title: str | None, text: str) -> bool:
    """Whether the page is little more than a notice that its site is down. A banner above a page is not enough."""
    if title and len(text) < MAX_NOTICE_LENGTH and _DOWN.search(title):
        return True
    return len(text) < _BARE_NOTICE and bool(_DOWN.search(text))


def is_listed(
    row: UrlRow, fingerprint: bytes | None, meta: Meta, catch_all: bytes | None, admission: Admission
) -> bool:
    """Whether a page that the site has belongs in its search index, duplicates aside."""
    if row.method != "GET":  # No link could open it.
        return False
    refusal = admission.judge(row.url, row.judged_depth, staleness=0, is_requested=row.request is not None)
    if refusal and refusal.reason in ("excluded", "file"):
        return False
    return bool(fingerprint) and not meta.noindex and not is_soft_404(row, meta, fingerprint, catch_all)


def lasts_only_while_asked_for(row: UrlRow, *, follow: bool) -> bool:
    """Whether a page goes once no hook leads to it. Any other is asked for again, to see whether the site has it."""
    if row.request:
        return True
    is_single = row.via is not None and row.via.single
    return not follow and not is_single


def is_too_many(vanished: int, pages: int, narrowed: int = 0) -> bool:
    """Whether so many of a site's pages have vanished at once that a bad night is likelier than an edit.

    `narrowed` of them are beyond the depth or the scope.
    """
    is_most = vanished >= HANDFUL and vanished * 2 > pages
    is_over_a_fifth = vanished > FEW and vanished * 5 > pages
    is_much_narrowed = narrowed * 5 > pages
    return is_most or is_over_a_fifth or is_much_narrowed
