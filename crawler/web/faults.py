"""Answer a fault: as JSON for the API, and as a page for a browser."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from crawler.core.errors import CrawlerError, ListChangedError, NotFoundError, UsageError
from crawler.features.search import cors
from crawler.features.search.service import search_service_of
from crawler.ui.server.pages import render
from crawler.ui.server.wording import worded
from crawler.web.sign_in import ask_to_sign_in

ANSWERED_ERRORS = (HTTPException, RequestValidationError, CrawlerError)
_JSON_PATHS = ("/api/", "/metrics", "/openapi.json")


class Fault(TypedDict):
    """The body of the API's answer to a request that has failed."""

    error: str


class _Failure(NamedTuple):
    status: int
    message: str
    headers: Mapping[str, str] = {}
    is_bad_body: bool = False


async def answer_fault(request: Request, error: Exception) -> Response:
    failure = _failure_of(error)
    if request.scope["path"].startswith(_JSON_PATHS):
        return _as_json(request, failure)
    if failure.status == HTTPStatus.UNAUTHORIZED:
        return ask_to_sign_in(request)

    title = HTTPStatus(failure.status).phrase
    message = worded(failure.message)
    name = request.path_params.get("name")
    if name and message.startswith("There are no crawls in"):  # The rest names the database, which is no help here.
        message = f"There is no crawl named {name!r}."
    has_crawl = bool(name) and not isinstance(error, NotFoundError)
    response = render(request, "fault", failure.status, title=title, message=message, has_crawl=has_crawl)
    response.headers.update(failure.headers)
    return response


def bad_value_message(name: object, pydantic_error: Mapping[str, Any]) -> str:
    """One of pydantic's complaints, in the words of our own."""
    cause = pydantic_error["msg"].replace("Input should", "it should")
    return f"Bad {name}: {cause}."


def _failure_of(error: Exception) -> _Failure:
    if isinstance(error, HTTPException):
        is_bad_body = error.status_code == HTTPStatus.BAD_REQUEST  # FastAPI's own, for a body that it cannot decode.
        return _Failure(error.status_code, error.detail, headers=error.headers or {}, is_bad_body=is_bad_body)

    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        location = first["loc"]  # Such as ("query", "limit").
        message = bad_value_message(location[-1], first)
        return _Failure(HTTPStatus.BAD_REQUEST, message, is_bad_body=location[0] == "body")

    return _Failure(_status_of(error), str(error))


def _status_of(error: Exception) -> HTTPStatus:
    if isinstance(error, NotFoundError):
        return HTTPStatus.NOT_FOUND
    if isinstance(error, ListChangedError):
        return HTTPStatus.CONFLICT
    if isinstance(error, UsageError):
        return HTTPStatus.BAD_REQUEST
    return HTTPStatus.SERVICE_UNAVAILABLE


def _as_json(request: Request, failure: _Failure) -> Response:
    message = failure.message.encode(errors="replace").decode()  # It may quote a lone surrogate.
    if failure.is_bad_body:
        message = "The body should be a JSON object, sent as application/json."

    headers = dict(failure.headers)
    if request.scope["path"] == "/api/search":
        headers.update(cors.fault_headers(request, search_service_of(request).indexes.values()))

    body = msgspec.json.encode(Fault(error=message))
    return Response(body, failure.status, headers, media_type="application/json")
