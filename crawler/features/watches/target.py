"""The one definition of each option of a watch."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from crawler.core.readings import ReadingMark, reading_mark
from crawler.core.values import Auth, Duration, Headers, Line, Lines, option

SHORTEST_INTERVAL = 0.1  # Seconds between two polls.
# The options of a crawl that apply to all watches together.
SHARED = (
    # Politeness.
    "rate",
    "host_concurrency",
    "server_rate",
    "server_concurrency",
    "global_rate",
    "global_burst",
    "concurrency",
    "robots",
    "cooldown",
    # Requests.
    "timeout",
    "max_redirects",
    "max_page_size",
    "user_agent",
    "proxy",
    "verify_tls",
    "ca_file",
    "allow_private",
    # Where changes are sent.
    "webhook",
    "webhook_secret",
)
StoredTarget = dict[str, Any]  # A Target's checked values by name, without most of those that were not given.


class Target(BaseModel):
    """The options of one watch: what it polls and compares, how often, and with which credentials."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    url: str = ""
    name: Line | None = option(None, "What", "NAME", "The default is its URL, with any selector or path.")
    compare: Literal["auto", "body", "text", "links", "json"] = option(
        "auto", "What", "auto|body|text|links|json", "What to fingerprint. auto is json, a feed's links, or text."
    )
    selector: Line | None = option(None, "What", "SELECTOR", "Only this part of a page, by CSS or XPath.")
    content: Line = option("auto", "What", "auto|main|page|SELECTOR", "What a page's text is made of.")
    ignore_selector: Lines = option((), "What", "CSS", "Parts of a page to leave out.")
    json_path: Line | None = option(None, "What", "PATH", "Only this part of JSON, such as $.items[*].price.")

    interval: Duration = option(60, "When", "TIME", "Between the first polls.")
    min_interval: Duration = option(1, "When", "TIME", "The shortest that it may become.", ge=SHORTEST_INTERVAL)
    max_interval: Duration = option(3600, "When", "TIME", "The longest that it may become.")
    slower: float = option(1.6, "When", "FACTOR", "Multiplies the interval when nothing has changed.", ge=1, le=100)
    faster: float = option(0.4, "When", "FACTOR", "Multiplies the interval after a change.", gt=0, le=1)
    jitter: Literal["decorrelated", "equal", "none"] = option(
        "decorrelated", "When", "decorrelated|equal|none", "How polls are spread around the interval."
    )

    crawl_host: Lines = option((), "What", "HOST", "Follow redirects only to these hosts; * is a wildcard.")

    header: Headers = option((), "Signing in", "'NAME: VALUE'", "An extra header. The value may be env:NAME.")
    auth: Auth | None = option(None, "Signing in", "USER:PASSWORD", "Basic authentication, or env:NAME.")

    @property
    def compares_text(self) -> bool:
        """Whether it compares a page by its text, as a crawl does."""
        return self.compare in ("auto", "text") and not self.selector and not self.json_path

    @property
    def reading(self) -> ReadingMark:
        return reading_mark(self.content, self.ignore_selector)
