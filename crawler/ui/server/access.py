"""Who is the operator: whoever has the API key, or has signed in."""

import hmac

from fastapi import HTTPException, Request

from crawler.ui.server.config import Config
from crawler.ui.server.sessions import is_signed_in

CROSS_SITE_REFUSAL = "Another site's page may not make this request."


def config_of(request: Request) -> Config:
    """The settings of the server that is answering the request."""
    config: Config = request.app.state.config
    return config


def refusal(request: Request) -> HTTPException | None:
    """Why a request does not count as the operator's, or None if it does."""
    sent_key = _sent_key(request)
    if sent_key:
        if is_key(config_of(request), sent_key):
            return None
        return _unauthorised("That is not the API key.")

    if is_cross_site(request):  # A browser may add the session's cookie to another site's request.
        return HTTPException(403, CROSS_SITE_REFUSAL)
    if is_signed_in(request):
        return None
    return _unauthorised("This needs the API key. Send it as the header `Authorization: Bearer KEY`.")


async def require_operator(request: Request) -> None:
    """A dependency that refuses anyone but the operator."""
    error = refusal(request)
    if error:
        raise error


def is_key(config: Config, candidate: str) -> bool:
    return _is_secret(candidate, config.key)


def is_link_token(config: Config, candidate: str) -> bool:
    return _is_secret(candidate, config.link_token)


def is_cross_site(request: Request) -> bool:
    """Whether another site's page has made the request, other than by a link, which is harmless.

    Browsers say where a request comes from, and pages cannot forge that.
    """
    headers = request.headers
    fetch_site = headers.get("sec-fetch-site")
    if fetch_site:
        is_link = request.method == "GET" and headers.get("sec-fetch-mode") == "navigate"
        return fetch_site not in ("same-origin", "none") and not is_link

    origin = headers.get("origin")
    if origin is None:
        return False
    _, _, origin_host = origin.partition("://")
    return origin_host != headers.get("host")


def _sent_key(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token
    return request.headers.get("x-api-key")


def _is_secret(candidate: str, secret: str) -> bool:
    return hmac.compare_digest(candidate.strip().encode(errors="replace"), secret.encode())


def _unauthorised(message: str) -> HTTPException:
    return HTTPException(401, message, headers={"WWW-Authenticate": "Bearer"})
