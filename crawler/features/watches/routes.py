"""The operator's HTTP API for watches."""

from typing import Annotated, Any

from fastapi import Body, Query, Request

import crawler
from crawler.api.cursors import Slice
from crawler.features.watches.api import WatchStatus, store_targets, watch_slice
from crawler.features.watches.policy import admit_target
from crawler.features.watches.target import Target
from crawler.ui.server.access import config_of
from crawler.ui.server.routers import Cursor, Limit, operator_api

api = operator_api("Changes")
_BODY_PROPERTIES = Target.model_json_schema()["properties"]


@api.get("/api/watches")
def list_watches(request: Request, cursor: Cursor = None, limit: Limit = 50) -> Slice[WatchStatus]:
    """The watches, by name."""
    return watch_slice(cursor, limit, data=config_of(request).data)


@api.post("/api/watches", status_code=201)
def add_watch(
    request: Request, body: Annotated[dict[str, Any], Body(json_schema_extra={"properties": _BODY_PROPERTIES})]
) -> WatchStatus:
    """Watch a URL, with the options of `crawler watch add`. A watch of the same name is replaced."""
    config = config_of(request)
    target = admit_target(config, body)
    return store_targets(config.settings, [target], shared={}, may_be_private=config.allow_private)[0]


@api.delete("/api/watches", status_code=204)
def remove_watch(request: Request, name: Annotated[str, Query(description="The watch.")]) -> None:
    """Stop watching."""
    crawler.remove_watch(name, data=config_of(request).data)
