"""The one definition of each crawl option. Flags, config keys and Python arguments all come from it."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from crawler import __version__
from crawler.core.errors import UsageError
from crawler.core.values import (
    Auth,
    Count,
    Duration,
    Factors,
    Fields,
    Headers,
    Hook,
    Kinds,
    Line,
    Lines,
    Patterns,
    Period,
    Priorities,
    Proxy,
    Rate,
    Size,
    Synonyms,
    TimeOfDay,
    Webhook,
    option,
)

AGENT_TOKEN = "crawler-cluster"

# Options that belong to a run. Only a scheduled crawl keeps them.
BUDGETS = ("max_pages", "max_time", "max_bytes")
# Options that change what is extracted from a stored body.
EXTRACTING = ("content", "extract", "field", "ignore_selector", "keep", "page_hook")
# Options for which more of what a page names is extracted, to be requested: its images, say, or its other languages.
EMBEDDING = ("check_files", "assets", "check_external")
# Options that change how a page's links are spelled.
SPELLING = ("ignore_param", "keep_param", "alias")
# Options that have a browser do something on a page.
STEPS = ("wait_for", "scroll", "click")
# Options that `reparse` takes.
REPARSING = (*EXTRACTING, "sink_hook", "hook_path")
# Options that `reindex` takes.
TUNING = ("boost", "synonyms")

CONTENT_MODES = ("auto", "main", "page")  # Any other value of --content is a selector.
WATCHES = "watches"  # The name of the crawl that polls the watches.
RESERVED_NAMES = {WATCHES: "crawler watch"}  # The standing crawls, each with the command that keeps it.


class Options(BaseModel):
    """A crawl's options. Each row gives the default, the group in the help, the value's name and the help text."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    scope: Literal["site", "prefix", "domain", "any"] = option(
        "site", "Scope", "site|prefix|domain|any", "Follow links within a seed's site, folder or domain, or anywhere."
    )
    include: Patterns = option((), "Scope", "RE", "Follow only URLs that match one of these.")
    exclude: Patterns = option((), "Scope", "RE", "Skip URLs that match any of these.")
    max_depth: int | None = option(None, "Scope", "N", "Most clicks from a seed.", ge=0, le=10**6)
    max_host_pages: Count | None = option(None, "Scope", "N", "Most pages from each host in a run.")
    follow: bool = option(True, "Scope", "", "Follow links and sitemaps. If not, only what hooks yield.")
    priority: Priorities = option(
        (), "Scope", "RE=N", "Fetch a host's URLs by the N of their first match, highest first."
    )
    sitemaps: bool = option(True, "Scope", "", "Queue the URLs in the site's sitemaps.")
    pdf: bool = option(False, "Scope", "", "Fetch PDFs too, and read their text.")
    ignore_param: Lines = option((), "Scope", "NAME", "A query parameter that makes no new page; * is a wildcard.")
    keep_param: Lines = option((), "Scope", "NAME", "A parameter to keep though it looks like tracking.")
    traps: bool = option(True, "Scope", "", "Park URL patterns that have stopped yielding new content.")
    allow_trap: Lines = option((), "Scope", "PATTERN", "A pattern, as the summary names it, never to park.")
    allow_action: Patterns = option((), "Scope", "RE", "Follow these URLs though they look like links that act.")
    crawl_host: Lines = option((), "Scope", "HOST", "Ask no other host, even after a redirect; * is a wildcard.")

    max_pages: Count | None = option(None, "Budgets", "N", "End the run after this many done and failed URLs.")
    max_time: Duration | None = option(None, "Budgets", "TIME", "End the run after this long, such as 10m.")
    max_bytes: Size | None = option(None, "Budgets", "SIZE", "End the run after downloading this much, such as 2GB.")

    rate: Rate = option(10, "Politeness", "R", "Requests a second to each host; 0 for no limit.", ge=0)
    host_concurrency: int = option(2, "Politeness", "N", "Requests at once to each host.", ge=1, le=1000)
    server_rate: Rate | None = option(
        None, "Politeness", "R", "Requests a second to each IP address: 50, or a higher --rate; 0 for no limit.", ge=0
    )
    server_concurrency: int | None = option(
        None, "Politeness", "N", "Requests at once to each IP address: 16, or a higher --host-concurrency.", ge=1
    )
    global_rate: Rate = option(0, "Politeness", "R", "Requests a second in all; 0 for no limit.", ge=0)
    global_burst: Count = option(1, "Politeness", "N", "Requests that the global rate lets through at once.")
    concurrency: int = option(256, "Politeness", "N", "Requests at once in each fetch process.", ge=1, le=10000)
    robots: bool = option(True, "Politeness", "", "Obey robots.txt and nofollow. Turn off for your own site only.")
    cooldown: Duration = option(60, "Politeness", "TIME", "First pause for a failing host; it grows to 8 times this.")
    give_up_after: Duration | None = option(
        None, "Politeness", "TIME", "Give up a host that fails this long: 30m on one machine, 1d on a cluster."
    )

    timeout: Duration = option(30, "Requests", "TIME", "Time for a whole request.")
    retries: int = option(3, "Requests", "N", "Retries after a 5xx, a 408, a 429 or no answer.", ge=0, le=100)
    max_redirects: int = option(10, "Requests", "N", "Most redirects in a chain.", ge=0, le=100)
    max_page_size: Size = option(10**7, "Requests", "SIZE", "Largest page, after decompression too.")
    max_pdf_size: Size = option(5 * 10**7, "Requests", "SIZE", "Largest PDF or download.")
    user_agent: Line = option(f"{AGENT_TOKEN}/{__version__}", "Requests", "UA", "The User-Agent header.")
    proxy: Proxy | None = option(None, "Requests", "URL", "A proxy, in place of http_proxy and https_proxy.")
    verify_tls: bool = option(True, "Requests", "", "Check HTTPS certificates.")
    ca_file: Line | None = option(None, "Requests", "FILE", "Trust these certificates (PEM), not the public ones.")
    allow_private: bool = option(False, "Requests", "", "Let sites lead to private and loopback addresses.")
    private_seeds: bool = option(True, "Requests", "", "Let the seeds themselves be at such addresses.")

    header: Headers = option((), "Signing in", "'NAME: VALUE'", "An extra header. The value may be env:NAME.")
    auth: Auth | None = option(None, "Signing in", "USER:PASSWORD", "Basic authentication, or env:NAME.")
    cookies: Line | None = option(None, "Signing in", "FILE", "A cookies.txt, read when the crawl is submitted.")

    dedup: Literal["exact", "bloom"] = option(
        "exact", "Storage", "exact|bloom", "A cluster's seen filter. bloom is smaller but may miss a URL."
    )
    keep_bodies: bool = option(True, "Storage", "", "Keep responses once parsed. rebuild and reparse need them.")

    content: Line = option(
        "auto", "Extraction", "auto|main|page|SELECTOR", "What a page's text, Markdown, search and changes are made of."
    )
    extract: Kinds = option((), "Extraction", "KIND", "markdown, article, structured, tables or headlines.")
    field: Fields = option((), "Extraction", "NAME=SELECTOR", "A value to take, by CSS or XPath. NAME[] gives a list.")
    ignore_selector: Lines = option((), "Extraction", "CSS", "Parts of a page to leave out of its text.")
    keep: Patterns = option((), "Extraction", "RE", "Follow every page, but extract and index only those that match.")
    render: Literal["never", "auto", "always"] = option(
        "never", "Extraction", "never|auto|always", "Run pages' scripts in Chromium. auto does so for thin pages."
    )
    render_links: int = option(5, "Extraction", "N", "A thin page has fewer links than this.", ge=1, le=10**6)
    wait_for: Line | None = option(None, "Extraction", "CSS", "Render the pages that get this, and wait until they do.")
    scroll: bool = option(False, "Extraction", "", "Render lists, and scroll until nothing new appears.")
    click: Lines = option((), "Extraction", "CSS", "Render the pages with this button, and click while it gives more.")
    max_loads: Count = option(200, "Extraction", "N", "Most times that --scroll and --click load more of one page.")

    check_external: bool = option(
        False, "Audits and archives", "", "Test links that leave the scope, and go no further."
    )
    check_files: bool = option(False, "Audits and archives", "", "Test the site's files, images, scripts and styles.")
    assets: bool = option(False, "Audits and archives", "", "Store what pages need for replay, wherever it is.")
    alias: Lines = option((), "Audits and archives", "ORIGIN", "Where this preview will be live. It is never asked.")
    replaces: Line | None = option(
        None,
        "Audits and archives",
        "CRAWL",
        "Ask this site for each page of an old site's crawl, to check a migration.",
    )

    page_hook: Hook | None = option(None, "Your code", "MODULE:FUNCTION", "Takes a page, and gives data or more URLs.")
    url_hook: Hook | None = option(None, "Your code", "MODULE:FUNCTION", "Takes a URL, and says whether to fetch it.")
    login_hook: Hook | None = option(None, "Your code", "MODULE:FUNCTION", "Signs in, and gives the cookies.")
    sink_hook: Hook | None = option(None, "Your code", "MODULE:FUNCTION", "Takes each batch of records, at least once.")
    hook_path: Lines = option((), "Your code", "FOLDER", "Where to look for those. The default is where they are now.")

    every: Period | None = option(
        None, "Freshness", "TIME", "Fetch each page again after this long: 7d, daily, weekly, monthly or auto."
    )
    at: TimeOfDay | None = option(None, "Freshness", "HH:MM", "When those runs start, in UTC or as '02:00 Asia/Tokyo'.")
    refresh: Duration | None = option(None, "Freshness", "TIME", "Read seeds, feeds and sitemaps again during a run.")
    webhook: Webhook | None = option(None, "Freshness", "URL", "Post each run's ending and changes here; or env:NAME.")
    webhook_secret: Line | None = option(None, "Freshness", "SECRET", "What those posts are signed with, or env:NAME.")

    index: bool = option(True, "Search", "", "Keep a search index. Turning it off removes the index.")
    public: bool | None = option(
        None, "Search", "", "Let anyone search it on the server. Off once it has used credentials or a private address."
    )
    boost: Factors = option(
        (), "Search", "RE=FACTOR", "Multiply a page's score by the factor of its URL's first match, 0.1 to 10."
    )
    synonyms: Synonyms = option((), "Search", "'WORD, WORD'", "Words or phrases that a search takes for one another.")


def is_switch(name: str, model: type[BaseModel] = Options) -> bool:
    """Whether an option is on or off, and takes no value."""
    return model.model_fields[name].annotation in (bool, bool | None)


def flag(name: str) -> str:
    """An option's name on the command line."""
    return "--" + name.replace("_", "-")


def unknown_option(name: str, known: Iterable[str], command: str = "crawler crawl") -> str:
    """The message for a name that is no option, with the likeliest fix."""
    problem = f"There is no option {name!r}."
    python_name = name.lower().replace("-", "_")
    if python_name == "dry_run":
        return f"{problem} A dry run is made only by `crawler crawl --dry-run` or crawler.crawl(dry_run=True)."
    negated = python_name.removeprefix("no_")
    if python_name.startswith("no_") and negated in Options.model_fields:
        return f"{problem} Set {negated!r} to false."

    nearest = difflib.get_close_matches(python_name, list(known), n=1, cutoff=0.5)
    if nearest:
        return f"{problem} Did you mean {nearest[0]!r}?"
    return f"{problem} `{command} --help` lists them."


def check(given: Mapping[str, object], model: type[BaseModel] = Options) -> dict[str, Any]:
    """Check options, and give them in their stored form. An error never quotes a value that may be a secret."""
    for name, value in given.items():
        if name not in model.model_fields:
            raise UsageError(unknown_option(name, model.model_fields))
        if isinstance(value, bool) and not is_switch(name, model):
            raise UsageError(f"Bad {flag(name)}: it takes a value, not true or false.")

    try:
        return model.model_validate(given).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        first_error = error.errors()[0]
        name = str(first_error["loc"][0])
        cause = first_error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise UsageError(f"Bad {flag(name)}: {cause}.") from None


def check_together(options: Options) -> None:
    """Check the options that need one another. Pass the new ones merged with those that the crawl has kept."""
    if options.at and not options.every:
        raise UsageError("--at needs --every, such as --every daily.")
    steps = [name for name in STEPS if getattr(options, name)]
    if steps and options.render == "never" and "render" in options.model_fields_set:
        problem = f"{flag(steps[0])} needs a browser, which --render never forbids."
        raise UsageError(f"{problem} Leave one out, or --reset it if the crawl has kept it.")
    if options.webhook and not options.webhook_secret:
        raise UsageError("--webhook needs --webhook-secret, so that its receiver can tell who is calling.")
