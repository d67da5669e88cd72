"""The operator's pages. They work without scripts, which only keep them up to date."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool

import crawler
from crawler.api import pagination
from crawler.core.errors import CrawlerError, UsageError
from crawler.core.states import State
from crawler.ui.server import access, sessions
from crawler.ui.server.access import config_of
from crawler.ui.server.pages import render, step
from crawler.ui.server.routers import operator_pages
from crawler.web import actions, crawl_routes
from crawler.web.actions import Action
from crawler.web.plots import plot

door = APIRouter(include_in_schema=False)
pages = operator_pages()
_TYPED = ("name", "scope", "max_pages", "max_depth", "rate", "exclude", "every")
_OLD_LINK = "That link is not the one that this server printed when it started. Use that one, or the API key."


@door.get("/sign-in")
def sign_in_page(request: Request, token: str = "") -> Response:
    """The link that the server prints leads on at once, so its token stays in no address bar or Referer."""
    if not token:
        return render(request, "sign_in", error=None)
    if not access.is_link_token(config_of(request), token):
        return render(request, "sign_in", 403, error=_OLD_LINK)
    return _begin_session(request)


@door.post("/sign-in")
def sign_in(request: Request, key: Annotated[str, Form()] = "") -> Response:
    _refuse_other_sites(request)
    if not access.is_key(config_of(request), key):
        return render(request, "sign_in", 403, error="That is not the API key.")
    return _begin_session(request)


def _begin_session(request: Request) -> Response:
    with suppress(CrawlerError):  # The browser is about to forget that session, and could then never end it.
        _end_session(request)
    cookie = sessions.sessions_of(request).begin()
    response = _go("/dashboard")
    is_secure = request.url.scheme == "https"
    response.set_cookie(sessions.COOKIE, cookie, sessions.LIFETIME, secure=is_secure, httponly=True, samesite="lax")
    return response


@door.post("/sign-out")
def sign_out(request: Request) -> Response:
    _refuse_other_sites(request)
    _end_session(request)
    response = _go("/sign-in")
    response.delete_cookie(sessions.COOKIE)
    return response


@pages.get("/dashboard")
def overview(request: Request, cursor: str | None = None) -> Response:
    return _overview(request, cursor, {}, None)


@pages.post("/dashboard")
async def start(request: Request) -> Response:
    form = {name: value.strip() for name, value in (await request.form()).items() if isinstance(value, str)}
    given: dict[str, Any] = {name: form[name] for name in _TYPED if form.get(name)}
    given |= {"url": form.get("url", "").split(), "pdf": "pdf" in form or None}
    given |= {"public": False} if "private" in form else {}
    try:
        status = await run_in_threadpool(actions.start, config_of(request), given)
    except UsageError as error:
        return await run_in_threadpool(_overview, request, None, form, str(error))
    except HTTPException as error:
        return await run_in_threadpool(_overview, request, None, form, error.detail, error.status_code)
    return _go(f"/dashboard/{step(status['name'])}")


@pages.get("/dashboard/{name}")
def crawl(request: Request, name: str, hosts: str | None = None) -> Response:
    data = config_of(request).data
    status, progress = crawler.status(name, data=data), pagination.progress(name, data=data)
    samples = progress["samples"]
    plots = [
        plot("Pages done or failed", [(each["seconds"], each["finished"]) for each in samples]),
        plot("Queued", [(each["seconds"], each["queued"]) for each in samples]),
        plot("Pages a second", [(each["seconds"], each["pages_per_second"]) for each in samples]),
    ]
    origins = pagination.host_slice(name, hosts, 20, data=data)
    return render(request, "crawl", status=status, plots=plots, failures=progress["failures"], hosts=origins)


@pages.post("/dashboard/{name}/again")
def again(request: Request, name: str) -> Response:
    actions.start(config_of(request), {"name": name, "force": True})
    return _go(f"/dashboard/{step(name)}")


@pages.post("/dashboard/{name}/{action}")
def control(request: Request, name: str, action: Action) -> Response:
    crawl_routes.control(request, name, action)
    return _go(f"/dashboard/{step(name)}")


@pages.get("/dashboard/{name}/urls")
def urls(
    request: Request,
    name: str,
    cursor: str | None = None,
    state: str = "",
    status: str = "",
    reason: str = "",
    contains: str = "",
) -> Response:
    found = crawl_routes.pages(request, name, cursor, 100, state, status, reason, contains)
    wanted = {"state": state, "status": status, "reason": reason, "contains": contains}
    return render(request, "urls", name=name, found=found, wanted=wanted, states=[each.word for each in State])


@pages.get("/dashboard/{name}/why")
def why(request: Request, name: str, url: str = "") -> Response:
    return render(request, "why", name=name, found=crawl_routes.why(request, name, url))


@pages.get("/openapi.json")
async def openapi(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


@pages.get("/docs")
async def docs(request: Request) -> Response:
    """Drawn here, because FastAPI's own page loads its scripts from elsewhere."""
    return render(request, "docs", spec=request.app.openapi())


def _overview(
    request: Request, cursor: str | None, form: dict[str, str], error: str | None, status_code: int = 400
) -> Response:
    crawls = pagination.crawl_slice(cursor, 50, data=config_of(request).data)
    return render(request, "dashboard", status_code if error else 200, crawls=crawls, form=form, error=error)


def _end_session(request: Request) -> None:
    sessions.sessions_of(request).end(request.cookies.get(sessions.COOKIE, ""))


def _refuse_other_sites(request: Request) -> None:
    if access.is_cross_site(request):
        raise HTTPException(403, "Another site's page may not make this request.")


def _go(path: str) -> Response:
    return RedirectResponse(path, 303)
