"""What a scrape takes and gives."""

from collections.abc import Collection, Iterable
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from crawler.core.errors import UsageError
from crawler.core.extracts import Article, Headline, Structured, Table
from crawler.core.options import Options, flag, unknown_option
from crawler.core.records import LinkRecord, Value

# These run code in the scraping process, so a server never takes them.
SCRAPE_HOOKS = ("page_hook", "login_hook")
# The options of a crawl that mean something for one page.
SCRAPE_OPTIONS = (
    # What to extract.
    "content",
    "field",
    "ignore_selector",
    "render",
    "render_links",
    "wait_for",
    "scroll",
    "click",
    "max_loads",
    # Politeness.
    "rate",
    "host_concurrency",
    "server_rate",
    "server_concurrency",
    "robots",
    "cooldown",
    # Requests.
    "timeout",
    "retries",
    "max_redirects",
    "max_page_size",
    "max_pdf_size",
    "user_agent",
    "proxy",
    "verify_tls",
    "ca_file",
    "allow_private",
    "private_seeds",
    # Signing in.
    "header",
    "auth",
    "cookies",
    *SCRAPE_HOOKS,
)
SCRAPE_DEFAULTS = {"retries": 1, "pdf": True}  # Where they differ from a crawl's.


class YieldedRequest(TypedDict):
    """A URL or a request that a page hook gave. A scrape does not follow it."""

    method: str
    url: str
    callback: str | None


class Scrape(TypedDict):
    """The answer for one URL: what was extracted from its page, or why there is none."""

    url: str
    final_url: str | None
    status: int | None
    reason: str | None  # Why there is no page, or why it is stale.
    error: str | None
    fetched_at: str | None
    cached: bool
    stale: bool
    source: Literal["http", "browser", "feed", "sitemap"] | None
    title: str | None
    kinds: list[str]  # Those that follow.
    totals: dict[str, int]  # The whole length of each list.
    cursor: str | None
    fields: NotRequired[dict[str, Value]]
    data: NotRequired[Any]  # From the page hook.
    requests: NotRequired[list[YieldedRequest]]
    text: NotRequired[str]
    links: NotRequired[list[LinkRecord]]
    markdown: NotRequired[str | None]
    article: NotRequired[Article | None]
    structured: NotRequired[Structured | None]
    tables: NotRequired[list[Table] | None]
    headlines: NotRequired[list[Headline] | None]


def empty_answer(url: str) -> Scrape:
    return Scrape(
        url=url,
        final_url=None,
        status=None,
        reason=None,
        error=None,
        fetched_at=None,
        source=None,
        title=None,
        cursor=None,
        cached=False,
        stale=False,
        kinds=[],
        totals={},
    )


def check_names(names: Iterable[str], known: Collection[str]) -> None:
    """Raise UsageError for the first name that is not a known option."""
    for name in names:
        if name in known:
            continue
        if name in Options.model_fields:
            raise UsageError(f"{flag(name)} is for a crawl, and not for a scrape.")
        raise UsageError(unknown_option(name, [*known, "force_refresh", "max_age", "limit"], "crawler scrape"))
