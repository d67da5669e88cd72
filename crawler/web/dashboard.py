"""The operator's pages. They work without scripts, which only keep them up to date."""

from http import HTTPStatus
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool

import crawler
from crawler.api import pagination
from crawler.api.progress import Sample, run_progress
from crawler.core.errors import UsageError
from crawler.ui.server.access import config_of
from crawler.ui.server.pages import render, step
from crawler.ui.server.routers import operator_pages
from crawler.web import actions, crawl_routes
from crawler.web.actions import Action
from crawler.web.plots import Plot, plot

pages = operator_pages()

_TEXT_FIELDS = ("name", "scope", "max_pages", "max_depth", "rate", "exclude", "every")  # Of the form for a start.
_CRAWLS_SHOWN = 50
_HOSTS_SHOWN = 20


@pages.get("/dashboard")
def overview(request: Request, cursor: str | None = None) -> Response:
    crawls = pagination.crawl_slice(cursor, _CRAWLS_SHOWN, data=config_of(request).data)
    return render(request, "dashboard", crawls=crawls, form={}, error=None)


@pages.post("/dashboard")
async def start(request: Request) -> Response:
    fields = await request.form()
    form = {name: value.strip() for name, value in fields.items() if isinstance(value, str)}
    return await run_in_threadpool(_start_from_form, request, form)


@pages.get("/dashboard/{name}")
def crawl(request: Request, name: str, hosts: str | None = None) -> Response:
    """One crawl. `hosts` is the cursor for its list of hosts."""
    data = config_of(request).data
    status = crawler.status(name, data=data)
    progress = run_progress(name, data=data)
    host_slice = pagination.host_slice(name, hosts, _HOSTS_SHOWN, data=data)
    plots = _plots(progress["samples"])
    return render(request, "crawl", status=status, plots=plots, failures=progress["failures"], hosts=host_slice)


@pages.post("/dashboard/{name}/again")
def again(request: Request, name: str) -> Response:
    actions.start(config_of(request), {"name": name, "force": True})
    return _redirect_to_crawl(name)


@pages.post("/dashboard/{name}/{action}")
def control(request: Request, name: str, action: Action) -> Response:
    crawl_routes.control(request, name, action)
    return _redirect_to_crawl(name)


@pages.get("/openapi.json")
async def openapi(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


@pages.get("/docs")
async def docs(request: Request) -> Response:
    """The API's description. It is drawn here because FastAPI's own page loads its scripts from elsewhere."""
    return render(request, "docs", spec=request.app.openapi())


def _start_from_form(request: Request, form: dict[str, str]) -> Response:
    try:
        status = actions.start(config_of(request), _start_request(form))
    except UsageError as error:
        return _refused_form(request, form, HTTPStatus.BAD_REQUEST, str(error))
    except HTTPException as error:
        return _refused_form(request, form, error.status_code, error.detail)
    return _redirect_to_crawl(status["name"])


def _start_request(form: dict[str, str]) -> dict[str, Any]:
    """The form as the API would be sent it. A browser sends a checkbox only if it is ticked."""
    options: dict[str, Any] = {name: form[name] for name in _TEXT_FIELDS if form.get(name)}
    options["url"] = form.get("url", "").split()
    if "pdf" in form:
        options["pdf"] = True
    if "private" in form:
        options["public"] = False
    return options


def _refused_form(request: Request, form: dict[str, str], status_code: int, error: str) -> Response:
    """The overview again, with what was typed and why it was refused."""
    crawls = pagination.crawl_slice(cursor=None, limit=_CRAWLS_SHOWN, data=config_of(request).data)
    return render(request, "dashboard", status_code, crawls=crawls, form=form, error=error)


def _plots(samples: list[Sample]) -> list[Plot]:
    return [
        plot("Pages done or failed", [(sample["seconds"], sample["finished"]) for sample in samples]),
        plot("Queued", [(sample["seconds"], sample["queued"]) for sample in samples]),
        plot("Pages a second", [(sample["seconds"], sample["pages_per_second"]) for sample in samples]),
    ]


def _redirect_to_crawl(name: str) -> Response:
    return RedirectResponse(f"/dashboard/{step(name)}", HTTPStatus.SEE_OTHER)
