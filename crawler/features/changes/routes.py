"""The change feed over HTTP."""

from itertools import islice
from typing import Annotated

from fastapi import Query, Request
from typing_extensions import TypedDict

import crawler
from crawler.core.results import Change
from crawler.ui.server.access import config_of
from crawler.ui.server.routers import Limit, operator_api

api = operator_api("Changes")


class Changes(TypedDict):
    """Some changes, and the cursor from which to ask for the next."""

    items: list[Change]
    cursor: str | None
    has_more: bool


@api.get("/api/crawls/{name}/changes")
def changes(
    request: Request,
    name: str,
    since: Annotated[str | None, Query(description="The cursor of the last answer, or of a change.")] = None,
    limit: Limit = 100,
    each_page: Annotated[bool, Query(description="List a site-wide edit for each page that has it.")] = False,
) -> Changes:
    """Added, changed and removed pages, in order. Ask again with the cursor. The name `watches` gives theirs."""
    feed = crawler.changes(name, since=since, each_page=each_page, data=config_of(request).data)
    items = list(islice(feed, limit))
    has_more = next(feed, None) is not None
    cursor = items[-1]["cursor"] if items else since
    return Changes(items=items, cursor=cursor, has_more=has_more)
