"""Read stored crawls. These work on a running crawl too."""

from collections.abc import Collection
from contextlib import closing

from crawler.api.lookup import Data, find, has_database, open_crawl
from crawler.api.status import Status, status_of, statuses_of
from crawler.api.why import Answer, Explanation, explain
from crawler.core.errors import UsageError
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.core.states import Seeded
from crawler.models import crawls, seeds, sites
from crawler.models.crawls import Crawl
from crawler.models.schema import open_database
from crawler.models.session import Session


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
    """What became of a URL or a path: in the named crawl, or in all that know it, or else in the likeliest one."""
    if name:
        return [answer.explanation for answer in answers(url, name, data=data)]

    def read(db: Session) -> list[Explanation]:
        explanations = []
        faults = []
        for crawl, run in _every_crawl(db, found.database.name):
            try:
                explanations += [answer.explanation for answer in _answers(db, found.settings, crawl, run, url)]
            except UsageError as error:  # A path may mean something in one crawl, and nothing in another.
                faults.append(error)
        if not explanations:
            raise faults[0]
        return _most_relevant(explanations)

    with open_crawl(name, data) as found:
        return found.database.read(read)


def answers(url: str, name: str, *, data: Data = None) -> list[Answer]:
    """What became of a URL in one crawl, with the remedies as values."""
    with open_crawl(name, data) as (settings, database, crawl, run):
        return database.read(_answers, settings, crawl, run, url)


def seeded_origins(name: str, origins: Collection[str], *, data: Data = None) -> set[str]:
    """Those of `origins` that the crawl has seeds on."""

    def read(db: Session) -> set[str]:
        site_ids = sites.find(db, found.crawl.id, origins).values()
        known = sites.get(db, site_ids).values()
        given = {site.origin for site in known if site.seeded == Seeded.GIVEN}
        return seeds.roots_among(db, found.crawl.id, given)  # A site is marked until the run after its seed's drop.

    with open_crawl(name, data) as found:
        return found.database.read(read)


def _answers(db: Session, settings: Settings, crawl: Crawl, run: Run, url: str) -> list[Answer]:
    return explain(db, crawl, url, run_state=status_of(db, settings, crawl, run)["state"])


def _every_crawl(db: Session, database_name: str) -> list[tuple[Crawl, Run]]:
    return [find(db, database_name, name) for name in crawls.names(db)]


def _most_relevant(explanations: list[Explanation]) -> list[Explanation]:
    """Those from crawls that know the URL. Failing that, the first whose scope holds it, or else the very first."""
    known = [explanation for explanation in explanations if explanation["state"]]
    if known:
        return known
    in_scope = [explanation for explanation in explanations if explanation["reason"] != "scope"]
    return in_scope[:1] or explanations[:1]
