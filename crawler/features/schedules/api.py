"""Declare crawls from a file, and take their schedules away."""

import os
from contextlib import closing

from msgspec.structs import replace
from typing_extensions import TypedDict

from crawler.api.lookup import Data, open_crawl
from crawler.api.status import Status, status_of
from crawler.core.errors import UsageError
from crawler.core.notes import Cause, Note
from crawler.core.options import BUDGETS
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.core.states import RunState
from crawler.engine.context import find_store
from crawler.engine.runs.manifest import record_start
from crawler.features.schedules.crawl_file import read_declarations
from crawler.features.schedules.declarations import declare
from crawler.features.search.publication import wait_for_index
from crawler.models import cluster, crawls, runs
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.models.session import Session

_SCHEDULE_OPTIONS = ("every", "at", *BUDGETS)  # A crawl keeps budgets only while it has a schedule.


class Applied(TypedDict):
    """How many of a file's crawls were new, changed and the same, and whether anything is up to start them."""

    new: int
    changed: int
    same: int
    has_scheduler: bool


def apply(file: str | os.PathLike[str], *, data: Data = None) -> Applied:
    """Declare the crawls of a TOML or YAML file. Each gets exactly those options, and a new one is due at once."""
    submissions = read_declarations(file)
    settings = Settings.load(data)

    applied = Applied(new=0, changed=0, same=0, has_scheduler=False)
    with closing(open_database(settings)) as database:
        for declared in declare(database, submissions, is_local=not settings.redis_url):
            applied[declared.outcome] += 1
            if declared.outcome == "changed":
                _update_store_and_index(settings, database, declared.crawl, declared.run)
        applied["has_scheduler"] = database.read(cluster.is_anyone_up)
    return applied


def unschedule(name: str | None = None, *, data: Data = None) -> Status:
    """Take a crawl's schedule away, and start nothing."""
    with open_crawl(name, data, only_if_sole=True) as (settings, database, crawl, run):
        crawl, run = database.write(_drop_schedule, crawl, run)
        _update_store_and_index(settings, database, crawl, run)
        return database.read(status_of, settings, crawl, run)


def _drop_schedule(db: Session, crawl: Crawl, run: Run) -> tuple[Crawl, Run]:
    crawl = crawls.get(db, crawl.id, lock=True) or crawl
    if crawl.next_at is None:
        raise UsageError(f"{crawl.name!r} has no schedule.")
    options = {name: value for name, value in crawl.options.items() if name not in _SCHEDULE_OPTIONS}
    crawl = replace(crawl, options=options, next_at=None)
    crawls.save(db, crawl, started_at=None)

    run = runs.latest(db, crawl.id) or run
    if run.state == RunState.SCHEDULED:
        run = runs.change(db, run.id, note=Note(Cause.UNSCHEDULED))
    return crawl, run


def _update_store_and_index(settings: Settings, database: Database, crawl: Crawl, run: Run) -> None:
    """Bring them into line with the crawl's changed options."""
    if run.state == RunState.SCHEDULED:  # It has nothing in either yet.
        return
    record_start(find_store(settings, database), crawl, run, database.now())
    if run.is_local:
        wait_for_index(settings, database, run)
