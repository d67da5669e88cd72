"""Scrape pages at once, with no crawl."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache
from typing import TYPE_CHECKING, Any, overload

from msgspec import json

from crawler.core.errors import ListChangedError, UsageError
from crawler.core.extracts import SCRAPE_KINDS
from crawler.core.options import Options, flag, unknown_option
from crawler.core.quantities import parse_duration
from crawler.core.scrapes import LISTS, MOST_URLS, SCRAPING, Scrape
from crawler.core.settings import Settings
from crawler.core.values import kinds_of
from crawler.rules.urls import origin_of, read_seed
from crawler.stages.asking import Asker
from crawler.stages.scraping import Scraping
from crawler.stages.submission import submit
from crawler.store.caches import MemoryCache

if TYPE_CHECKING:
    from crawler.api.lookup import Data

_DEFAULTS = {"retries": 1, "pdf": True}
_THREADS = 16
_memory = MemoryCache()
Kinds = str | Iterable[str] | None
Age = float | str | None


@overload
def scrape(url: str, extract: Kinds = None, **options: Any) -> Scrape: ...
@overload
def scrape(url: Iterable[str], extract: Kinds = None, **options: Any) -> list[Scrape]: ...


def scrape(url: str | Iterable[str], extract: Kinds = None, **options: Any) -> Scrape | list[Scrape]:
    """Fetch one URL or a list of them now, and give what `extract` names: one kind or several. The default is `auto`.

    Takes `force_refresh`, `max_age`, `limit`, `cursor`, `data`, and a crawl's options for requests and fields.
    A page that cannot be had is no exception: its answer has a `reason` and an `error`.
    """
    return scrape_within(None, url, extract, **options)


def scrape_within(
    may_ask: Callable[[str], bool] | None,
    url: str | Iterable[str],
    extract: Kinds = None,
    *,
    force_refresh: bool = False,
    max_age: Age = None,
    limit: int | None = None,
    cursor: str | None = None,
    data: "Data" = None,
    **options: Any,
) -> Scrape | list[Scrape]:
    """`may_ask` says whether an origin may be asked, redirects included."""
    if limit is not None and (type(limit) is not int or limit < 1):
        raise UsageError("Bad --limit: it should be a whole number from 1 up.")
    if not isinstance(force_refresh, bool):
        raise UsageError("Bad --force-refresh: it should be true or false.")
    extract = list(extract) if isinstance(extract, Iterable) and not isinstance(extract, str) else extract
    seconds = _seconds(os.environ.get("CRAWLER_SCRAPE_MAX_AGE") or 120 if max_age is None else str(max_age))
    # Arguments that gave an answer a moment ago need no second check, unless they name a file or a variable.
    how: object = repr((extract, options, data, may_ask is None))
    is_plain = "env:" not in str(how) and "cookies" not in options and "ca_file" not in options
    if is_plain and isinstance(url, str) and not force_refresh and (kept := _memory.get((url, how), seconds)):
        return _paged(json.decode(kept), limit, cursor)
    urls = [url] if isinstance(url, str) or not isinstance(url, Iterable) else list(url)
    if not 0 < len(urls) <= MOST_URLS or (cursor and len(urls) > 1):
        raise UsageError("A cursor goes with one URL." if cursor else f"Give from 1 to {MOST_URLS:,} URLs to scrape.")
    wanted, kinds, entries = [read_seed(each).partition("#")[0] for each in urls], _kinds(extract, options), _entries()

    def one(given: str, url: str) -> Scrape:
        key = (given, how if is_plain else (how, ascii(asker.key(url, origin_of(url)))))
        if not force_refresh and (kept := _memory.get(key, seconds)):
            return _paged(json.decode(kept), limit, cursor)
        answer = (scraping := Scraping(asker, url, kinds, force=force_refresh)).run()
        if force_refresh:
            _memory.forget(given)
        if not answer["error"]:
            _memory.put(key, scraping.at, json.encode(answer | {"cached": True}), entries)
        return _paged(answer, limit, cursor)

    with closing(asker := _asker(wanted, options, data, seconds)):
        asker.may_ask = may_ask or asker.may_ask
        if isinstance(url, str):
            return one(url, wanted[0])
        threads = ThreadPoolExecutor(_THREADS)
        try:
            answers = {at: threads.submit(one, urls[at], wanted[at]) for at in _hosts_in_turn(wanted)}
            return [answers[at].result() for at in range(len(urls))]
        finally:
            threads.shutdown(cancel_futures=True)


def _asker(urls: list[str], given: Mapping[str, Any], data: "Data", max_age: float) -> Asker:
    for name in given.keys() - set(SCRAPING):
        if name in Options.model_fields:
            raise UsageError(f"{flag(name)} is for a crawl, and not for a scrape.")
        raise UsageError(unknown_option(name, [*SCRAPING, "force_refresh", "max_age", "limit"], "crawler scrape"))
    checked = submit(urls[0], {**given, "name": "scrape"})
    options = Options.model_validate(_DEFAULTS | checked.options)
    if options.render != "never":
        from crawler.fetch.browser import find_browser

        find_browser()
    return Asker(Settings.load(data), options, checked.ca_pem, checked.cookies or [], max_age)


def _hosts_in_turn(urls: list[str]) -> list[int]:
    """So that one host's long list does not take up every thread."""
    counts, places = dict[str, int](), []
    for origin in map(origin_of, urls):
        counts[origin] = counts.get(origin, 0) + 1
        places.append(counts[origin])
    return sorted(range(len(urls)), key=places.__getitem__)


def _kinds(extract: object, options: Mapping[str, Any]) -> list[str]:
    try:
        return kinds_of(extract or ([] if options.get("field") else "auto"), SCRAPE_KINDS)
    except ValueError as error:
        raise UsageError(f"Bad --extract: {error}.") from None


@lru_cache(100)
def _seconds(max_age: float | str) -> float:
    try:
        return parse_duration(str(max_age))
    except ValueError as error:
        raise UsageError(f"Bad --max-age or CRAWLER_SCRAPE_MAX_AGE: {error}.") from None


def _entries() -> int:
    text = os.environ.get("CRAWLER_SCRAPE_ENTRIES", "").strip() or "2048"
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise UsageError("CRAWLER_SCRAPE_ENTRIES should be a whole number.")
    return int(text)


def _paged(answer: Any, limit: int | None, cursor: str | None) -> Scrape:
    """A cursor holds its place and a hash of the lists, so that it cannot skip or repeat items without saying so."""
    lists = {kind: answer[kind] for kind in LISTS if answer.get(kind) is not None}
    answer["totals"] = {kind: len(items) for kind, items in lists.items()}
    if (limit or cursor) and answer["kinds"]:
        mark, start = hashlib.sha256(json.encode(lists)).hexdigest()[:16], 0
        if cursor:
            place, _, had = str(cursor).partition(".")
            if not (place.isascii() and place.isdigit() and len(place) < 10 and len(had) == len(mark)):
                raise UsageError("The cursor is not one that a scrape gave. Begin again without it.")
            if had != mark:
                raise ListChangedError("The list has changed since that cursor was given. Begin again without it.")
            start = int(place)
        end = start + limit if limit else None
        answer |= {kind: items[start:end] for kind, items in lists.items()}
        answer["cursor"] = f"{end}.{mark}" if end and end < max(answer["totals"].values(), default=0) else None
    return answer  # type: ignore[no-any-return]
