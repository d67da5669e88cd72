"""Read stored crawls. These work on a running crawl too."""

from collections.abc import Collection
from contextlib import closing

from crawler.api.lookup import Data, find, has_database, open_crawl
from crawler.api.status import Status, status_of, statuses_of
from crawler.api.why import Explanation, explain
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.core.states import Seeded
from crawler.models import crawls, seeds, sites
from crawler.models.crawls import Crawl
from crawler.models.schema import open_database
from crawler.models.session import Session
from crawler.rules.seeds import read_seed


def status(name: str | None = None, *, data: Data = None) -> Status:
    """How a crawl's latest run stands. The default is the latest crawl."""
    with open_crawl(name, data) as (settings, database, crawl, run):
        return database.read(status_of, settings, crawl, run)


def list_crawls(*, data: Data = None) -> list[Status]:
    """The status of every crawl, the latest first."""
    settings = Settings.load(data)
    if not has_database(settings):
        return []

    def read(db: Session) -> list[Status]:
        return statuses_of(db, settings, _every_crawl(db, database.name))

    with closing(open_database(settings)) as database:
        return database.read(read)


def why(url: str, name: str | None = None, *, data: Data = None) -> list[Explanation]:
    """What became of a URL: in the named crawl, or in all that know it, or else in the likeliest one."""
    resolved = read_seed(url)

    def read(db: Session) -> list[Explanation]:
        if name:
            return explain(db, found.crawl, url, resolved)
        explanations = []
        for crawl, _ in _every_crawl(db, found.database.name):
            explanations += explain(db, crawl, url, resolved)
        return _most_relevant(explanations)

    with open_crawl(name, data) as found:
        return found.database.read(read)


def seeded_origins(name: str, origins: Collection[str], *, data: Data = None) -> set[str]:
    """Those of `origins` that the crawl has seeds on."""

    def read(db: Session) -> set[str]:
        site_ids = sites.find(db, found.crawl.id, origins).values()
        known = sites.get(db, site_ids).values()
        given = {site.origin for site in known if site.seeded == Seeded.GIVEN}
        return seeds.roots_among(db, found.crawl.id, given)  # A site is marked until the run after its seed's drop.

    with open_crawl(name, data) as found:
        return found.database.read(read)


def _every_crawl(db: Session, database_name: str) -> list[tuple[Crawl, Run]]:
    return [find(db, database_name, name) for name in crawls.names(db)]


def _most_relevant(explanations: list[Explanation]) -> list[Explanation]:
    """Those from crawls that know the URL. Failing that, the first whose scope holds it, or else the very first."""
    known = [explanation for explanation in explanations if explanation["state"]]
    if known:
        return known
    in_scope = [explanation for explanation in explanations if explanation["reason"] != "scope"]
    return in_scope[:1] or explanations[:1]
