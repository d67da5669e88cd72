"""The FastAPI application, and how its faults are answered."""

import logging
import threading
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from typing_extensions import TypedDict

from crawler import __version__
from crawler.core.errors import CrawlerError, ListChangedError, NotFoundError, UsageError
from crawler.features.audit import routes as report_routes
from crawler.features.changes import routes as change_routes
from crawler.features.scrape import routes as scrape_routes
from crawler.features.search import routes as search_routes
from crawler.features.search.catalogue import Catalogue
from crawler.features.watches import routes as watch_routes
from crawler.ui.server.config import Config
from crawler.ui.server.pages import render
from crawler.ui.server.sessions import SessionCheck, Sessions
from crawler.web import crawl_routes, dashboard
from crawler.web.request_guard import Gate
from crawler.web.schedule_runner import ScheduleRunner

log = logging.getLogger("crawler")
_POLL = 1.0
_STATUSES = {NotFoundError: 404, ListChangedError: 409, UsageError: 400, Exception: 503}
_ABOUT = (
    "Public search needs no key. For the rest, send `Authorization: Bearer KEY`. "
    'A fault is answered as {"error": "its cause"}.'
)


class Fault(TypedDict):
    error: str


def create_app(config: Config, each_poll: Callable[[], None] = lambda: None) -> FastAPI:
    catalogue = Catalogue(config.settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()

        def poll() -> None:
            while not stop.wait(_POLL):
                each_poll()
                try:
                    catalogue.refresh()
                except Exception:
                    log.exception("Looking for new indexes failed")

        catalogue.refresh()
        threading.Thread(target=poll, name="catalogue", daemon=True).start()
        threading.Thread(target=ScheduleRunner(config, stop).run, name="scheduler", daemon=True).start()
        yield
        stop.set()

    app = FastAPI(
        title="crawler-cluster",
        version=__version__,
        description=_ABOUT,
        openapi_url=None,
        lifespan=lifespan,
        responses={"4XX": {"model": Fault, "description": "It was refused."}},
    )
    app.state.config, app.state.catalogue = config, catalogue
    app.state.sessions = Sessions(config.key, config.settings.data / "cache" / "sign-ins", catalogue.store)
    for router in (
        search_routes.api,
        search_routes.pages,
        crawl_routes.api,
        change_routes.api,
        watch_routes.api,
        scrape_routes.api,
        report_routes.api,
        report_routes.pages,
        dashboard.door,
        dashboard.pages,
    ):
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_middleware(search_routes.Shortcut)
    app.add_middleware(SessionCheck, sessions=app.state.sessions)
    app.add_middleware(Gate, config=config)
    for kind in (HTTPException, RequestValidationError, CrawlerError):
        app.add_exception_handler(kind, _answer_fault)
    return app


async def _answer_fault(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] = {}
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers or {}
        is_body = status == 400  # FastAPI's own, for a body that it cannot decode.
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, message = 400, f"Bad {first['loc'][-1]}: {first['msg'].replace('Input should', 'it should')}."
        is_body = first["loc"][0] == "body"
    else:
        status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
        message, is_body = str(error), False
    if (path := request.scope["path"]).startswith(("/api/", "/metrics", "/openapi.json")):
        if is_body:
            message = "The body should be a JSON object, sent as application/json."
        if path == "/api/search":
            headers = {**headers, **search_routes.sharing(request)}
        body = msgspec.json.encode({"error": message.encode(errors="replace").decode()})
        return Response(body, status, headers, "application/json")
    if status == 401:
        return RedirectResponse("/sign-in", 303)
    response = render(request, "fault", status, title=HTTPStatus(status).phrase, message=message)
    response.headers.update(headers)
    return response
