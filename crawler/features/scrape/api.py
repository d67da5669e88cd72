"""Scrape pages at once, with no crawl."""

import hashlib
import os
import re
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from datetime import timedelta
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, TypeVar, overload

from msgspec import json

from crawler.core.errors import ListChangedError, UsageError
from crawler.core.extracts import SCRAPE_KINDS
from crawler.core.options import Options
from crawler.core.quantities import parse_duration
from crawler.core.settings import Settings
from crawler.core.values import kinds_of
from crawler.engine.runs.submission import submit
from crawler.features.scrape.cached_downloader import CachedDownloader, MayAsk, UndecidedError
from crawler.features.scrape.caches import MemoryCache
from crawler.features.scrape.requester import StoppedError
from crawler.features.scrape.results import LISTS, MOST_URLS, SCRAPE_DEFAULTS, SCRAPING, Scrape, check_names
from crawler.features.scrape.scraper import Scraper
from crawler.rules.urls import host_of, origin_of, read_seed
from crawler.rules.walls import WALL

if TYPE_CHECKING:
    from crawler.api.lookup import Data

T = TypeVar("T")
_THREADS = 32
_memory = MemoryCache()
Kinds = str | Iterable[str] | None
Age = float | str | timedelta | None


@overload
def scrape(url: str, extract: Kinds = None, **options: Any) -> Scrape: ...
@overload
def scrape(url: Iterable[str], extract: Kinds = None, **options: Any) -> list[Scrape]: ...


def scrape(url: str | Iterable[str], extract: Kinds = None, **options: Any) -> Scrape | list[Scrape]:
    """Fetch one URL or a list of them now, and give what `extract` names: one kind or several. The default is `auto`.

    Takes `force_refresh`, `max_age`, `limit`, `cursor`, `data`, and a crawl's options for requests and fields.
    A page that cannot be had is no exception: its answer has a `reason` and an `error`.
    """
    return scrape_within(None, None, url, extract, **options)


def scrape_within(
    may_ask: MayAsk | None,
    stop: threading.Event | None,
    /,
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
    """`may_ask` says whether an origin may be asked, redirects included. Setting `stop` abandons the scrape."""
    if limit is not None and (type(limit) is not int or limit < 1):
        raise UsageError("Bad --limit: it should be a whole number from 1 up.")
    if not isinstance(force_refresh, bool):
        raise UsageError("Bad --force-refresh: it should be true or false.")
    if cursor not in (None, "") and not (isinstance(cursor, str) and re.fullmatch(r"[0-9]{1,9}\.[0-9a-f]{16}", cursor)):
        raise UsageError("The cursor is not one that a scrape gave. Begin again without it.")
    seconds = _seconds(os.environ.get("CRAWLER_SCRAPE_MAX_AGE") or 120 if max_age is None else max_age)
    # Arguments that gave an answer a moment ago need no second check.
    plain = _as_key(extract, options, data)
    if plain and isinstance(url, str) and not force_refresh and (kept := _memory.get((url, plain, may_ask), seconds)):
        return _paged(json.decode(kept), limit, cursor)
    urls = list(islice(url, MOST_URLS + 1)) if isinstance(url, Iterable) and not isinstance(url, str | bytes) else [url]
    if not 0 < len(urls) <= MOST_URLS:
        raise UsageError(f"Give from 1 to {MOST_URLS:,} URLs to scrape.")
    if cursor and len(urls) > 1:
        raise UsageError("A cursor goes with one URL.")
    wanted, kinds, entries = [read_seed(each).partition("#")[0] for each in urls], _kinds(extract, options), _entries()
    downloader = _downloader(wanted, options, data, seconds, may_ask, stop or threading.Event())
    checked = (kinds, downloader.options.model_dump(exclude_unset=True), data)

    def one(at: int, *, may_wait: bool = False) -> Scrape:
        key = (urls[at], plain or ascii((checked, downloader.key(wanted[at], origin_of(wanted[at])))), may_ask)
        if not force_refresh and (kept := _memory.get(key, seconds)):
            return _paged(json.decode(kept), limit, cursor)
        scraping = Scraper(downloader, wanted[at], kinds, force=force_refresh)
        answer = scraping.run(may_wait=may_wait)
        # A page in doubt is given from the disk alone, where it is judged anew each time.
        if answer["reason"] != WALL and (force_refresh or scraping.is_in_doubt):
            _memory.forget(wanted[at])
        if not answer["error"] and not scraping.is_in_doubt:
            _memory.put(key, wanted[at], scraping.at, json.encode(answer | {"cached": True}), entries)
        return _paged(answer, limit, cursor)

    with closing(downloader.requester):
        if isinstance(url, str):
            return one(0)
        return _in_two_rounds(one, wanted, downloader)


def _in_two_rounds(one: Callable[..., Scrape], urls: list[str], downloader: CachedDownloader) -> list[Scrape]:
    """A page that could be a wall is judged in the second, when its site's other pages have been seen."""
    origins = Counter(origin_of(url) for url in set(urls))

    def first(at: int) -> Scrape | None:
        try:
            return one(at, may_wait=origins[origin_of(urls[at])] > 1)
        except UndecidedError:
            return None

    places = downloader.options.host_concurrency
    answers = _together(first, urls, places, downloader.requester.stop)
    left = [at for at, answer in enumerate(answers) if answer is None]
    late = iter(_together(lambda nth: one(left[nth]), [urls[at] for at in left], places, downloader.requester.stop))
    return [answer or next(late) for answer in answers]


def _as_key(extract: object, options: Mapping[str, Any], data: object) -> bytes | None:
    """None if the arguments do not tell all: they name a file or a variable, or are objects of the caller's own."""
    if "cookies" not in options and "ca_file" not in options:
        with suppress(TypeError, ValueError):
            key = json.encode((extract, options, str(data) if isinstance(data, PurePath) else data))
            return None if b"env:" in key else key
    return None


def _together(one: Callable[[int], T], urls: list[str], places: int, stop: threading.Event) -> list[T]:
    """A thread takes a host and stays with it, so a slow host holds only as many threads as may ask it at once."""
    queues, answers, faults = defaultdict[str, deque[int]](deque), dict[int, T](), list[BaseException]()
    for at, url in enumerate(urls):
        queues[host_of(origin_of(url))].append(at)
    lanes = deque(queue for place in range(min(places, _THREADS)) for queue in queues.values() if place < len(queue))

    def work() -> None:
        try:
            while (queue := _take(lanes)) is not None:
                while not stop.is_set() and (at := _take(queue)) is not None:
                    answers[at] = one(at)
        except BaseException as error:
            faults.append(error)
            stop.set()

    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(len(lanes), _THREADS))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except BaseException:
        stop.set()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(2)
        raise
    if len(answers) < len(urls):
        raise faults[0] if faults else StoppedError
    return [answers[at] for at in range(len(urls))]


def _take(queue: deque[T]) -> T | None:
    with suppress(IndexError):
        return queue.popleft()
    return None


def _downloader(
    urls: list[str],
    given: Mapping[str, Any],
    data: "Data",
    max_age: float,
    may_ask: MayAsk | None,
    stop: threading.Event,
) -> CachedDownloader:
    check_names(given, SCRAPING)
    if not isinstance(data, str | os.PathLike | None):
        raise UsageError("Bad --data: it should be the name of a folder.")
    checked = submit(urls[0], {**given, "name": "scrape"})
    options = Options.model_validate(SCRAPE_DEFAULTS | checked.options)
    if options.render != "never":
        from crawler.net.browser import find_browser

        find_browser()
    downloader = CachedDownloader(
        Settings.load(data), options, checked.ca_pem, checked.cookies or [], max_age, may_ask, stop
    )
    try:
        downloader.key(urls[0], origin_of(urls[0]))
    except UsageError as error:
        raise UsageError(f"Bad env: value: {str(error).removesuffix(' where the worker runs')}.") from None
    return downloader


def _kinds(extract: object, options: Mapping[str, Any]) -> list[str]:
    if isinstance(extract, Iterable) and not isinstance(extract, str | Mapping):
        extract = list(extract)
    try:
        kinds = [] if extract is None else kinds_of(extract, SCRAPE_KINDS)
    except ValueError as error:
        raise UsageError(f"Bad --extract: {error}.") from None
    return kinds or ([] if options.get("field") else ["auto"])


def _seconds(max_age: object) -> float:
    max_age = max_age.total_seconds() if isinstance(max_age, timedelta) else max_age
    if isinstance(max_age, int | float) and not isinstance(max_age, bool) and max_age >= 0:
        return max_age
    return _duration(str(max_age))


@lru_cache(100)
def _duration(text: str) -> float:
    try:
        return parse_duration(text)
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
            place, _, had = cursor.partition(".")
            if had != mark:
                raise ListChangedError("The list has changed since that cursor was given. Begin again without it.")
            start = int(place)
        end = start + limit if limit else None
        answer |= {kind: items[start:end] for kind, items in lists.items()}
        answer["cursor"] = f"{end}.{mark}" if end and end < max(answer["totals"].values(), default=0) else None
    return answer  # type: ignore[no-any-return]
