"""Search, as pages and as JSON. A search takes about a millisecond, which is less than handing it to a thread."""

from contextlib import suppress
from typing import Annotated, Literal
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send
from typing_extensions import TypedDict

from crawler.core.results import DEEPEST_OFFSET, MOST_RESULTS, Results
from crawler.core.times import iso_time
from crawler.features.search.catalogue import catalogue_of
from crawler.ui.server.access import config_of
from crawler.ui.server.pages import render

api, pages = APIRouter(tags=["Search"]), APIRouter(include_in_schema=False)
_PER_PAGE = 10
_READING = ["GET", "HEAD"]  # Monitors and link checkers send HEAD.
Type = Annotated[Literal["html", "pdf", "text"] | None, BeforeValidator(lambda value: value or None)]


class IndexedSite(TypedDict):
    name: str
    pages: int
    updated_at: str | None


class Health(TypedDict):
    status: Literal["ok", "stale", "unavailable"]


class Asking(BaseModel):
    q: str = Field("", description='Words, "a phrase", -without, pre*, site:HOST, path:PREFIX, type:TYPE.')
    query: str = Field("", description="The same as q, by its name in Python and in the answer.")
    name: str | None = Field(None, description="One crawl. The default is every public one.")
    site: str | None = Field(None, description="Only this host or domain.")
    path: str | None = Field(None, description="Only paths that begin with this.")
    type: Type = Field(None, description="Only pages of this type.")
    limit: int = Field(10, ge=1, le=MOST_RESULTS, description="Results to give.")
    offset: int = Field(0, ge=0, le=DEEPEST_OFFSET, description="Results to pass over first.")


class Shortcut:
    """Takes a good search past FastAPI's routing, which would add a fifth to its cost. A bad one goes the long way."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope.get("path") == "/api/search" and scope["method"] == "GET":
            with suppress(ValidationError, HTTPException):
                asking = Asking.model_validate(dict(parse_qsl(scope["query_string"].decode("latin-1"), True)))
                answer = await search(Request(scope), asking)
        await answer(scope, receive, send)


@api.get("/api/search", response_model=Results)
async def search(request: Request, asking: Annotated[Asking, Query()]) -> Response:
    """Search the crawled pages. Only a private crawl needs the key."""
    catalogue, filters = catalogue_of(request), {"site": asking.site, "path": asking.path, "type": asking.type}
    chosen = catalogue.chosen(request, asking.name)
    found = await catalogue.search(chosen, asking.q or asking.query, filters, asking.limit, asking.offset)
    response = Response(msgspec.json.encode(found), media_type="application/json")
    if config_of(request).allow_origin:
        response.headers.update(sharing(request))
    return response


def sharing(request: Request) -> dict[str, str]:
    """The headers that let another origin's script read a search, or why it was refused."""
    allowed = config_of(request).allow_origin
    origin = "*" if "*" in allowed else request.headers.get("origin", "")
    return {"Vary": "Origin"} | ({"Access-Control-Allow-Origin": origin} if origin in allowed else {})


@api.get("/api/sites")
async def sites(request: Request) -> list[IndexedSite]:
    """The crawls that anyone may search."""
    versions = (site.version for site in catalogue_of(request).chosen(request, None))
    return [
        {"name": each.name, "pages": each.served.pages, "updated_at": iso_time(each.published_at)} for each in versions
    ]


@pages.head("/healthz")
@api.get("/healthz", tags=["Operation"])
async def health(request: Request, response: Response) -> Health:
    """200 while it can search. It is `stale` if the store cannot be read just now, and 503 if it never could."""
    catalogue = catalogue_of(request)
    response.status_code = 200 if catalogue.is_ready else 503
    return {"status": "ok" if catalogue.is_current else "stale" if catalogue.is_ready else "unavailable"}


@pages.api_route("/", methods=_READING)
async def home(request: Request) -> Response:
    return render(request, "home", sites=await sites(request))


@pages.api_route("/search", methods=_READING)
@pages.api_route("/search/{name}", methods=_READING)
async def search_page(
    request: Request,
    name: str = "",
    q: str = "",
    site: str = "",
    path: str = "",
    type: Type = None,
    page: Annotated[int, Query(ge=1, le=DEEPEST_OFFSET // _PER_PAGE + 1)] = 1,
) -> Response:
    catalogue, filters = catalogue_of(request), {"site": site, "path": path, "type": type}
    chosen = catalogue.chosen(request, name)
    found = await catalogue.search(chosen, q, filters, _PER_PAGE, (page - 1) * _PER_PAGE) if q.strip() else None
    return render(
        request,
        "search",
        name=name,
        q=q,
        filters=filters,
        found=found,
        page=page,
        last_page=min(-(-found["total"] // _PER_PAGE), DEEPEST_OFFSET // _PER_PAGE + 1) if found else 1,
        types=sorted({kind for each in chosen for kind in each.types}),
        size=sum(each.version.served.pages for each in chosen),
        is_public=all(each.is_public for each in chosen),
        base=str(request.base_url).rstrip("/"),
    )
