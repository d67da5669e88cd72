"""Follow a redirect by one hop."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from crawler.core.options import Options
from crawler.core.records import UrlRow, Via
from crawler.core.states import Kind
from crawler.rules.links import is_insecure, secured
from crawler.rules.urls import as_requested, is_web, key_of, origin_of, resolve

STATUSES = (301, 302, 303, 307, 308)
_REFRESH = re.compile(r"(?i)\s*(\d{1,9})[\d.]*\s*[;,\s]\s*(?:url\s*=)?(.+)", re.ASCII)


def target_of(url: str, status: int | None, location: str | None) -> str | None:
    """Where a response redirects to. Browsers escape the raw bytes of a Location, whatever their encoding."""
    if status not in STATUSES or not location:
        return None
    return resolve(url, _escaped(location))


def refresh_of(header: str | None) -> tuple[float, str] | None:
    """The delay and the address of a Refresh header, which is written as the meta tag's content is."""
    found = _REFRESH.fullmatch(header or "")
    if not found:
        return None
    address = found[2].strip()
    if address.startswith(("'", '"')):
        address = address[1:].partition(address[0])[0]
    return float(found[1]), _escaped(address)


def hop(
    row: UrlRow, target: str, set_cookie: bool, normalise: Callable[[str], str], limit: int
) -> tuple[str, Via, bool] | None:
    """The URL to queue, how it was reached, and whether it is a hop back. None means a loop or too long a chain."""
    assert is_web(target)
    before = row.via or Via()
    chain, cookie = (*before.chain, _mark(row.url)), before.cookie or set_cookie
    if len(chain) > limit:
        return None
    url, spelled = normalise(target), None
    if row.depth != 0 and is_insecure(url, origin_of(row.url)) and _mark(secured(url)) not in chain:
        url = secured(url)
    if visits := chain.count(_mark(url)):
        # A second request is worth making only if something about it will differ.
        spelled = as_requested(target)
        if visits > 1 or not (cookie or spelled != url or (url != row.url and _mark(url) == chain[-1])):
            return None
    return url, replace(before, chain=chain, cookie=cookie, spelled=spelled, single=False), bool(visits)


def has_passed(via: Via | None, url: str) -> bool:
    """Whether the URL is one of those that redirected here."""
    return via is not None and _mark(url) in via.chain


def _escaped(header: str) -> str:
    return re.sub(r"[\x80-\xff]", lambda byte: f"%{ord(byte[0]):02X}", header)


def _mark(url: str) -> str:
    return key_of(url)[:6].hex()


def redirect_limit(options: Options, kind: Kind) -> int:
    """robots.txt is followed for at least five hops (RFC 9309 section 2.3.1.2)."""
    return max(options.max_redirects, 5) if kind == Kind.ROBOTS else options.max_redirects
