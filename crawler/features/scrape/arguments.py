"""Check the arguments of a scrape, and the environment variables that go with them. A bad one raises UsageError."""

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from typing import Any

from msgspec import json

from crawler.core.errors import UsageError
from crawler.core.extracts import SCRAPE_KINDS
from crawler.core.options import Options, check_together
from crawler.core.quantities import parse_duration
from crawler.core.values import kinds_of
from crawler.engine.runs.submission import Submission, submit
from crawler.features.scrape.access import Access, MayAsk
from crawler.features.scrape.results import SCRAPE_DEFAULTS, SCRAPE_HOOKS, SCRAPE_OPTIONS, check_names
from crawler.rules.browser_steps import needs_browser
from crawler.rules.urls import origin_of

_MOST_URLS = 1000
_DEFAULT_MAX_AGE = 120
_DEFAULT_CACHE_ENTRIES = 2048
_MOST_DIGITS = 9


def listed_urls(url: Any) -> list[Any]:
    """One URL or many as a list. Its items have not been checked."""
    is_many = isinstance(url, Iterable) and not isinstance(url, str | bytes)
    urls = list(islice(url, _MOST_URLS + 1)) if is_many else [url]
    if not 0 < len(urls) <= _MOST_URLS:
        raise UsageError(f"Give from 1 to {_MOST_URLS:,} URLs to scrape.")
    return urls


def checked_kinds(extract: object, options: Mapping[str, Any]) -> list[str]:
    """The kinds to extract. If none is named, that is `auto`, unless other options say what is wanted."""
    if isinstance(extract, Iterable) and not isinstance(extract, str | Mapping):
        extract = list(extract)
    try:
        kinds = [] if extract is None else kinds_of(extract, SCRAPE_KINDS)
    except ValueError as error:
        raise UsageError(f"Bad --extract: {error}.") from None
    if not kinds and options.get("content"):
        return ["markdown"]
    if kinds or options.get("field") or options.get("page_hook"):
        return kinds
    return ["auto"]


def checked_access(url: str, options: Mapping[str, Any], data: object, may_ask: MayAsk | None) -> Access:
    if not isinstance(data, str | os.PathLike | None):
        raise UsageError("Bad --data: it should be the name of a folder.")
    submission = checked_options(url, options)
    checked = Options.model_validate(SCRAPE_DEFAULTS | submission.options)
    access = Access(checked, submission.ca_pem, submission.cookies or [], may_ask)
    check_usable(access, origin_of(url))
    return access


def checked_options(url: str, options: Mapping[str, Any]) -> Submission:
    """Check all but the hooks as a crawl of this URL would, and read the files that they name."""
    check_names(options, SCRAPE_OPTIONS)
    plain = {name: value for name, value in options.items() if name not in SCRAPE_HOOKS}
    return submit(url, {**plain, "name": "scrape"})


def check_usable(access: Access, origin: str) -> None:
    """See that this process has the browser and the variables that a request to an origin needs."""
    check_together(access.options)
    if needs_browser(access.options.model_dump(exclude_unset=True)):
        from crawler.net.browser import find_browser

        find_browser()

    try:
        access.profile(origin, home=origin)
    except UsageError as error:
        cause = str(error).removesuffix(" where the worker runs")
        raise UsageError(f"Bad env: value: {cause}.") from None


def max_age_in_seconds(max_age: object) -> float:
    if max_age is None:
        max_age = os.environ.get("CRAWLER_SCRAPE_MAX_AGE") or _DEFAULT_MAX_AGE
    if isinstance(max_age, timedelta):
        max_age = max_age.total_seconds()
    if isinstance(max_age, int | float) and not isinstance(max_age, bool) and max_age >= 0:
        return max_age
    return _parse_max_age(str(max_age))


def cache_entries() -> int:
    """How many answers the memory cache may hold."""
    text = os.environ.get("CRAWLER_SCRAPE_ENTRIES", "").strip()
    if not text:
        return _DEFAULT_CACHE_ENTRIES
    if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
        raise UsageError("CRAWLER_SCRAPE_ENTRIES should be a whole number.")
    return int(text)


def unchecked_key(extract: object, options: Mapping[str, Any], data: object) -> bytes | None:
    """The arguments as they came, as a key for the memory cache.

    None if they do not tell all: they name a file, a variable or a hook, or are objects of the caller's own.
    """
    if any(options.get(name) is not None for name in ("cookies", "ca_file", *SCRAPE_HOOKS)):
        return None
    if isinstance(data, PurePath):
        data = str(data)
    try:
        key = json.encode((extract, options, data))
    except (TypeError, ValueError):
        return None
    return None if b"env:" in key else key


@lru_cache(100)
def _parse_max_age(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f"Bad --max-age or CRAWLER_SCRAPE_MAX_AGE: {error}.") from None
