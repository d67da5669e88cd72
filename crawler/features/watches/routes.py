"""The operator's HTTP API for watches and changes."""

from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Query, Request
from typing_extensions import TypedDict

import crawler
from crawler.api import pagination
from crawler.api.pagination import Slice
from crawler.core.results import Change
from crawler.features.watches.api import WatchStatus, shared_options, store_targets
from crawler.features.watches.target import Target
from crawler.ui.server import policy
from crawler.ui.server.access import config_of
from crawler.web import crawl_routes
from crawler.web.crawl_routes import Cursor, Limit

api = APIRouter(tags=["Changes"], dependencies=crawl_routes.api.dependencies)


class Changes(TypedDict):
    items: list[Change]
    cursor: str | None
    has_more: bool


@api.get("/api/crawls/{name}/changes")
def changes(
    request: Request,
    name: str,
    since: Annotated[str | None, Query(description="The cursor of the last answer, or of a change.")] = None,
    limit: Limit = 100,
) -> Changes:
    """Added, changed and removed pages, in order. Ask again with the cursor. The name `watches` gives theirs."""
    found = list(islice(crawler.changes(name, since=since, data=config_of(request).data), limit + 1))
    items = found[:limit]
    return {"items": items, "cursor": items[-1]["cursor"] if items else since, "has_more": len(found) > limit}


@api.get("/api/watches")
def list_watches(request: Request, cursor: Cursor = None, limit: Limit = 50) -> Slice[WatchStatus]:
    """The watches, by name."""
    return pagination.watch_slice(cursor, limit, data=config_of(request).data)


@api.post("/api/watches", status_code=201)
def add_watch(
    request: Request,
    body: Annotated[dict[str, Any], Body(json_schema_extra={"properties": Target.model_json_schema()["properties"]})],
) -> WatchStatus:
    """Watch a URL, with the options of `crawler watch add`. A watch of the same name is replaced."""
    config = config_of(request)
    target, shared = policy.admit_target(config, body), shared_options(config.settings)
    for name in ("allow_private", "proxy"):  # A new watch would inherit them.
        if shared.get(name) and not config.allow_private:
            cause = f"The watches' {name} can reach private addresses"
            raise HTTPException(403, f"{cause}. That needs a server started with --allow-private.")
    return store_targets(config.settings, [target], {}, may_be_private=config.allow_private)[0]


@api.delete("/api/watches", status_code=204)
def remove_watch(request: Request, name: Annotated[str, Query(description="The watch.")]) -> None:
    """Stop watching."""
    crawler.remove_watch(name, data=config_of(request).data)
