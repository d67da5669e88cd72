"""Declare crawls from a file, and take their schedules away."""

import os
from collections import Counter
from contextlib import closing

from msgspec.structs import replace
from typing_extensions import TypedDict

from crawler.api.lookup import Data, Found, finding
from crawler.api.status import Status, status_of
from crawler.core.errors import UsageError
from crawler.core.notes import Cause, Note
from crawler.core.options import BUDGETS
from crawler.core.settings import Settings
from crawler.core.states import RunState
from crawler.engine.context import find_store
from crawler.engine.runs.start import record_start
from crawler.engine.runs.submission import read_declarations
from crawler.features.schedules.declarations import declare
from crawler.features.search.publication import await_indexing
from crawler.models import cluster, crawls, runs
from crawler.models.schema import open_database
from crawler.models.session import Session


class Applied(TypedDict):
    new: int
    changed: int
    same: int
    has_scheduler: bool


def apply(file: str | os.PathLike[str], *, data: Data = None) -> Applied:
    """Declare the crawls of a TOML or YAML file. Each gets exactly those options, and a new one is due at once."""
    submissions, settings, outcomes = read_declarations(file), Settings.load(data), Counter[str]()
    with closing(open_database(settings)) as database:
        for outcome, crawl, run in declare(database, submissions, is_local=not settings.redis_url):
            outcomes[outcome] += 1
            if outcome == "changed":
                _record(Found(settings, database, crawl, run))
        is_up = database.read(cluster.is_anyone_up)
    return Applied(new=outcomes["new"], changed=outcomes["changed"], same=outcomes["same"], has_scheduler=is_up)


def unschedule(name: str | None = None, *, data: Data = None) -> Status:
    """Take a crawl's schedule away, and start nothing."""

    def write(db: Session) -> Found:
        crawl = crawls.get(db, found.crawl.id, lock=True) or found.crawl
        if crawl.next_at is None:
            raise UsageError(f"{crawl.name!r} has no schedule.")
        options = {name: value for name, value in crawl.options.items() if name not in ("every", "at", *BUDGETS)}
        crawls.save(db, crawl := replace(crawl, options=options, next_at=None), None)
        run = runs.latest(db, crawl.id) or found.run
        if run.state == RunState.SCHEDULED:
            run = runs.change(db, run.id, note=Note(Cause.UNSCHEDULED))
        return found._replace(crawl=crawl, run=run)

    with finding(name, data, only_if_sole=True) as found:
        _record(found := found.database.write(write))
        return found.database.read(status_of, found.settings, found.crawl, found.run)


def _record(found: Found) -> None:
    """Bring the store and the index into line with changed options."""
    settings, database, crawl, run = found
    if run.state == RunState.SCHEDULED:
        return
    record_start(find_store(settings, database), crawl, run, database.now())
    if run.is_local:
        await_indexing(settings, database, run)
