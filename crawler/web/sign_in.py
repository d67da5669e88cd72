"""Signing in to the dashboard and out of it. These pages need no key."""

from contextlib import suppress
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from crawler.core.errors import CrawlerError
from crawler.ui.server import access
from crawler.ui.server.access import config_of
from crawler.ui.server.pages import render
from crawler.ui.server.sessions import COOKIE, LIFETIME, sessions_of

pages = APIRouter(include_in_schema=False)
_OLD_LINK = "That link is not the one that this server printed when it started. Use that one, or the API key."


@pages.get("/sign-in")
def sign_in_page(request: Request, token: str = "") -> Response:
    """The form, or the link that the server prints. That leads on at once, so its token stays in no Referer."""
    if not token:
        return render(request, "sign_in", error=None)
    if not access.is_link_token(config_of(request), token):
        return render(request, "sign_in", HTTPStatus.FORBIDDEN, error=_OLD_LINK)
    return _begin_session(request)


@pages.post("/sign-in")
def sign_in(request: Request, key: Annotated[str, Form()] = "") -> Response:
    _refuse_other_sites(request)
    if not access.is_key(config_of(request), key):
        return render(request, "sign_in", HTTPStatus.FORBIDDEN, error="That is not the API key.")
    return _begin_session(request)


@pages.post("/sign-out")
def sign_out(request: Request) -> Response:
    _refuse_other_sites(request)
    _end_session(request)
    response = RedirectResponse("/sign-in", HTTPStatus.SEE_OTHER)
    response.delete_cookie(COOKIE)
    return response


def _begin_session(request: Request) -> Response:
    with suppress(CrawlerError):  # The browser is about to forget its old session, and could then never end it.
        _end_session(request)

    cookie = sessions_of(request).begin()
    is_https = request.url.scheme == "https"
    response = RedirectResponse("/dashboard", HTTPStatus.SEE_OTHER)
    response.set_cookie(COOKIE, cookie, max_age=LIFETIME, secure=is_https, httponly=True, samesite="lax")
    return response


def _end_session(request: Request) -> None:
    sessions_of(request).end(request.cookies.get(COOKIE, ""))


def _refuse_other_sites(request: Request) -> None:
    if access.is_cross_site(request):
        raise HTTPException(HTTPStatus.FORBIDDEN, access.CROSS_SITE_REFUSAL)
