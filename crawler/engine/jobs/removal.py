"""Remove pages from a crawl: their live versions are retired, and the event log says why."""

from collections.abc import Callable, Mapping

from crawler.core.records import UrlId
from crawler.core.runs import Run
from crawler.engine.pages.change_events import page_event
from crawler.models import crawls, frontier, pages, removals
from crawler.models.database import Database
from crawler.models.transaction import RunTransaction
from crawler.store.base import Store
from crawler.store.manifests import Removal, put_removals

Commit = Callable[[Callable[[RunTransaction], object]], object]  # Does some work in a transaction of the run.

_PAGES_PER_TRANSACTION = 500


class PageRemover:
    """Removes pages. Given a store, it notes the removals there too, so that a rebuild repeats them."""

    def __init__(self, database: Database, commit: Commit, store: Store | None = None) -> None:
        self._database = database
        self._commit = commit
        self._store = store

    def remove_pending(self, crawl_id: int, site_id: int, *, held: bool) -> int:
        """Carry out a site's pending removals, either the held ones or the others. Returns their number."""
        total = 0
        while reasons := self._database.read(removals.of_site, crawl_id, site_id, _PAGES_PER_TRANSACTION, held=held):
            total += self.remove(reasons, if_pending=True)
        return total

    def remove(self, reasons: Mapping[UrlId, str], *, if_pending: bool) -> int:
        """Do `retire_pages` in a transaction, and give the number of pages removed."""
        attempts: list[tuple[Run, list[Removal]]] = []

        def write(transaction: RunTransaction) -> None:
            removed = retire_pages(transaction, reasons, if_pending=if_pending)
            attempts.append((transaction.run, removed))

        self._commit(write)
        run, removed = attempts[-1]  # A transaction may be tried more than once, and the last counts.

        if self._store and removed and not run.is_rebuilding:
            crawl = self._database.read(crawls.get, run.crawl_id)
            if crawl:
                put_removals(self._store, crawl.uid, run.number, removed)
        return len(removed)


def retire_pages(transaction: RunTransaction, reasons: Mapping[UrlId, str], *, if_pending: bool) -> list[Removal]:
    """Remove these pages, each for its reason, and give those that were live.

    With `if_pending`, a page stays unless its removal is still pending, because it may have come back meanwhile.
    """
    db = transaction.db
    pending = removals.take(db, transaction.run.crawl_id, reasons)
    url_ids = pending if if_pending else reasons
    live = pages.live(db, url_ids, with_content=False)
    retired = pages.retire(db, list(live.values()), transaction.run.number)

    removed = []
    for row in frontier.read(db, retired):
        reason = reasons[row.url_id]
        title = live[row.url_id].title
        transaction.events.append(page_event(row, "removed", title, reason))
        removed.append(Removal(url=row.url, reason=reason, at=db.now, key=row.url_id.key if row.request else None))
    return removed
