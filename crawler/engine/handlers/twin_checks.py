"""Compare a `www.` twin's copy of a seed's page with the seed's own."""

from crawler.core.records import UrlId, UrlRow
from crawler.core.states import Job
from crawler.engine.run_context import RunContext
from crawler.models import batches, pages, runs, sites, twins
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.models.seed_owners import extend_roots
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.twins import is_same_page, moved_to
from crawler.rules.urls import host_of, is_web, key_of, origin_of


class TwinComparison:
    """Reaches the verdict on one twin from the answer to its `row`.

    The verdict is recorded in a transaction of its own, as a seed's redirect is, and that is safe to do twice.
    """

    def __init__(self, database: Database, run_context: RunContext, row: UrlRow) -> None:
        assert row.via and row.via.twin
        self._twin, self._seed_url = row.via.twin
        self._home = origin_of(self._seed_url)
        self._database = database
        self._run = run_context.run

    def by_page(self, title: str | None, text: str) -> None:
        """Decide by the page that the twin gave."""
        seed_page = self._database.read(self._seed_page)
        is_same = seed_page is not None and is_same_page(title, text, seed_page.title, seed_page.read_page_text())
        self._database.write(self._record, is_same=is_same)

    def by_redirect(self, target: str) -> bool:
        """Decide by where the twin redirects. Returns False if that is to itself, so that the target must be asked."""
        target_origin = origin_of(target) if is_web(target) else ""
        target_host = host_of(target_origin)
        if target_host == host_of(self._twin):
            return False
        self._database.write(self._record, is_same=target_host == host_of(self._home))
        return True

    def _record(self, db: Session, *, is_same: bool) -> None:
        run = self._run
        twin_of = self._home if is_same else None
        site_id = sites.create(db, run.crawl_id, {self._twin: None})[self._twin]
        site = sites.get(db, [site_id])[site_id]
        if is_same:  # A page may redirect to its twin.
            extend_roots(db, run.crawl_id, source=self._seed_url, target=moved_to(self._seed_url, self._twin))
        if site.compared and site.twin_of == twin_of:
            return

        twins.record(db, site_id, twin_of)

        # The seed's links are enqueued again at once. Those of other pages wait until the queue has run dry.
        runs.change(db, run.id, widened_at=db.now)
        transaction = RunTransaction(db, run)
        batches.add(transaction, Job.RELINK, self._seed_ids(db))
        transaction.close()

    def _seed_page(self, db: Session) -> PageVersion | None:
        stored = pages.latest(db, self._seed_ids(db))
        return next(iter(stored.values()), None)

    def _seed_ids(self, db: Session) -> list[UrlId]:
        """The id of the seed's page, or nothing if the crawl lacks its site."""
        site_ids = sites.find(db, self._run.crawl_id, [self._home]).values()
        return [UrlId(site_id, key_of(self._seed_url)) for site_id in site_ids]
