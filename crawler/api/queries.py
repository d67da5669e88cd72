"""Read stored crawls. These work on a running crawl too."""

from contextlib import closing

from crawler.api.lookup import Data, find, finding, has_database
from crawler.api.status import Status, status_of
from crawler.api.why import Explanation, explain
from crawler.core.settings import Settings
from crawler.models.crawls import names
from crawler.models.schema import open_database
from crawler.models.session import Session
from crawler.rules.urls import read_seed


def status(name: str | None = None, *, data: Data = None) -> Status:
    """How a crawl's latest run stands. The default is the latest crawl."""
    with finding(name, data) as found:
        return found.database.read(status_of, found.settings, found.crawl, found.run)


def list_crawls(*, data: Data = None) -> list[Status]:
    """The status of every crawl, the latest first."""
    if not has_database(settings := Settings.load(data)):
        return []
    with closing(open_database(settings)) as database:
        return database.read(lambda db: [status_of(db, settings, *find(db, database.name, name)) for name in names(db)])


def why(url: str, name: str | None = None, *, data: Data = None) -> list[Explanation]:
    """What became of a URL: in the named crawl, or in all that know it, or else in the likeliest one."""
    resolved = read_seed(url)

    def explain_all(db: Session) -> list[Explanation]:
        chosen = [found.crawl] if name else [find(db, found.database.name, each)[0] for each in names(db)]
        answers = [explain(db, crawl, url, resolved) for crawl in chosen]
        in_scope = [answer for answer in answers if answer["reason"] != "scope"]
        return [answer for answer in answers if answer["state"]] or (in_scope or answers)[:1]

    with finding(name, data) as found:
        return found.database.read(explain_all)
