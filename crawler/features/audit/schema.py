"""The tables of a survey, which every kind of report queries. They are in a scratch SQLite database."""

from enum import StrEnum
from typing import NamedTuple

from crawler.core.states import State


class Url(NamedTuple):
    """A row of the table `urls`, which also has an `id`. There is one for each page, tested link and asset."""

    url: str
    is_page: bool  # Rather than a tested link or an asset.
    host: str
    state: str  # As a word, such as 'done'.
    reason: str | None  # Why it failed or was skipped.
    status: int | None
    problem: str | None  # If it is broken: 'missing', 'error', 'soft_404' or 'refused'.
    error: str | None  # A sentence about that.
    depth: int | None  # Clicks from a seed. None if only a sitemap or an earlier run led to it.
    found_on: str | None
    in_sitemap: bool  # A sitemap led the crawl to it, and no link did.
    is_seed: bool
    redirect_to: str | None
    is_good: bool  # It answered with success, and is no soft 404.
    title: str | None
    description: str | None
    canonical: str | None
    noindex: bool
    is_dead_end: bool  # It says nofollow, and that was obeyed.
    fingerprint: bytes | None  # Of its text. None if it has none.
    type: str  # What it was read as: 'html', 'pdf' or 'text'.
    content_type: str | None
    size: int | None
    seconds: float | None  # To fetch it.
    site: int  # With `key`, its id in the crawl's own database.
    key: bytes
    seed: bytes | None = None  # The mark of the seed that it belongs to, if a kind `needs_seeds`.
    forwards: bool = False  # It refreshes to another URL at once, so no visitor sees it.
    is_thin: bool = False  # It has scripts and few links and words, and was not rendered.
    needs_scripts: bool = False  # It is so thin that it can only be a shell for them to fill.
    is_copy: bool = False  # It is in the table `copies`, and so is no page.


class Topic(StrEnum):
    """Why a link is in the table `links`. A site has too many to keep all, so each kind asks for those it needs."""

    INLINK = "inlink"  # It leads to a URL that some kind's `needs_links_to` selects.
    FRAGMENT = "fragment"  # Its page has no such fragment.
    MALFORMED = "malformed"  # It is no proper URL.
    OWN_FILE = "own_file"  # It names a file of the site's own, which was refused or may have given a page.
    BROKEN = "broken"  # It leads to a URL with a problem, or to one of `bad_links`. Canonical and hreflang links too.
    INSECURE = "insecure"  # From an https page to plain http.
    CONTACT = "contact"  # mailto: or tel:
    FILE = "file"
    NO_ALT = "no_alt"  # It is an image that has no alt text.


class Outcome(StrEnum):
    """What became of a seed, with the worst first."""

    DEAD = "dead"
    BLOCKED = "blocked"
    PENDING = "pending"
    DUPLICATE = "duplicate"
    MOVED = "moved"
    OK = "ok"


URL_COLUMNS = ", ".join(Url._fields)
TABLES = (
    f"CREATE TABLE urls (id INTEGER PRIMARY KEY, {URL_COLUMNS})",
    # Where each redirect ends. `chain` has the URLs after the first, with spaces between.
    "CREATE TABLE redirects (url PRIMARY KEY, final, hops, chain, is_loop) WITHOUT ROWID",
    # A link from the page whose id is `source`, to `url`. It has a row for each of its topics.
    "CREATE TABLE links (topic, url, source, text, fragment, nofollow, kind)",
    # The fragments that links name. `is_missing` is NULL for one that could not be looked for.
    "CREATE TABLE fragments (url, fragment, is_missing, PRIMARY KEY (url, fragment)) WITHOUT ROWID",
    # What is broken though it may have answered: a malformed link, or a file that is a page.
    "CREATE TABLE bad_links (url PRIMARY KEY, status, problem, error) WITHOUT ROWID",
    # What the page whose id is `source` names by hreflang, or with no `language` as its canonical URL.
    "CREATE TABLE targets (source, url, language)",
    # The URLs that a page or a tested link names by hreflang, also in a sitemap. And those of which that is not known.
    "CREATE TABLE return_links (url, target, PRIMARY KEY (url, target)) WITHOUT ROWID",
    "CREATE TABLE unread_pages (url PRIMARY KEY) WITHOUT ROWID",
    # The URL that `--url` names, and those that redirect to it.
    "CREATE TABLE chosen_urls (url PRIMARY KEY) WITHOUT ROWID",
    # The number of links to each host outside the site.
    "CREATE TABLE outside_hosts (host PRIMARY KEY, links) WITHOUT ROWID",
    # A URL such as /index.html, and the URL of the page that it is one with.
    "CREATE TABLE copies (url PRIMARY KEY, page) WITHOUT ROWID",
    # The pages that no link which the crawl has seen leads to from a seed. `problem` is 'orphan' or 'cut_off'.
    "CREATE TABLE unreached (id INTEGER PRIMARY KEY, problem)",
    # Each page that was compared, and the first of its group of nearly equal pages.
    "CREATE TABLE similar (leader INTEGER, id INTEGER, PRIMARY KEY (leader, id)) WITHOUT ROWID",
    # The pages whose anchors or markup could not be checked, whether their bodies were lost or not kept.
    "CREATE TABLE absent_bodies (id INTEGER PRIMARY KEY)",
    # The pages that have no main heading.
    "CREATE TABLE without_h1 (id INTEGER PRIMARY KEY)",
)

# Conditions on a row of `urls`.
WAS_FETCHED = f"state IN ('{State.DONE.word}', '{State.FAILED.word}')"
IS_GOOD_PAGE = "is_good AND is_page"
IS_HTML_PAGE = f"{IS_GOOD_PAGE} AND type = 'html'"
IS_SHOWN = "redirect_to IS NULL AND NOT forwards"
HAS_OWN_CONTENT = f"{IS_SHOWN} AND NOT needs_scripts"
# A page that says noindex, or names another as canonical, has dealt with being a duplicate.
MAY_BE_DUPLICATE = f"""
    {IS_GOOD_PAGE} AND {HAS_OWN_CONTENT} AND NOT noindex AND (canonical IS NULL OR names_itself(url, canonical))"""

REFUSED = "refused"  # The one problem that is no broken link: a site that turns robots away may be quite well.
RATE_LIMIT = 429  # This status says only that the crawler asked too fast.

# These reasons for failing say that the crawler would not or could not read a page, and nothing against the site.
OUR_OWN_REASONS = ("too_large", "pdf_locked", "crashed", "render", "proxy", "wall", "locked")
