"""Find the stored responses that the database points to and the store no longer has."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from crawler.core.errors import LostResponsesError, UnavailableError, UsageError
from crawler.core.records import UrlRow
from crawler.core.states import Kind, State
from crawler.engine.context import WorkerContext
from crawler.engine.pages.segment_check import SegmentCheck
from crawler.engine.run_context import RunContext
from crawler.models import pages, runs, scans, segments
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.store import warc
from crawler.store.base import Store, run_folder
from crawler.store.manifests import manifests

_MOST_NAMED = 3  # URLs, and segments, in one message.
_URLS_PER_CHUNK = 500


class StoredResponse(NamedTuple):
    """The record of one version of a page or an asset."""

    row: UrlRow
    page: PageVersion
    is_current: bool  # The site still gives it, so a crawl can fetch it again.


def must_fetch_in_full(
    context: WorkerContext, run_context: RunContext, stored: list[PageVersion], step: Callable[[], object]
) -> list[PageVersion]:
    """Those of these pages whose stored responses a run cannot rely on. Call it outside any transaction."""
    if not stored or not run_context.options.keep_bodies:
        return []
    try:
        check = run_context.segment_check or SegmentCheck(context.db, context.store, run_context.crawl)
        run_context.segment_check = check
        lost = check.doubted(stored, step)
    except UnavailableError:  # A needless download is the cheap mistake.
        return stored

    previous_run = run_context.run.number - 1
    check.mark_damaged({page.segment for page in lost}, previous_run)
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
        """Count a lost response, unless it was never meant to be kept."""
        if not keeps_bodies(self._crawl.options) or segment.startswith(self._folders_without_bodies):
            return
        if not is_current:
            self._old_versions += 1
        self.count += 1
        self.segments.add(segment)
        if len(self._urls) < _MOST_NAMED:
            self._urls.append(url)

    def describe(self, data: object) -> str:
        """What is missing, and the command that mends it. `data` is the data folder, if the user named one."""
        # Without --force, a start might only resume a run that has passed those pages.
        command = ["crawler", "crawl", "--name", self._crawl.name, "--force"]
        if data:
            command += ["--data", str(data)]
        urls = _some_of(self._urls, self.count)
        names = _some_of(sorted(self.segments)[:_MOST_NAMED], len(self.segments))
        sentences = [
            f"The store has lost {_responses(self.count)} of {self._crawl.name!r}: {urls}.",
            f"Missing or damaged: {names}.",
            f"Restore the store from a backup, or fetch again with `{shlex.join(command)}`.",
        ]
        if self._old_versions:
            sentences.append(f"That crawl gives up {_responses(self._old_versions)} that the site no longer gives.")
        return " ".join(sentences)

    def raise_if_any(self, outcome: str, data: object) -> None:
        """Raise LostResponsesError if anything is lost. `outcome` says what was done all the same."""
        if self.count:
            raise LostResponsesError(f"{outcome} {self.describe(data)}")

    @cached_property
    def _folders_without_bodies(self) -> tuple[str, ...]:
        """The folders of the runs that had --no-keep-bodies, whose segments were removed on purpose."""
        history = []
        if self._store:
            with suppress(UsageError):  # A damaged manifest excuses nothing.
                history = manifests(self._store, self._crawl.uid)
        numbers = [manifest.run for manifest in history if not keeps_bodies(manifest.options)]
        return tuple(f"{run_folder(self._crawl.uid, number)}/" for number in numbers)


def stored_responses(database: Database, crawl: Crawl) -> Iterator[list[StoredResponse]]:
    """The record of every kept version of a crawl's pages and assets, in chunks."""
    last_whole = database.read(runs.last_whole, crawl.id)
    for rows in scans.urls(database, crawl.id, _URLS_PER_CHUNK, kinds=(Kind.PAGE, Kind.ASSET)):
        rows_by_id = {row.url_id: row for row in rows}
        versions = database.read(pages.versions, rows_by_id, with_content=False)
        oldest_first = sorted(versions, key=lambda page: page.version)
        newest = {page.url_id: page.version for page in oldest_first}

        responses = []
        for page in versions:
            row = rows_by_id[page.url_id]
            is_current = page.until is None
            if not is_current and page.version == newest[page.url_id]:
                is_current = _is_still_given(row, page, last_whole)
            responses.append(StoredResponse(row, page, is_current))
        yield responses


def _is_still_given(row: UrlRow, page: PageVersion, last_whole: int) -> bool:
    """Whether a crawl would fetch again a URL's last answer that is not live, such as an asset or a redirect."""
    was_removed = row.kind == Kind.PAGE and page.is_good
    if was_removed:
        return False
    return row.run >= last_whole and row.state not in (State.FAILED, State.SKIPPED)


def find_losses(
    database: Database, store: Store, crawl: Crawl, matters: Callable[[StoredResponse], bool] = lambda _: True
) -> Losses:
    """Find the lost responses that the site still gives. Only segments that have been found damaged are read."""
    losses = Losses(store, crawl)
    if not keeps_bodies(crawl.options):
        return losses

    # Nearly always every segment is whole, and no page need be looked at.
    check = SegmentCheck(database, store, crawl)
    extents = database.read(segments.extents, crawl.id)
    check.look_up(extents)
    if not any(check.is_doubted(name, end) for name, end in extents.items()):
        return losses

    for responses in stored_responses(database, crawl):
        urls = {response.page: response.row.url for response in responses if response.is_current and matters(response)}
        for page in check.doubted(urls):
            if check.is_short(page.segment, page.start + page.length) or not is_readable(store, page):
                losses.add(urls[page], page.segment)
    return losses


def keeps_bodies(options: Mapping[str, object]) -> bool:
    """Whether these stored options, of a crawl or a manifest, leave --keep-bodies on."""
    return bool(options.get("keep_bodies", True))


def is_readable(store: Store, page: PageVersion) -> bool:
    """Whether the store has a page's record, undamaged."""
    try:
        warc.read_response(store.get(page.segment, page.start, page.length) or b"")
    except ValueError:
        return False
    return True


def _responses(count: int) -> str:
    return "1 response" if count == 1 else f"{count:,} responses"


def _some_of(names: list[str], total: int) -> str:
    listed = ", ".join(names)
    unlisted = total - len(names)
    return f"{listed} and {unlisted:,} more" if unlisted > 0 else listed
