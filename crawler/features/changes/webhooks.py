"""Make the webhook calls that are due. Each has a thread, so that a slow receiver holds up no other work."""

import json
import logging
import threading

from crawler.core import logs
from crawler.core.credentials import reveal
from crawler.core.errors import CrawlerError, UsageError
from crawler.core.options import Options
from crawler.core.results import Change
from crawler.core.times import iso_time
from crawler.engine.context import WorkerContext
from crawler.engine.extensions import SideTask
from crawler.features.changes import sql
from crawler.features.changes.feed import Feed
from crawler.features.changes.sql import Call
from crawler.models import crawls
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.crawls import Crawl
from crawler.models.database import Database

log = logging.getLogger("crawler")

# Seconds before each new attempt at a call; about three days in all.
WAITS = (5, 30, 120, 600, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)
_CALLS_AT_ONCE = 8
_MOST_LISTED = 100  # Changes in one call. The receiver can read the rest from the feed.


def call_due(database: Database, crawl_filter: CrawlFilter) -> list[threading.Thread]:
    """Claim some of the calls that are due, and start a thread for each."""
    if not database.read(sql.any_due, crawl_filter):
        return []
    calls = database.write(sql.take, crawl_filter, _CALLS_AT_ONCE)
    threads = [threading.Thread(target=_run_thread, args=(database, call), daemon=True) for call in calls]
    for thread in threads:
        thread.start()
    return threads


def _start(context: WorkerContext) -> list[threading.Thread]:
    return call_due(context.db, context.crawl_filter)


WEBHOOKS = SideTask(is_due=sql.any_due, start=_start)


def _run_thread(database: Database, call: Call) -> None:
    try:
        _attempt(database, call)
    except CrawlerError as error:  # Its claim runs out, and it is made again.
        log.warning("A webhook call waits: %s", error)


def _attempt(database: Database, call: Call) -> None:
    """Make a call, and record how it went. One whose crawl or webhook has gone is done with."""
    crawl = database.read(crawls.get, call.crawl_id)
    fault = _post(database, crawl, call) if crawl else None
    if not crawl or not fault:
        database.write(sql.accepted, call)
    elif call.attempts <= len(WAITS):
        database.write(sql.failed, call, fault, wait=WAITS[call.attempts - 1])
    else:
        database.write(sql.failed, call, fault, wait=None)
        logs.about(crawl.name, logging.WARNING, f"a webhook call was given up: {fault}")


def _post(database: Database, crawl: Crawl, call: Call) -> str | None:
    """Returns the fault, if there was one."""
    from crawler.features.changes import webhook_client  # Few processes ever need requests.

    options = Options.model_validate(crawl.options)
    if not options.webhook:
        return None
    try:
        url = reveal(options.webhook)
        secret = reveal(options.webhook_secret or "")
        body = _body(database, crawl, call)
        may_be_private = options.private_seeds or options.allow_private
        return webhook_client.post(url, secret, call.uid, int(database.now()), body, may_be_private=may_be_private)
    except UsageError as error:  # Such as a secret whose variable is not set here.
        return str(error)


def _body(database: Database, crawl: Crawl, call: Call) -> bytes:
    """The JSON of a call, which is the same at every attempt."""
    feed = Feed(database, crawl)
    since = feed.after(call.first)
    counts = {"added": 0, "changed": 0, "removed": 0}
    listed: list[Change] = []
    for change in feed.read(since, upto=call.last):
        counts[change["kind"]] += 1
        if len(listed) < _MOST_LISTED:
            listed.append(change)

    summary = json.loads(call.summary)
    body = {
        "id": call.uid,
        "crawl": crawl.name,
        **summary,
        "at": iso_time(summary["at"]),
        **counts,
        "since": since,
        "cursor": feed.after(call.last),
        "changes": listed,
    }
    return json.dumps(body).encode()
