"""The tasks. Each calls a plain function, and is safe to run twice."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

from celery import Task, states, uuid
from celery.result import EagerResult

from crawler.bus import broker
from crawler.bus.celery_app import REDIS_URL, app, check_peers, redis_bus
from crawler.core import logs
from crawler.core.credentials import masked
from crawler.core.errors import CrawlerError, UnavailableError
from crawler.core.settings import Settings, without_password
from crawler.core.states import Stage
from crawler.engine.context import WorkerContext
from crawler.engine.downloader import loop as fetch_stage
from crawler.engine.parser import loop as parse_stage
from crawler.engine.runs import start as start_stage
from crawler.engine.runs.submission import Submission, submit
from crawler.extensions import EXTENSIONS
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.tasks import process

log = logging.getLogger(__name__)
_SEEDS_SHOWN = 3


class _Start(Task):  # type: ignore[misc]
    """Checks its arguments and reads their files where it is called, and keeps secrets out of Flower.

    A caller that has the database starts the crawl there. Its message then only wakes the workers and gives the name.
    """

    def apply_async(self, args: Any = None, kwargs: Any = None, *rest: Any, **options: Any) -> Any:
        arguments = dict(kwargs or {})
        # These two come from a worker that is trying again.
        if "_recorded" in arguments:
            return super().apply_async(args, arguments, *rest, **options)
        if "_checked" in arguments:
            submission = Submission(seeds=args[0], **arguments["_checked"])
        else:
            submission = _check(args or (), arguments)
        broker.check(REDIS_URL)
        if not broker.has_workers(REDIS_URL):
            log.warning("No worker uses %s yet, so the crawl waits there for one.", without_password(REDIS_URL))
        options |= _for_flower(submission)

        settings = Settings.load()
        is_for_later = options.get("countdown") or options.get("eta")
        if is_for_later or not settings.database_url:
            return super().apply_async([list(submission.seeds)], {"_checked": _packed(submission)}, *rest, **options)

        _record(settings, submission)
        try:
            return super().apply_async([], {"_recorded": submission.name}, *rest, **options)
        except Exception as error:  # Whatever failed, a caller that was told so would start the crawl a second time.
            log.warning("%s has been started, but Redis did not take its wake-up: %s", submission.name, error)
            return EagerResult(options.get("task_id") or uuid(), submission.name, states.SUCCESS)


def _check(args: Sequence[Any], arguments: dict[str, Any]) -> Submission:
    if len(args) > 1:
        raise TypeError("crawler.start takes one URL or a list of them, and then options by name")
    urls = args[0] if args else arguments.pop("url", None)
    return submit(urls, arguments)


def _packed(submission: Submission) -> dict[str, Any]:
    names = ("name", "options", "reset", "cookies", "ca_pem", "single", "force")
    return {name: getattr(submission, name) for name in names}


def _for_flower(submission: Submission) -> dict[str, str]:
    seeds = list(islice(submission.seeds, _SEEDS_SHOWN + 1))
    more = "..." if len(seeds) > _SEEDS_SHOWN else ""
    options = {"name": submission.name, **masked(submission.options)}
    return {"argsrepr": repr(seeds[:_SEEDS_SHOWN]) + more, "kwargsrepr": repr(options)}


def _record(settings: Settings, submission: Submission) -> None:
    with closing(open_database(settings)) as database:
        check_peers(redis_bus(settings), database, is_worker=False)
        _start_in(database, submission)


def _start_in(database: Database, submission: Submission) -> str:
    started = start_stage.start(database, submission, is_local=False)
    logs.about(started.crawl.name, logging.INFO, f"{started.how} run {started.run.number}")
    return started.crawl.name


@app.task(  # type: ignore[untyped-decorator]
    name="crawler.start",
    base=_Start,
    ignore_result=False,
    throws=(CrawlerError,),
    autoretry_for=(UnavailableError,),  # This message may have no row behind it, so it must not be dropped.
    max_retries=None,
    default_retry_delay=5,
)
def start(
    url: str | Iterable[str] | None = None,
    _checked: dict[str, Any] | None = None,
    _recorded: str | None = None,
    **options: Any,
) -> str:
    """Start a crawl of one URL or many on the cluster. The result is the crawl's name."""
    if _recorded:
        name = _recorded
    else:
        submission = Submission(seeds=url or (), **_checked) if _checked else submit(url, options)
        name = _start_in(process.context().db, submission)
    process.context().bus.notify(Stage.PARSE)
    return name


@app.task(name="crawler.fetch")  # type: ignore[untyped-decorator]
def fetch() -> dict[str, Any]:
    return _turn(partial(fetch_stage.fetch, extensions=EXTENSIONS), "fetched")


@app.task(name="crawler.parse")  # type: ignore[untyped-decorator]
def parse() -> dict[str, Any]:
    return _turn(partial(parse_stage.parse, extensions=EXTENSIONS), "parsed")


@app.task(name="crawler.render")  # type: ignore[untyped-decorator]
def render() -> dict[str, Any]:
    from crawler.engine.parser import render as render_stage

    return _turn(render_stage.render, "rendered")


def _turn(stage: Callable[[WorkerContext], dict[str, int]], verb: str) -> dict[str, Any]:
    try:
        return {verb: stage(process.context())}
    except CrawlerError as error:  # Upkeep sends another wake-up for as long as there is work.
        log.error("%s", error)
        return {"error": str(error)}
