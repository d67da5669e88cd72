"""What an audit calls broken."""

import re
from typing import Literal, NamedTuple
from urllib.parse import unquote

from crawler.core.records import UrlRow
from crawler.core.states import Kind, State
from crawler.features.audit.schema import OUR_OWN_REASONS
from crawler.rules.retries import REFUSALS
from crawler.rules.site_health import SiteHealth

_MISSING_STATUSES = (404, 410)
_CUT_FRAGMENT_LENGTH = 200  # A link's fragment is stored up to this length.

# A route, a script's state or a text to highlight. Or else one of the spellings of a link that goes nowhere.
_NO_PLACE = re.compile(r"^[!?/]|[={]|:~:|^javascript:|^(?:top|0|[\s#;._-]*)$", re.I)
# Cloudflare's folder for what it adds to pages, such as disguised mail links. It resizes real files there too.
_CDNS_OWN = re.compile(r"/cdn-cgi/(?!image|media)")


class Diagnosis(NamedTuple):
    """What is wrong with a URL, if anything."""

    problem: Literal["missing", "error", "soft_404", "refused"] | None = None
    detail: str | None = None  # A sentence about it, for where the crawl has stored none.


def diagnose(row: UrlRow, status: int | None, health: SiteHealth, *, is_soft_404: bool) -> Diagnosis:
    """Judge a URL by its state, its last status and the health of its site."""
    if is_cdns_own(row.url):
        return Diagnosis()
    if row.state == State.QUEUED and health.blocked:
        return _of_blocked_site(row, health)
    if row.state == State.SKIPPED or (row.state == State.FAILED and row.reason in OUR_OWN_REASONS):
        return Diagnosis()

    if status in _MISSING_STATUSES:
        is_seed = row.depth == 0 and not row.parent
        return Diagnosis(
            "missing", "it is a seed, which the crawl keeps until you give --drop-seed" if is_seed else None
        )
    if status in REFUSALS and row.kind != Kind.PAGE:
        return Diagnosis("refused")
    if row.state == State.FAILED or (status or 0) >= 400:
        return Diagnosis("error")
    if is_soft_404:
        return Diagnosis("soft_404", "it says that there is no such page")
    return Diagnosis()


def names_a_place(fragment: str) -> bool:
    """Whether a fragment should match an id, and is not a script's route or state, a text to highlight, or the top."""
    return len(fragment) < _CUT_FRAGMENT_LENGTH and not _NO_PLACE.search(unquote(fragment))


def is_cdns_own(url: str) -> bool:
    """Whether a CDN has put the URL in the page, for its own script. No visitor asks the site for it."""
    return bool(_CDNS_OWN.search(url))


def _of_blocked_site(row: UrlRow, health: SiteHealth) -> Diagnosis:
    detail = f"its site was given up: {health.blocked}"
    if health.is_down:
        return Diagnosis("error", detail)
    if row.kind == Kind.PAGE:
        return Diagnosis(detail=detail)
    return Diagnosis("refused", detail)
