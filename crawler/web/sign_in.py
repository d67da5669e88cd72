"""Signing in to the dashboard and out of it. These pages need no key."""

import re
from contextlib import suppress
from http import HTTPStatus
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse

from crawler.core.errors import CrawlerError
from crawler.ui.server import access
from crawler.ui.server.access import config_of
from crawler.ui.server.pages import link, render
from crawler.ui.server.sessions import COOKIE, LIFETIME, sessions_of

pages = APIRouter(include_in_schema=False)
_OLD_LINK = "That link is not the one that this server printed when it started. Use that one, or the API key."
_FIRST_PAGE = "/dashboard"
# A browser takes `//host` and `/\host` for another site, and drops tabs and line breaks before it looks.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def ask_to_sign_in(request: Request) -> Response:
    """Lead to the form, and from there to the page that was asked for, or to the one whose form was sent."""
    if request.method == "GET":
        path = request.scope["raw_path"].decode("latin-1")
        query = request.scope["query_string"].decode("latin-1")
    else:
        path, query = _referring_page(request)
    wanted = _own_page(f"{path}?{query}" if query else path)
    return RedirectResponse(link("/sign-in", next=None if wanted == _FIRST_PAGE else wanted), HTTPStatus.SEE_OTHER)


@pages.get("/sign-in")
def sign_in_page(request: Request, token: str = "", wanted: Annotated[str, Query(alias="next")] = "") -> Response:
    """The form, or the link that the server prints. That leads on at once, so its token stays in no Referer."""
    if not token:
        return _form(request, wanted)
    if not access.is_link_token(config_of(request), token):
        return _form(request, wanted, HTTPStatus.FORBIDDEN, link=_OLD_LINK)
    return _begin_session(request, wanted)


@pages.post("/sign-in")
def sign_in(
    request: Request, key: Annotated[str, Form()] = "", wanted: Annotated[str, Form(alias="next")] = ""
) -> Response:
    _refuse_other_sites(request)
    if not access.is_key(config_of(request), key):
        return _form(request, wanted, HTTPStatus.FORBIDDEN, key="That is not the API key.")
    return _begin_session(request, wanted)


@pages.post("/sign-out")
def sign_out(request: Request) -> Response:
    _refuse_other_sites(request)
    _end_session(request)
    response = RedirectResponse("/sign-in", HTTPStatus.SEE_OTHER)
    response.delete_cookie(COOKIE)
    return response


def _form(request: Request, wanted: str, status: HTTPStatus = HTTPStatus.OK, **faults: str) -> Response:
    return render(request, "sign_in", status, wanted=_own_page(wanted), faults=faults)


def _own_page(wanted: str) -> str:
    """That page if it is on this server, and otherwise the dashboard's first."""
    return wanted if _OWN_PATH.fullmatch(wanted) else _FIRST_PAGE


def _referring_page(request: Request) -> tuple[str, str]:
    """The path and query of the page of this server that a request came from. Empty if there is none."""
    with suppress(ValueError):
        referrer = urlsplit(request.headers.get("referer", ""))
        if referrer.netloc == request.headers.get("host"):
            return referrer.path, referrer.query
    return "", ""


def _begin_session(request: Request, wanted: str) -> Response:
    with suppress(CrawlerError):  # The browser is about to forget its old session, and could then never end it.
        _end_session(request)

    cookie = sessions_of(request).begin()
    is_https = request.url.scheme == "https"
    response = RedirectResponse(_own_page(wanted), HTTPStatus.SEE_OTHER)
    response.set_cookie(COOKIE, cookie, max_age=LIFETIME, secure=is_https, httponly=True, samesite="lax")
    return response


def _end_session(request: Request) -> None:
    sessions_of(request).end(request.cookies.get(COOKIE, ""))


def _refuse_other_sites(request: Request) -> None:
    if access.is_cross_site(request):
        raise HTTPException(HTTPStatus.FORBIDDEN, access.CROSS_SITE_REFUSAL)
