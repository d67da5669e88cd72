"""Work out what became of each of a crawl's seeds, and fill a survey's table `seeds`."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import NamedTuple

from crawler.core.chunks import CHUNK
from crawler.core.notes import Cause, Note
from crawler.core.seeds import Seed
from crawler.core.states import State
from crawler.features.audit.schema import IS_GOOD_PAGE, URL_COLUMNS, Outcome, Url
from crawler.models import seeds, sites
from crawler.models.database import Database
from crawler.rules.retries import REFUSALS
from crawler.rules.seeds import mark_of
from crawler.rules.urls import host_of, is_web, origin_of, plain_escapes
from crawler.rules.walls import LOCKED, WALL

_MOST_FORWARDS = 10
_DEAD_SITES = (Cause.UNREACHABLE, Cause.KEPT_FAILING, Cause.ROBOTS_UNREACHABLE)
_REFUSING_REASONS = (WALL, LOCKED, "throttled", "pdf_locked")
_SKIPS = {
    "robots": "robots.txt forbids it",
    "private": "its address is private",
    "scope": "its host is not one that --crawl-host names",
    "host_budget": "its host had given all that --max-host-pages allows",
}
_FAILURES = {"dns": "its host name was not found", "connect": "it takes no connections", "timeout": "it timed out"}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}

# Of several seeds that end at one page, that page and those behind it belong to one.
_MARK_DUPLICATES = f"""
    UPDATE seeds SET outcome = '{Outcome.DUPLICATE}', cause = 'it ends at the same page as ' || owners.url
    FROM (SELECT mark, url FROM seeds WHERE is_first) owners
    WHERE owners.mark = final_owner AND final_owner != seeds.mark AND outcome IN ('{Outcome.OK}', '{Outcome.MOVED}')"""


class _Verdict(NamedTuple):
    outcome: Outcome
    cause: str | None = None


class _SeedRow(NamedTuple):
    """A row of the table, which has one for each row of the seed lists."""

    url: str
    columns: str  # JSON.
    is_first: bool  # Of the rows that have its URL.
    mark: bytes
    outcome: str
    cause: str | None
    final_url: str | None
    final_owner: bytes | None  # The mark of the seed that the final URL belongs to.
    status: int | None
    pages: int


def copy_seeds(db: sqlite3.Connection, database: Database, crawl_id: int, normalise: Callable[[str], str]) -> None:
    """Call it once the tables `urls` and `redirects` are filled."""
    db.execute(f"CREATE INDEX urls_seed ON urls (seed) WHERE {IS_GOOD_PAGE}")
    db.execute("CREATE INDEX urls_forwarded ON urls (found_on) WHERE depth = 0")
    db.execute(f"CREATE TABLE seeds ({', '.join(_SeedRow._fields)})")
    insert = f"INSERT INTO seeds VALUES ({', '.join('?' for _ in _SeedRow._fields)})"

    last_key = b""
    while chunk := database.read(seeds.in_force, crawl_id, after=last_key, limit=CHUNK):
        last_key = max(chunk)
        ends = [_end_of(db, plain_escapes(normalise(seed.url))) for seed in chunk.values()]
        sites_by_id = database.read(sites.get, {end.site for end in ends if end})
        blocks = {site.id: site.blocked for site in sites_by_id.values()}
        for seed, end in zip(chunk.values(), ends, strict=True):
            if seed.single and not end:  # The runs since have not asked for it.
                continue
            verdict = _judge(seed, end, blocks.get(end.site)) if end else _Verdict(Outcome.PENDING)
            db.executemany(insert, _rows_of(db, seed, end, verdict))
    db.execute(_MARK_DUPLICATES)


def _end_of(db: sqlite3.Connection, url: str) -> Url | None:
    """Where a seed ends up, after its redirects and any pages that only forward. None if no run has queued it."""
    end = _find(db, url)
    for _ in range(_MOST_FORWARDS):
        sql = """
            SELECT final FROM redirects WHERE url = :url
            UNION ALL
            SELECT url FROM urls WHERE depth = 0 AND found_on = :url"""
        hop = db.execute(sql, {"url": url}).fetchone()
        target = _find(db, hop[0]) if hop and hop[0] != url else None
        if not target:
            break
        end = target
        url = target.url
    return end


def _find(db: sqlite3.Connection, url: str) -> Url | None:
    row = db.execute(f"SELECT {URL_COLUMNS} FROM urls WHERE url = ? AND (is_page OR is_copy)", [url]).fetchone()
    return Url(*row) if row else None


def _judge(seed: Seed, end: Url, site_block: Note | None) -> _Verdict:
    """Judge a seed by the URL that it ends at, and by why that URL's site was given up, if it was."""
    if end.state == State.SKIPPED.word and end.reason != "unreached":
        return _Verdict(Outcome.BLOCKED, _SKIPS.get(end.reason or "", f"it was skipped as {end.reason}"))
    if end.state == State.FAILED.word:
        return _of_failure(end, site_block)
    if end.state != State.DONE.word:
        return _of_lost_site(site_block) if site_block else _Verdict(Outcome.PENDING)

    if end.status in REFUSALS:
        return _Verdict(Outcome.BLOCKED, _status_in_words(end.status))
    if end.redirect_to and not is_web(end.redirect_to):
        return _Verdict(Outcome.DEAD, "it redirects to what is no web page")
    if not end.is_good:
        is_plain_error = (end.status or 0) >= 400
        return _Verdict(Outcome.DEAD, _status_in_words(end.status) if is_plain_error else _fault_of(end))
    if site_block:
        return _Verdict(Outcome.BLOCKED, f"its site was given up: {site_block}")

    if _site_name(end.url) != _site_name(seed.url):
        return _Verdict(Outcome.MOVED, "it redirects to another site")
    return _Verdict(Outcome.OK)


def _of_failure(end: Url, site_block: Note | None) -> _Verdict:
    if end.reason in _FAILURES:
        return _Verdict(Outcome.DEAD, _FAILURES[end.reason])
    if site_block and end.reason != WALL:
        return _of_lost_site(site_block)
    is_refusal = end.reason in _REFUSING_REASONS
    return _Verdict(Outcome.BLOCKED if is_refusal else Outcome.DEAD, _fault_of(end))


def _of_lost_site(block: Note) -> _Verdict:
    return _Verdict(Outcome.DEAD if block.cause in _DEAD_SITES else Outcome.BLOCKED, str(block))


def _fault_of(end: Url) -> str:
    return end.error or _status_in_words(end.status)


def _status_in_words(status: int | None) -> str:
    if not status:
        return "it gave no usable answer"
    return f"HTTP {status} {_PHRASES.get(status, '')}".rstrip()


def _site_name(url: str) -> str:
    """A move to https, or to or from `www.`, leaves this as it was."""
    return host_of(origin_of(url)).removeprefix("www.")


def _rows_of(db: sqlite3.Connection, seed: Seed, end: Url | None, verdict: _Verdict) -> Iterator[_SeedRow]:
    mark = mark_of(seed.url)
    (pages,) = db.execute(f"SELECT count(*) FROM urls WHERE {IS_GOOD_PAGE} AND seed = ?", [mark]).fetchone()
    first = _SeedRow(
        url=seed.url,
        columns=json.dumps(seed.columns),
        is_first=True,
        mark=mark,
        outcome=verdict.outcome,
        cause=verdict.cause,
        final_url=end.url if end and verdict.outcome != Outcome.PENDING else None,
        final_owner=end.seed if end else None,
        status=end.status if end else None,
        pages=pages,
    )
    yield first

    repeat = first._replace(is_first=False, final_owner=None, pages=0)
    if verdict.outcome in (Outcome.OK, Outcome.MOVED):
        repeat = repeat._replace(outcome=Outcome.DUPLICATE, cause="an earlier row has the same address")
    for columns in seed.repeats:
        yield repeat._replace(columns=json.dumps(columns))
