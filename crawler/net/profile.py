"""What every request of one crawl to one origin has in common."""

import os
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from crawler.core.credentials import is_secret_header, reveal
from crawler.core.options import Options
from crawler.rules.urls import split_origin

_DEFAULT_HEADERS = (
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Encoding: gzip, deflate, br, zstd",
)


class Profile(NamedTuple):
    headers: tuple[bytes, ...]
    cookie: bytes  # A given Cookie header, apart so that the site's own cookies can join it.
    auth: bytes | None
    proxy: str
    timeout: float
    verify_tls: bool
    ca_pem: str | None

    def joined(self, sent: Mapping[str, str]) -> "Profile":
        """With a browser's headers, whose names are in lower case. The user's own win, but for Accept."""
        kept = [line for line in self.headers if "accept" not in sent or not line.lower().startswith(b"accept:")]
        taken = {line.partition(b":")[0].lower().decode() for line in kept} | {"cookie"}
        added = [
            f"{name}: {value}".encode() for name, value in sent.items() if name not in taken and value.isprintable()
        ]
        cookie = b"; ".join(filter(None, (self.cookie, sent.get("cookie", "").encode())))
        return self._replace(headers=(*kept, *added, b"Expect:"), cookie=cookie)


def profile_for(origin: str, options: Options, ca_pem: str | None, *, trusted: bool) -> Profile:
    """Only a `trusted` origin gets the credentials. Raises UsageError if an `env:` value is missing."""
    given = [line for line in options.header if trusted or not is_secret_header(line)]
    names = {line.partition(":")[0].lower() for line in given}
    usual = (f"User-Agent: {options.user_agent}", *_DEFAULT_HEADERS)
    lines = [line for line in usual if line.partition(":")[0].lower() not in names]
    cookies = []
    for line in given:
        name, _, value = line.partition(": ")
        if name.lower() == "cookie":
            cookies.append(reveal(value))
        else:
            lines.append(f"{name}: {reveal(value)}")
    return Profile(
        tuple(map(os.fsencode, lines)),
        os.fsencode("; ".join(cookies)),
        os.fsencode(reveal(options.auth)) if trusted and options.auth else None,
        reveal(options.proxy) if options.proxy else _usual_proxy(origin),
        options.timeout,
        options.verify_tls,
        ca_pem,
    )


def _usual_proxy(origin: str) -> str:
    """Chosen here, not by libcurl, because the address guard must know when a proxy is in the way."""
    proxies = getproxies_environment()
    scheme, _, authority = origin.partition("://")
    if not (proxy := proxies.get(scheme) or proxies.get("all")) or proxy_bypass_environment(authority, proxies):
        return ""
    for network in proxies.get("no", "").split(","):
        with suppress(ValueError):
            if ip_address(split_origin(origin)[0].strip("[]")) in ip_network(network.strip(), strict=False):
                return ""
    return proxy
