"""Tell the event log of pages that have been stored. Most edits wait, as only their site shows what they are."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from crawler.core.edits import Edit, Revision
from crawler.core.records import Event, UrlId, UrlRow
from crawler.core.runs import Run
from crawler.engine.pages.change_events import changed_event, edited_page, page_event
from crawler.models import edits as waiting_edits
from crawler.models import revisions
from crawler.models.edits import Waiting
from crawler.models.pages import PageVersion
from crawler.models.transaction import RunTransaction
from crawler.rules.edits.wording import parts_of


class _Edited(NamedTuple):
    row: UrlRow
    waiting: Waiting


class News:
    """Collects what one transaction has to say. Every page gets an event at once, for the log's consumers."""

    def __init__(self) -> None:
        self._events: list[Event] = []
        self._edited: list[_Edited] = []

    def add_reread(self, url_id: UrlId) -> None:
        self._events.append(Event(url_id))

    def add(
        self,
        row: UrlRow,
        old: PageVersion | None,
        new: PageVersion,
        edits: Sequence[Edit],
        calm_period: float | None = None,
        *,
        was_in_doubt: bool = False,
    ) -> None:
        """Note a good answer. `calm_period` is its interval if it turns out to have no edit of its own."""
        self._events.append(Event(row.url_id) if old else page_event(row, "added", new.title))
        if old and edits:
            page = replace(edited_page(row, old, new, edits), was_in_doubt=was_in_doubt)
            self._edited.append(_Edited(row, Waiting(page, new.version, calm_period)))

    def discard(self, url_id: UrlId) -> None:
        self._events = [event for event in self._events if event.url_id != url_id]
        self._edited = [edited for edited in self._edited if edited.row.url_id != url_id]

    def write(self, transaction: RunTransaction, url_ids: Collection[UrlId]) -> None:
        """Write the news of these URLs, whose versions have been stored."""
        transaction.events += [event for event in self._events if event.url_id in url_ids]
        made = {}
        to_wait = []
        for row, waiting in self._edited:
            if row.url_id not in url_ids:
                continue
            page = waiting.page
            made[row.url_id, waiting.version] = Revision(parts_of(page.edits))
            if _stands_alone(row, transaction.run):
                transaction.events.append(changed_event(page, page.edits))
            else:
                to_wait.append(waiting)

        revisions.save(transaction.db, made)
        waiting_edits.add(transaction.db, transaction.run.crawl_id, to_wait)
        transaction.leaves_edits |= bool(to_wait)


def _stands_alone(row: UrlRow, run: Run) -> bool:
    """A POST or a download is not built as its site's pages are. A --single page must not wait for a whole run."""
    is_single = row.via is not None and row.via.single
    return not row.is_site_page or (is_single and not run.plan.single)
