"""Find the stored responses that the database points to and the store no longer has."""

import shlex
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from crawler.core.chunks import chunks
from crawler.core.errors import LostResponsesError, UnavailableError, UsageError
from crawler.core.records import UrlRow
from crawler.core.states import Kind, State
from crawler.engine.context import WorkerContext
from crawler.engine.run_context import RunContext
from crawler.models import pages, runs, scans, segments
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.store import warc
from crawler.store.base import Store, crawl_folder, run_folder
from crawler.store.manifests import manifests

_NAMED = 3  # URLs and segments in one message.
_CACHED = 100_000
_AT_ONCE = 100  # Segments to ask the store about between two steps.


class StoredResponse(NamedTuple):
    """The record of one version of a page or an asset."""

    row: UrlRow
    page: PageVersion
    is_current: bool  # The site still gives it, so a crawl can fetch it again.


class SegmentCheck:
    """Tells which pages' records may be gone. It asks the store about each segment once, and reads none."""

    def __init__(self, database: Database, store: Store, crawl: Crawl) -> None:
        self._store = store
        self.marked = database.read(segments.damaged, crawl_folder(crawl.uid))
        self._sizes: dict[str, int] = {}

    def doubted(
        self, candidates: Collection[PageVersion], step: Callable[[], object] = lambda: None
    ) -> list[PageVersion]:
        """`step` is called between requests to the store."""
        if len(self._sizes) > _CACHED:
            self._sizes.clear()
        self.look_up({page.segment for page in candidates}, step)
        return [page for page in candidates if self.is_doubted(page.segment, page.start + page.length)]

    def look_up(self, names: Collection[str], step: Callable[[], object] = lambda: None) -> None:
        unknown = [name for name in names if name not in self._sizes]
        for some in chunks(unknown, _AT_ONCE):
            step()
            self._sizes |= self._store.sizes(some)

    def is_doubted(self, segment: str, end: int) -> bool:
        return self.is_short(segment, end) or segment in self.marked

    def is_short(self, segment: str, end: int) -> bool:
        return self._sizes[segment] < end


# Each lasts as long as its view, so that a new start looks at the store afresh.
_checks: WeakKeyDictionary[RunContext, SegmentCheck] = WeakKeyDictionary()


def must_fetch_in_full(
    context: WorkerContext, run_context: RunContext, stored: list[PageVersion], step: Callable[[], object]
) -> list[PageVersion]:
    """Those of these pages whose stored responses a run cannot rely on. Call it outside any transaction."""
    if not stored or not run_context.options.keep_bodies:
        return []
    try:
        if run_context not in _checks:
            _checks[run_context] = SegmentCheck(context.db, context.store, run_context.crawl)
        check = _checks[run_context]
        lost = check.doubted(stored, step)
    except UnavailableError:  # A needless download is the cheap mistake.
        return stored
    previous_run = run_context.run.number - 1
    found = {page.segment for page in lost if page.segment not in check.marked}
    note_damage(context.db, found, previous_run)
    check.marked.update(dict.fromkeys(found, previous_run))
    return lost


class Losses:
    """A tally of lost responses, with a few of them by name."""

    def __init__(self, store: Store | None, crawl: Crawl) -> None:
        self._store = store
        self._crawl = crawl
        self.count = 0
        self._old_versions = 0  # Among `count`.
        self.segments: set[str] = set()
        self._urls: list[str] = []

    def add(self, url: str, segment: str, *, is_current: bool = True) -> None:
        if not self._crawl.options.get("keep_bodies", True) or segment.startswith(self._folders_without_bodies):
            return
        if not is_current:
            self._old_versions += 1
        self.count += 1
        self.segments.add(segment)
        if len(self._urls) < _NAMED:
            self._urls.append(url)

    def describe(self, data: object) -> str:
        """What is missing, and the command that mends it. `data` is the data folder, if the user named one."""
        # Without --force, a start might only resume a run that has passed those pages.
        command = ["crawler", "crawl", "--name", self._crawl.name, "--force"]
        if data:
            command += ["--data", str(data)]
        urls = _some_of(self._urls, self.count)
        names = _some_of(sorted(self.segments)[:_NAMED], len(self.segments))
        sentences = [
            f"The store has lost {_responses(self.count)} of {self._crawl.name!r}: {urls}.",
            f"Missing or damaged: {names}.",
            f"Restore the store from a backup, or fetch again with `{shlex.join(command)}`.",
        ]
        if self._old_versions:
            sentences.append(f"That crawl gives up {_responses(self._old_versions)} that the site no longer gives.")
        return " ".join(sentences)

    def raise_if_any(self, outcome: str, data: object) -> None:
        """`outcome` says what was done all the same."""
        if self.count:
            raise LostResponsesError(f"{outcome} {self.describe(data)}")

    @cached_property
    def _folders_without_bodies(self) -> tuple[str, ...]:
        """Of the runs that had --no-keep-bodies, whose segments were removed on purpose."""
        history = []
        if self._store:
            with suppress(UsageError):  # A damaged manifest excuses nothing.
                history = manifests(self._store, self._crawl.uid)
        numbers = [each.run for each in history if not each.options.get("keep_bodies", True)]
        return tuple(f"{run_folder(self._crawl.uid, number)}/" for number in numbers)


def stored_responses(database: Database, crawl: Crawl) -> Iterator[list[StoredResponse]]:
    """Of every kept version of a crawl's pages and assets, in chunks."""
    last_whole = database.read(runs.last_whole, crawl.id)
    for rows in scans.urls(database, crawl.id, 500, (Kind.PAGE, Kind.ASSET)):
        by_ref = {row.url_id: row for row in rows}
        versions = database.read(pages.versions, by_ref, with_content=False)
        newest = {page.url_id: page.version for page in sorted(versions, key=lambda page: page.version)}
        found = []
        for page in versions:
            row = by_ref[page.url_id]
            is_current = page.until is None
            if not is_current and page.version == newest[page.url_id]:
                is_current = _is_still_given(row, page, last_whole)
            found.append(StoredResponse(row, page, is_current))
        yield found


def _is_still_given(row: UrlRow, page: PageVersion, last_whole: int) -> bool:
    """For a URL's last answer that is not a live page: an asset, a redirect, an error, or a page since removed."""
    if row.kind == Kind.PAGE and page.is_good:
        return False
    return row.run >= last_whole and row.state not in (State.FAILED, State.SKIPPED)


def find_losses(
    database: Database, store: Store, crawl: Crawl, matters: Callable[[StoredResponse], bool] = lambda _: True
) -> Losses:
    """Of the responses that the site still gives. Only segments that have been found damaged are read."""
    losses = Losses(store, crawl)
    if not crawl.options.get("keep_bodies", True):
        return losses
    check = SegmentCheck(database, store, crawl)
    extents = database.read(segments.extents, crawl.id)
    check.look_up(extents)
    if not any(check.is_doubted(name, end) for name, end in extents.items()):
        return losses
    for responses in stored_responses(database, crawl):
        urls = {each.page: each.row.url for each in responses if each.is_current and matters(each)}
        for page in check.doubted(urls):
            if check.is_short(page.segment, page.start + page.length) or not is_readable(store, page):
                losses.add(urls[page], page.segment)
    return losses


def is_readable(store: Store, page: PageVersion) -> bool:
    try:
        warc.read_response(store.get(page.segment, page.start, page.length) or b"")
    except ValueError:
        return False
    return True


def note_damage(database: Database, names: Collection[str], run: int) -> None:
    """So that the next crawl fetches those segments' pages in full. A reader may have no right to write."""
    if names:
        with suppress(UnavailableError):
            database.write(segments.mark_damaged, names, run)


def _responses(count: int) -> str:
    return "1 response" if count == 1 else f"{count:,} responses"


def _some_of(names: list[str], total: int) -> str:
    listed = ", ".join(names)
    return f"{listed} and {total - len(names):,} more" if total > len(names) else listed
