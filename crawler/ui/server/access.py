"""Who is the operator: whoever has the API key, or has signed in."""

import hmac

from fastapi import HTTPException, Request

from crawler.ui.server.config import Config
from crawler.ui.server.sessions import is_signed_in


def config_of(request: Request) -> Config:
    return request.app.state.config  # type: ignore[no-any-return]


def refusal(request: Request) -> HTTPException | None:
    """None for the operator."""
    config, headers = config_of(request), request.headers
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    given = bearer if scheme.lower() == "bearer" else headers.get("x-api-key")
    if given:
        return None if _matches(given, config.key) else _unknown("That is not the API key.")
    if is_cross_site(request):
        return HTTPException(403, "Another site's page may not make this request.")
    if is_signed_in(request):
        return None
    return _unknown("This needs the API key. Send it as the header `Authorization: Bearer KEY`.")


async def operator(request: Request) -> None:
    if error := refusal(request):
        raise error


def is_key(config: Config, given: str) -> bool:
    return _matches(given, config.key)


def is_link_token(config: Config, given: str) -> bool:
    return _matches(given, config.link_token)


def is_cross_site(request: Request) -> bool:
    """Browsers say where a request comes from, and pages cannot forge that. Following a link is harmless."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        is_link = request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate"
        return site not in ("same-origin", "none") and not is_link
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _matches(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.strip().encode(errors="replace"), secret.encode())


def _unknown(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
