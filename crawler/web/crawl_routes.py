"""The operator's HTTP API for crawls. The routes' docstrings are shown in the API's description."""

from typing import Annotated, Any

from fastapi import Body, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

import crawler
from crawler.api import pagination
from crawler.api.cursors import Slice
from crawler.api.pagination import HostStatus
from crawler.api.progress import RunProgress, run_progress
from crawler.api.status import Status
from crawler.api.why import Explanation
from crawler.core.options import Options
from crawler.engine.pages.records import Record
from crawler.features.search.service import search_service_of
from crawler.ui.server.access import config_of
from crawler.ui.server.routers import Cursor, Limit, operator_api
from crawler.web import actions, metrics
from crawler.web.actions import Action

api = operator_api("Crawls")

_STRING_LIST = {"type": "array", "items": {"type": "string"}}
_START_PROPERTIES = {
    "url": {"anyOf": [{"type": "string"}, _STRING_LIST], "description": "The seed, or a list of them."},
    "name": {"type": "string", "description": "The default is the first seed's host."},
    "reset": _STRING_LIST | {"description": "Options that were kept, to clear."},
    "drop_seed": _STRING_LIST | {"description": "Seeds to drop, with the pages that only they lead to."},
    "sync_seeds": {"type": "boolean", "description": "Drop every seed that `url` does not give."},
    "single": {"type": "boolean", "description": "Only these URLs, with no links."},
    "force": {"type": "boolean", "description": "Fetch pages that are not due too."},
    **Options.model_json_schema()["properties"],
}
# The schema only describes the body. The start checks it, and says more plainly what is wrong.
StartBody = Annotated[dict[str, Any], Body(json_schema_extra={"properties": _START_PROPERTIES})]


@api.get("/api/crawls")
def list_crawls(request: Request, cursor: Cursor = None, limit: Limit = 50) -> Slice[Status]:
    """The crawls, the newest first."""
    return pagination.crawl_slice(cursor, limit, data=config_of(request).data)


@api.post("/api/crawls", status_code=202)
def start(request: Request, body: StartBody) -> Status:
    """Start a crawl, with the options of `crawler crawl`. Starting it again resumes it or begins a new run."""
    return actions.start(config_of(request), body)


@api.get("/api/crawls/{name}")
def status(request: Request, name: str) -> Status:
    """How its latest run stands."""
    return crawler.status(name, data=config_of(request).data)


@api.delete("/api/crawls/{name}", status_code=204)
def delete(request: Request, name: str) -> None:
    """Remove it with all its pages, stored bodies and search index."""
    crawler.delete(name, data=config_of(request).data)
    search_service_of(request).refresh()


@api.post("/api/crawls/{name}/{action}")
def control(request: Request, name: str, action: Action) -> Status:
    """The same as the command of that name, but without waiting for a run or a new index."""
    status = actions.act(config_of(request), name, action)
    search_service_of(request).refresh()
    return status


@api.get("/api/crawls/{name}/pages")
def pages(
    request: Request,
    name: str,
    cursor: Cursor = None,
    limit: Limit = 50,
    state: Annotated[str | None, Query(description="Only URLs in this state.")] = None,
    status: Annotated[str | None, Query(description="Only these HTTP statuses, such as 404 or 4xx,5xx.")] = None,
    reason: Annotated[str | None, Query(description="Only those that failed or were skipped for this.")] = None,
    contains: Annotated[str | None, Query(description="Only URLs with this in them, escaped or not.")] = None,
    content: Annotated[bool, Query(description="Give text and links too.")] = False,
) -> Slice[Record]:
    """Its records, as exported. With few matches in a large crawl, an answer may be empty and still have a cursor."""
    return pagination.page_slice(
        name,
        cursor,
        limit,
        state=state,
        status=status,
        reason=reason,
        contains=contains,
        with_content=content,
        data=config_of(request).data,
    )


@api.get("/api/crawls/{name}/hosts")
def hosts(request: Request, name: str, cursor: Cursor = None, limit: Limit = 50) -> Slice[HostStatus]:
    """Its origins, and how each stands."""
    return pagination.host_slice(name, cursor, limit, data=config_of(request).data)


@api.get("/api/crawls/{name}/progress")
def progress(request: Request, name: str) -> RunProgress:
    """The latest run's counts over time, and its latest failed attempts."""
    return run_progress(name, data=config_of(request).data)


@api.get("/api/crawls/{name}/why")
def why(request: Request, name: str, url: Annotated[str, Query(description="Any URL, or a path.")]) -> Explanation:
    """What became of a URL, whether or not the crawl knows it."""
    return crawler.why(url, name, data=config_of(request).data)[0]


@api.get("/metrics", tags=["Operation"], response_class=Response)
def prometheus(request: Request) -> Response:
    """Backlog, rates and query counts, for Prometheus."""
    text = metrics.exposition(config_of(request).data, search_service_of(request))
    return Response(text, media_type=CONTENT_TYPE_LATEST)
