"""What a scrape takes and gives."""

from collections.abc import Collection, Iterable
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from crawler.core.errors import UsageError
from crawler.core.extracts import Article, Headline, Structured, Table
from crawler.core.options import Options, flag, unknown_option
from crawler.core.records import LinkRecord, Value

# The options of a crawl that mean something for one page.
SCRAPING = (
    *("field", "ignore_selector", "render", "render_links"),
    *("rate", "host_concurrency", "robots", "cooldown"),
    *("timeout", "retries", "max_redirects", "max_page_size", "max_pdf_size", "user_agent", "proxy", "verify_tls"),
    *("ca_file", "allow_private", "private_seeds", "header", "auth", "cookies"),
)
SCRAPE_DEFAULTS = {"retries": 1, "pdf": True}  # Where they differ from a crawl's.
LISTS = ("headlines", "links", "tables")
MOST_URLS = 1000


class Scrape(TypedDict):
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
    text: NotRequired[str]
    links: NotRequired[list[LinkRecord]]
    markdown: NotRequired[str | None]
    article: NotRequired[Article | None]
    structured: NotRequired[Structured | None]
    tables: NotRequired[list[Table] | None]
    headlines: NotRequired[list[Headline] | None]


def check_names(given: Iterable[str], known: Collection[str]) -> None:
    for name in (name for name in given if name not in known):
        if name in Options.model_fields:
            raise UsageError(f"{flag(name)} is for a crawl, and not for a scrape.")
        raise UsageError(unknown_option(name, [*known, "force_refresh", "max_age", "limit"], "crawler scrape"))
