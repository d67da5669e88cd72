"""The FastAPI application: every feature's routes, the middleware and the background threads."""

import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from crawler import __version__
from crawler.features.audit import routes as report_routes
from crawler.features.changes import dashboard as change_pages
from crawler.features.changes import routes as change_routes
from crawler.features.exports import routes as export_routes
from crawler.features.scrape import routes as scrape_routes
from crawler.features.search import routes as search_routes
from crawler.features.search.service import SearchService
from crawler.features.stored_pages import routes as stored_page_routes
from crawler.features.watches import dashboard as watch_pages
from crawler.features.watches import routes as watch_routes
from crawler.ui.server.config import Config
from crawler.ui.server.sessions import SessionCheck, Sessions
from crawler.web import api_docs, crawl_routes, search_box, sign_in
from crawler.web.dashboard import crawl_pages, option_pages, overview, seed_pages, url_pages
from crawler.web.faults import ANSWERED_ERRORS, Fault, answer_fault
from crawler.web.request_guard import RequestGuard
from crawler.web.schedule_runner import ScheduleRunner

log = logging.getLogger("crawler")

_POLL_SECONDS = 1.0
_DESCRIPTION = (
    "Public search needs no key. For the rest, send `Authorization: Bearer KEY`. "
    'A fault is answered as {"error": "its cause"}.'
)
_ROUTERS = (
    search_routes.api,
    search_routes.pages,
    search_box.pages,
    crawl_routes.api,
    export_routes.api,
    change_routes.api,
    watch_routes.api,
    watch_pages.pages,  # Before any route under /dashboard/{name}, which would take `watches` for a crawl.
    export_routes.pages,
    change_pages.pages,
    stored_page_routes.pages,
    scrape_routes.api,
    report_routes.api,
    report_routes.pages,
    sign_in.pages,
    api_docs.pages,
    overview.pages,
    url_pages.pages,
    option_pages.pages,
    seed_pages.pages,
    crawl_pages.pages,  # Last, because its paths take any word for a crawl's name or an action.
)


def create_app(config: Config, on_poll: Callable[[], None] | None = None) -> FastAPI:
    """Build the application. While it runs, a background thread calls `on_poll` about once a second."""
    search_service = SearchService(config.settings)
    sessions = Sessions(config.key, config.settings.data / "cache" / "sign-ins", search_service.store)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        search_service.refresh()
        threading.Thread(target=_poll, args=(search_service, on_poll, stop), name="search_service", daemon=True).start()
        threading.Thread(target=ScheduleRunner(config, stop).run, name="scheduler", daemon=True).start()
        yield
        stop.set()

    app = FastAPI(
        title="crawler-cluster",
        version=__version__,
        description=_DESCRIPTION,
        openapi_url=None,  # It is served to the operator alone.
        lifespan=lifespan,
        responses={"4XX": {"model": Fault, "description": "It was refused."}},
    )
    app.state.config = config
    app.state.scrape_service = scrape_routes.ScrapeService(config)
    app.state.search_service = search_service
    app.state.sessions = sessions

    for router in _ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))

    # A request meets the last of these first.
    app.add_middleware(search_routes.SearchFastPath)
    app.add_middleware(SessionCheck, sessions=sessions)
    app.add_middleware(RequestGuard, config=config)

    for error_type in ANSWERED_ERRORS:
        app.add_exception_handler(error_type, answer_fault)
    return app


def _poll(search_service: SearchService, on_poll: Callable[[], None] | None, stop: threading.Event) -> None:
    """Look for new search indexes whenever that is due with no search to ask for it."""
    while not stop.wait(_POLL_SECONDS):
        if on_poll:
            on_poll()
        try:
            search_service.poll()
        except Exception:
            log.exception("Looking for new indexes failed")
