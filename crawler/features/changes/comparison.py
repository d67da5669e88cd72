"""Compare a site as two runs left it, from the versions of its pages."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from msgspec import json
from msgspec.structs import replace

from crawler.core.edits import Revision
from crawler.core.records import Event, UrlRow
from crawler.core.results import Change
from crawler.engine.pages.change_events import changed_event, edited_page, page_event, shared_event
from crawler.engine.pages.changes import edits_between
from crawler.features.changes.feed import as_change
from crawler.features.changes.readings import Rereader
from crawler.models import pages, revisions, scans
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.rules.edits.new_entries import news_mark, with_news
from crawler.rules.edits.sites import Counts, EditedPage, Judge, SharedChanges

_URLS_PER_CHUNK = 500
_MOST_IN_MEMORY = 8_000_000  # Bytes of one site's edits.


class _Pair(NamedTuple):
    """What a URL had at the ends of the two runs."""

    row: UrlRow
    old: PageVersion | None
    new: PageVersion | None
    revisions: list[Revision]  # Of the versions from the old to the new.


def compare_runs(
    database: Database, crawl_id: int, old_run: int, new_run: int, rereader: Rereader, *, each_page: bool = False
) -> Iterator[Change]:
    """The pages that were added, changed or removed between the ends of the runs with these numbers."""
    chunks = (database.read(_pairs, rows, old_run, new_run) for rows in scans.urls(database, crawl_id, _URLS_PER_CHUNK))
    for _, pairs in groupby(chain.from_iterable(chunks), key=lambda pair: pair.row.url_id.site):
        with SpooledTemporaryFile(_MOST_IN_MEMORY) as spool:
            for event, at in _SiteComparison(spool, rereader, each_page=each_page).events(pairs):
                yield as_change(event, cursor=None, run=new_run, at=at)


def _pairs(db: Session, rows: list[UrlRow], old_run: int, new_run: int) -> list[_Pair]:
    url_ids = [row.url_id for row in rows]
    before = pages.as_of(db, url_ids, old_run, with_content=False)
    after = pages.as_of(db, url_ids, new_run, with_content=False)

    # Content is read only for the pages that differ.
    revised = [url_id for url_id in before.keys() & after.keys() if before[url_id].version != after[url_id].version]
    before |= pages.as_of(db, revised, old_run)
    after |= pages.as_of(db, revised, new_run)

    spans = {url_id: sorted((before[url_id].version, after[url_id].version)) for url_id in revised}
    between = revisions.between(db, spans)
    return [_Pair(row, before.get(row.url_id), after.get(row.url_id), between.get(row.url_id, [])) for row in rows]


class _SiteComparison:
    """Weighs one site's edits as its runs did, by what they noted of each version."""

    def __init__(self, spool: IO[bytes], rereader: Rereader, *, each_page: bool) -> None:
        self._spool = spool
        self._rereader = rereader
        self._each_page = each_page
        self._compared: Counter[str | None] = Counter()
        self._known_as_shared: set[int] = set()

    def events(self, pairs: Iterable[_Pair]) -> Iterator[tuple[Event, float | None]]:
        """Each with its time, if that is known."""
        for row, old, new, between in pairs:
            if new and not old:
                yield page_event(row, "added", new.title), new.changed_at
            elif old and not new:
                yield page_event(row, "removed", old.title), None
            elif old and new:
                self._compared[new.content_type] += 1
                page = self._edited(row, old, new, between)
                if page and row.is_site_page:
                    self._spool.write(json.encode(page) + b"\n")
                elif page:
                    yield changed_event(page, page.edits), page.changed_at
        yield from self._events_of_edits()

    def _edited(self, row: UrlRow, old: PageVersion, new: PageVersion, between: list[Revision]) -> EditedPage | None:
        if old.version == new.version:
            return None
        old, new = self._rereader.in_one_reading(old, new)
        varying = {slot for revision in between for slot in revision.varying}
        shared = {mark for revision in between for mark in revision.shared}
        self._known_as_shared |= shared

        page = edited_page(row, old, new, edits_between(row.url, old, new))
        page = with_news(page, is_news=lambda edit: news_mark(edit) in shared)
        edits = [edit for edit in page.edits if not edit.is_in(varying)]
        return replace(page, edits=edits) if edits else None

    def _pages(self) -> Iterator[EditedPage]:
        self._spool.seek(0)
        return (json.decode(line, type=EditedPage) for line in self._spool)

    def _events_of_edits(self) -> Iterator[tuple[Event, float]]:
        counts = Counts(self._pages(), self._compared)
        judge = Judge(self._pages, counts.shared(self._known_as_shared), varying_slot=lambda _: None)
        shared = SharedChanges()
        for page in self._pages():
            edits = judge.sort(page)
            if edits.own:
                yield changed_event(page, edits.own), page.changed_at
            if self._each_page:
                yield from ((changed_event(page, group), page.changed_at) for group in edits.shared.values())
            else:
                shared.add(page, edits)
        yield from ((shared_event(change), change.example.changed_at) for change in shared)
