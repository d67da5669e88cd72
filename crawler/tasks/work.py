"""The tasks. Each calls a plain function, and is safe to run twice."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from celery import Task

from crawler.bus import broker
from crawler.core import logs
from crawler.core.credentials import masked
from crawler.core.errors import CrawlerError, UnavailableError
from crawler.core.settings import without_password
from crawler.core.states import Stage
from crawler.stages import start as start_stage
from crawler.stages.context import Context
from crawler.stages.fetch import loop as fetch_stage
from crawler.stages.parse import loop as parse_stage
from crawler.stages.submission import Submission, submit
from crawler.tasks import process
from crawler.tasks.celery_app import REDIS_URL, app

log = logging.getLogger(__name__)


class _Start(Task):  # type: ignore[misc]
    """Checks its arguments and reads their files where it is called, and keeps secrets out of Flower."""

    def apply_async(self, args: Any = None, kwargs: Any = None, *rest: Any, **options: Any) -> Any:
        arguments = dict(kwargs or {})
        if "_checked" not in arguments:
            if len(args or ()) > 1:
                raise TypeError("crawler.start takes one URL or a list of them, and then options by name")
            checked = submit(args[0] if args else arguments.pop("url", None), arguments)
            files = {"cookies": checked.cookies, "ca_pem": checked.ca_pem}
            ways = {"single": checked.single, "force": checked.force}
            args = [list(checked.seeds)]
            arguments = {
                "_checked": {"name": checked.name, "options": checked.options, "reset": checked.reset, **files, **ways}
            }
        broker.check(REDIS_URL)
        if not broker.has_workers(REDIS_URL):
            log.warning("No worker uses %s yet, so the crawl waits there for one.", without_password(REDIS_URL))
        shown = {"name": arguments["_checked"]["name"], **masked(arguments["_checked"]["options"])}
        options |= {"argsrepr": repr(args[0][:3]) + "..." * (len(args[0]) > 3), "kwargsrepr": repr(shown)}
        return super().apply_async(args, arguments, *rest, **options)


@app.task(  # type: ignore[untyped-decorator]
    name="crawler.start",
    base=_Start,
    ignore_result=False,
    throws=(CrawlerError,),
    autoretry_for=(UnavailableError,),  # This is the one message with no row behind it, so it must not be dropped.
    max_retries=None,
    default_retry_delay=5,
)
def start(url: str | Iterable[str] | None = None, _checked: dict[str, Any] | None = None, **options: Any) -> str:
    """Start a crawl of one URL or many on the cluster. The result is the crawl's name."""
    submission = Submission(seeds=url or (), **_checked) if _checked else submit(url, options)
    context = process.context()
    started = start_stage.start(context.db, submission, is_local=False)
    logs.about(started.crawl.name, logging.INFO, f"{started.how} run {started.run.number}")
    context.bus.ring(Stage.PARSE)
    return started.crawl.name


@app.task(name="crawler.fetch")  # type: ignore[untyped-decorator]
def fetch() -> dict[str, Any]:
    return _turn(fetch_stage.fetch, "fetched")


@app.task(name="crawler.parse")  # type: ignore[untyped-decorator]
def parse() -> dict[str, Any]:
    return _turn(parse_stage.parse, "parsed")


@app.task(name="crawler.render")  # type: ignore[untyped-decorator]
def render() -> dict[str, Any]:
    from crawler.stages import render as render_stage

    return _turn(render_stage.render, "rendered")


def _turn(stage: Callable[[Context], dict[str, int]], verb: str) -> dict[str, Any]:
    try:
        return {verb: stage(process.context())}
    except CrawlerError as error:  # Upkeep sends another wake-up for as long as there is work.
        log.error("%s", error)
        return {"error": str(error)}
