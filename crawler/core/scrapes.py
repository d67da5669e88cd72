"""What a scrape takes and gives."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from crawler.core.extracts import Article, Headline, Structured, Table
from crawler.core.records import LinkRecord, Value

# The options of a crawl that mean something for one page.
SCRAPING: tuple[str, ...] = (
    "field",
    "ignore_selector",
    "render",
    "render_links",
    "rate",
    "host_concurrency",
    "robots",
    "cooldown",
)
SCRAPING += (
    "timeout",
    "retries",
    "max_redirects",
    "max_page_size",
    "max_pdf_size",
    "user_agent",
    "proxy",
    "verify_tls",
)
SCRAPING += ("ca_file", "allow_private", "private_seeds", "header", "auth", "cookies")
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
