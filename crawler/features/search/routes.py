"""Search, as pages and as JSON."""

import math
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
from crawler.features.search import cors
from crawler.features.search.index.searcher import FilterOptions
from crawler.features.search.result_parts import parts_of
from crawler.features.search.service import Question, search_service_of
from crawler.ui.server.pages import render

api = APIRouter(tags=["Search"])
pages = APIRouter(include_in_schema=False)

_RESULTS_PER_PAGE = 10
_DEEPEST_PAGE = DEEPEST_OFFSET // _RESULTS_PER_PAGE + 1
_GET_OR_HEAD = ["GET", "HEAD"]  # Monitors and link checkers send HEAD.

# A form sends an empty value for "any type".
PageType = Annotated[Literal["html", "pdf", "text"] | None, BeforeValidator(lambda value: value or None)]


class IndexedSite(TypedDict):
    """A crawl that anyone may search."""

    name: str
    pages: int
    updated_at: str | None


class SearchHealth(TypedDict):
    """Whether the server can search, and whether its indexes are up to date."""

    status: Literal["ok", "stale", "unavailable"]


class SearchParameters(BaseModel):
    """The query string of a search."""

    q: str = Field("", description='Words, "a phrase", -without, pre*, site:HOST, path:PREFIX, type:TYPE.')
    query: str = Field("", description="The same as q, by its name in Python and in the answer.")
    name: str | None = Field(None, description="One crawl. The default is every public one.")
    site: str | None = Field(None, description="Only this host or domain.")
    path: str | None = Field(None, description="Only paths that begin with this.")
    type: PageType = Field(None, description="Only pages of this type.")
    limit: int = Field(10, ge=1, le=MOST_RESULTS, description="Results to give.")
    offset: int = Field(0, ge=0, le=DEEPEST_OFFSET, description="Results to pass over first.")
    exact: bool = Field(False, description="Correct no word. A correction is only offered, in did_you_mean.")
    typing: bool = Field(False, description="The last word may be unfinished.")


class SearchFastPath:
    """Middleware that answers a valid search of one crawl, because FastAPI's routing would add a fifth to its cost.

    A search that is refused goes on to FastAPI, which words the error.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = None
        if scope.get("path") == "/api/search" and scope["method"] == "GET":
            response = await _answer_if_valid(Request(scope))

        if response is None:
            await self._app(scope, receive, send)
        else:
            await response(scope, receive, send)


async def _answer_if_valid(request: Request) -> Response | None:
    with suppress(ValidationError, HTTPException):
        parameters = _parameters_of(request.scope)
        indexes = await search_service_of(request).indexes_for(request, parameters.name)
        if len(indexes) == 1:  # A search of more may be refused after a long wait, which FastAPI would repeat.
            return await search(request, parameters)
    return None


def _parameters_of(scope: Scope) -> SearchParameters:
    pairs = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
    return SearchParameters.model_validate(dict(pairs))


@api.get("/api/search", response_model=Results)
async def search(request: Request, parameters: Annotated[SearchParameters, Query()]) -> Response:
    """Search the crawled pages. Only a private crawl needs the key."""
    question = Question(
        query=parameters.q or parameters.query,
        filters=_filters(parameters.site, parameters.path, parameters.type),
        limit=parameters.limit,
        offset=parameters.offset,
        exact=parameters.exact,
        typing=parameters.typing,
    )
    answer = await search_service_of(request).search(request, parameters.name, question)
    headers = cors.answer_headers(request, answer.searched)
    return Response(msgspec.json.encode(answer.results), headers=headers, media_type="application/json")


def _filters(site: str | None, path: str | None, type: str | None) -> FilterOptions:
    """A pasted value often comes with a space at one end."""
    return {"site": (site or "").strip(), "path": (path or "").strip(), "type": type}


@api.get("/api/sites")
async def sites(request: Request) -> list[IndexedSite]:
    """The crawls that anyone may search."""
    versions = [index.version for index in await search_service_of(request).indexes_for(request)]
    return [
        IndexedSite(name=version.name, pages=version.served.pages, updated_at=iso_time(version.published_at))
        for version in versions
    ]


@pages.head("/healthz")
@api.get("/healthz", tags=["Operation"])
async def health(request: Request, response: Response) -> SearchHealth:
    """200 while it can search. It is `stale` if the last look at the store failed, and 503 if every one has."""
    search_service = search_service_of(request)
    if not search_service.is_ready:
        response.status_code = 503
        return {"status": "unavailable"}
    return {"status": "ok" if search_service.is_current else "stale"}


@pages.api_route("/", methods=_GET_OR_HEAD)
async def home(request: Request) -> Response:
    """The front page: a search box, and the public crawls."""
    return render(request, "home", sites=await sites(request))


@pages.api_route("/search", methods=_GET_OR_HEAD)
@pages.api_route("/search/{name}", methods=_GET_OR_HEAD)
async def search_page(
    request: Request,
    name: str = "",
    q: str = "",
    site: str = "",
    path: str = "",
    type: PageType = None,
    page: str = "",
    exact: bool = False,
    typing: bool = False,
) -> Response:
    """The search form, with one page of results if there is a query. A page out of range gives the nearest."""
    search_service = search_service_of(request)
    indexes = await search_service.indexes_for(request, name)
    filters = _filters(site, path, type)

    results = None
    page_number = _page_number(page)
    last_page = 1
    if q.strip():
        question = Question(q, filters, _RESULTS_PER_PAGE, _offset_of(page_number), exact=exact, typing=typing)
        results, _ = await search_service.search(request, name, question)
        last_page = _nearest_page(math.ceil(results["total"] / _RESULTS_PER_PAGE))
        if page_number > last_page:
            page_number = last_page
            results, _ = await search_service.search(request, name, question._replace(offset=_offset_of(last_page)))

    types: set[str] = set()
    for searched in indexes:
        types.update(searched.types)

    return render(
        request,
        "search",
        name=name,
        q=q,
        filters=filters,
        found=results,
        parts_of=parts_of,
        exact=exact,
        typing=typing,
        page=page_number,
        last_page=last_page,
        types=sorted(types),
        size=sum(searched.version.served.pages for searched in indexes),
        is_public=all(searched.is_public for searched in indexes),
        base=str(request.base_url).rstrip("/"),
    )


def _page_number(text: str) -> int:
    try:
        return _nearest_page(int(text))
    except ValueError:
        return 1


def _nearest_page(number: int) -> int:
    return min(max(number, 1), _DEEPEST_PAGE)


def _offset_of(page_number: int) -> int:
    return (page_number - 1) * _RESULTS_PER_PAGE
