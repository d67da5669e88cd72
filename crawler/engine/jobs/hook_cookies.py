"""Turn what a login hook returns into Netscape cookie lines, the form in which a crawl keeps its cookies."""

import re
from collections.abc import Mapping
from http.cookiejar import Cookie
from typing import Any

from crawler.rules.urls import split_origin

HookCookie = Mapping[str, Any]  # As Playwright gives one: a name and a value, and perhaps domain, path and secure.

_BRACKETS = re.compile(r"[\[\]]")  # Around an IPv6 address.
_NOT_FOR_A_HEADER = re.compile(r"[^\x20-\x7e\xa0-\xff]")
_NO_EXPIRY = "0"


def cookies_in(result: Any) -> list[HookCookie]:
    """The cookies in a dict, a jar, a session or response that has a jar, or a list as Playwright gives it.

    Raises ValueError if there are none.
    """
    jar = _jar_of(result)
    cookies: list[HookCookie]
    if isinstance(jar, Mapping) and not hasattr(jar, "set_cookie"):  # The jar of requests is a mapping too.
        cookies = [{"name": name, "value": getattr(value, "value", value)} for name, value in jar.items()]
    elif jar and not isinstance(jar, str | bytes):
        cookies = [_from_cookiejar(cookie) if isinstance(cookie, Cookie) else cookie for cookie in jar]
    else:
        cookies = []

    if not cookies:
        raise ValueError("it gave no cookies, such as {'session': 'abc'}")
    return cookies


def _jar_of(result: Any) -> Any:
    jar = getattr(result, "cookies", result)  # A session or a response.
    if callable(jar):  # A Playwright context.
        jar = jar()
    return getattr(jar, "jar", jar)  # httpx wraps its jar.


def _from_cookiejar(cookie: Cookie) -> HookCookie:
    return {
        "name": cookie.name,
        "value": cookie.value or "",
        "domain": cookie.domain,
        "path": cookie.path,
        "secure": cookie.secure,
    }


def netscape_line(cookie: HookCookie, origin: str) -> str:
    """A cookie that names no domain is for the host of `origin`. Raises ValueError if it could not be sent."""
    domain = _domain_of(cookie, origin)
    includes_subdomains = _flag(domain.startswith("."))
    path = str(cookie.get("path") or "/")
    is_secure = _flag(cookie.get("secure"))
    name = str(cookie["name"])
    if cookie["value"] is None:
        raise ValueError(f"the cookie {name!r} has no value")

    fields = [domain, includes_subdomains, path, is_secure, _NO_EXPIRY, name, str(cookie["value"])]
    if _NOT_FOR_A_HEADER.search("".join(fields)):
        raise ValueError(f"the cookie {name!r} holds a character that a header cannot")
    return "\t".join(fields)


def _domain_of(cookie: HookCookie, origin: str) -> str:
    host = split_origin(origin)[0].strip("[]")
    domain = _BRACKETS.sub("", str(cookie.get("domain") or host))
    if domain == f"{host}.local":  # Python's name for a host with no dot.
        return host
    return domain


def _flag(value: object) -> str:
    return "TRUE" if value else "FALSE"
