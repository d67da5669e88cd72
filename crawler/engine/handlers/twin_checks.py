"""Compare a `www.` twin's copy of a seed's page with the seed's own."""

from crawler.core.records import UrlId, UrlRow
from crawler.core.states import Job
from crawler.engine.run_context import RunContext
from crawler.models import batches, crawls, pages, runs, sites, twins
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.twins import is_same_page, moved_to
from crawler.rules.urls import host_of, is_web, key_of, origin_of


def compare(database: Database, run_context: RunContext, row: UrlRow, title: str | None, text: str) -> None:
    seed_page = database.read(_seed_page, run_context, row)
    is_same = seed_page is not None and is_same_page(title, text, seed_page.title, seed_page.read_text())
    _decide(database, run_context, row, is_same=is_same)


def settle_by_redirect(database: Database, run_context: RunContext, row: UrlRow, target: str) -> bool:
    """False if the twin only sends us to another of its own addresses, which is then to be asked."""
    assert row.via and row.via.twin
    twin, seed_url = row.via.twin
    origin = origin_of(target) if is_web(target) else ""
    if host_of(origin) == host_of(twin):
        return False
    _decide(database, run_context, row, is_same=host_of(origin) == host_of(origin_of(seed_url)))
    return True


def _decide(database: Database, run_context: RunContext, row: UrlRow, *, is_same: bool) -> None:
    """In a transaction of its own, as a seed's move is, and safe to do twice."""
    assert row.via and row.via.twin
    twin, seed_url = row.via.twin
    home = origin_of(seed_url) if is_same else None

    def write(db: Session) -> None:
        site = sites.get(db, sites.create(db, run_context.crawl.id, {twin: None}).values()).popitem()[1]
        if site.compared and site.twin_of == home:
            return
        twins.record(db, site.id, home)
        if is_same:  # A page may redirect to its twin.
            crawls.add_roots(db, run_context.crawl.id, [moved_to(seed_url, twin)])
        runs.change(db, run_context.run.id, widened_at=db.now)
        transaction = RunTransaction(db, run_context.run)
        batches.add(
            transaction, Job.RELINK, _refs(db, run_context, seed_url)
        )  # The others wait until the queue has run dry.
        transaction.close()

    database.write(write)


def _seed_page(db: Session, run_context: RunContext, row: UrlRow) -> pages.PageVersion | None:
    assert row.via and row.via.twin
    return next(iter(pages.latest(db, _refs(db, run_context, row.via.twin[1])).values()), None)


def _refs(db: Session, run_context: RunContext, url: str) -> list[UrlId]:
    return [UrlId(site, key_of(url)) for site in sites.find(db, run_context.crawl.id, [origin_of(url)]).values()]
