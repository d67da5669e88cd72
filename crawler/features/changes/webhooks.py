"""Make the webhook calls that are due. Each has a thread, so that a slow receiver holds up no other work."""

import json
import logging
import threading
from collections import Counter

from crawler.core import logs
from crawler.core.credentials import reveal
from crawler.core.errors import CrawlerError, UsageError
from crawler.core.options import Options
from crawler.core.results import Change
from crawler.core.times import iso_time
from crawler.engine.extensions import SideTask
from crawler.features.changes.feed import Feed
from crawler.models import crawls, webhook_calls
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.webhook_calls import Call

WAITS = (5, 30, 120, 600, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)  # Seconds; about three days in all.
_AT_ONCE, _LISTED = 8, 100


def call_due(database: Database, crawl_filter: CrawlFilter) -> list[threading.Thread]:
    taken = (
        database.write(webhook_calls.take, crawl_filter, _AT_ONCE)
        if database.read(webhook_calls.any_due, crawl_filter)
        else []
    )
    threads = [threading.Thread(target=_call, args=(database, call), daemon=True) for call in taken]
    for thread in threads:
        thread.start()
    return threads


WEBHOOKS = SideTask(is_due=webhook_calls.any_due, start=lambda context: call_due(context.db, context.crawl_filter))


def _call(database: Database, call: Call) -> None:
    from crawler.features.changes import webhook_client  # Few processes ever need requests.

    try:
        crawl = database.read(crawls.get, call.crawl_id)
        options, fault = Options.model_validate(crawl.options if crawl else {}), None
        if crawl and options.webhook:
            try:
                url, secret = reveal(options.webhook), reveal(options.webhook_secret or "")
                body, is_free = _body(database, crawl, call), options.private_seeds or options.allow_private
                fault = webhook_client.post(url, secret, call.uid, int(database.now()), body, may_be_private=is_free)
            except UsageError as error:
                fault = str(error)
        if not crawl or not fault:
            database.write(webhook_calls.accepted, call)
            return
        wait = WAITS[call.attempts - 1] if call.attempts <= len(WAITS) else None
        database.write(webhook_calls.failed, call, fault, wait)
        if wait is None:
            logs.about(crawl.name, logging.WARNING, f"a webhook call was given up: {fault}")
    except CrawlerError as error:  # Its claim runs out, and it is made again.
        logging.getLogger("crawler").warning("A webhook call waits: %s", error)


def _body(database: Database, crawl: Crawl, call: Call) -> bytes:
    """The same at every attempt."""
    feed, summary = Feed(database, crawl), json.loads(call.summary)
    counts, listed = Counter[str](), list[Change]()
    for change in feed.read(feed.after(call.first), call.last):
        counts[change["kind"]] += 1
        listed += [change] if len(listed) < _LISTED else []
    digest = {kind: counts[kind] for kind in ("added", "changed", "removed")}
    cursors = {"since": feed.after(call.first), "cursor": feed.after(call.last)}
    about = {"id": call.uid, "crawl": crawl.name, **summary, "at": iso_time(summary["at"])}
    return json.dumps({**about, **digest, **cursors, "changes": listed}).encode()
