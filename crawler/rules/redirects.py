"""Follow a redirect by one hop."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from crawler.core.records import Row, Via
from crawler.rules.links import is_insecure, secured
from crawler.rules.urls import as_requested, is_web, key_of, origin_of, resolve

STATUSES = (301, 302, 303, 307, 308)


def target_of(url: str, status: int | None, location: str | None) -> str | None:
    """Where a response redirects to. Browsers escape the raw bytes of a Location, whatever their encoding."""
    if status not in STATUSES or not location:
        return None
    return resolve(url, re.sub(r"[\x80-\xff]", lambda byte: f"%{ord(byte[0]):02X}", location))


def hop(
    row: Row, target: str, set_cookie: bool, normalise: Callable[[str], str], limit: int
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


def _mark(url: str) -> str:
    return key_of(url)[:6].hex()
