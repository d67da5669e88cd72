"""Who is the operator: whoever has the API key, or with no key set, whoever is on this machine."""

import hmac
import time

from fastapi import HTTPException, Request

from crawler.web.config import Config, is_loopback
from crawler.web.gate import host_name

COOKIE, SESSION = "crawler_session", 12 * 3600
_FORWARDING = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip", "via")


def config_of(request: Request) -> Config:
    return request.app.state.config  # type: ignore[no-any-return]


def refusal(request: Request) -> HTTPException | None:
    """None for the operator."""
    config, headers = config_of(request), request.headers
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    if config.key and (given := (bearer if scheme.lower() == "bearer" else headers.get("x-api-key"))):
        return None if is_key(config, given) else _unknown("That is not the API key.")
    if is_cross_site(request):
        return HTTPException(403, "Another site's page may not make this request.")
    if config.key:
        if _is_session(config.key, request.cookies.get(COOKIE, "")):
            return None
        return _unknown("This needs the API key. Send it as the header `Authorization: Bearer KEY`.")
    is_direct = not any(name in headers for name in _FORWARDING) and is_loopback(host_name(headers.get("host", "")))
    if is_direct and is_loopback(config.host):
        return None
    return HTTPException(403, "With no CRAWLER_API_KEY set, this is served only on 127.0.0.1, and not through a proxy.")


async def operator(request: Request) -> None:
    if error := refusal(request):
        raise error


def is_key(config: Config, given: str) -> bool:
    return config.key is not None and hmac.compare_digest(given.strip().encode(errors="replace"), config.key.encode())


def is_cross_site(request: Request) -> bool:
    """Browsers say where a request comes from, and pages cannot forge that. Following a link is harmless."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        is_link = request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate"
        return site not in ("same-origin", "none") and not is_link
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def new_session(key: str) -> str:
    """It holds no secret and needs no storage, and a new key ends them all."""
    return _signed(key, str(int(time.time()) + SESSION))


def _is_session(key: str, cookie: str) -> bool:
    until = cookie.partition(".")[0]
    return cookie.isascii() and hmac.compare_digest(cookie, _signed(key, until)) and int(until) > time.time()


def _signed(key: str, until: str) -> str:
    return f"{until}.{hmac.new(key.encode(), f'session {until}'.encode(), 'sha256').hexdigest()}"


def _unknown(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
