"""Which other origins' scripts may read a search: those of --allow-origin, and a public crawl's own.

Whoever can reach the server can search a public crawl. But a server on an intranet is also within reach of every page
that its users open, so a stranger's script must not be able to read it.
"""

from collections.abc import Iterable

from fastapi import Request

from crawler.features.search.index.searchable import SearchableIndex
from crawler.ui.server.access import config_of


def own_indexes(request: Request, indexes: Iterable[SearchableIndex]) -> list[SearchableIndex]:
    """Those of the indexes that are public, and have pages of the site whose script is asking."""
    origin = request.headers.get("origin")
    if not origin:
        return []
    spellings = _spellings_of(origin)
    return [index for index in indexes if index.is_public and not index.origins.isdisjoint(spellings)]


def is_listed(request: Request) -> bool:
    """Whether --allow-origin lets the asking script search every public crawl."""
    allowed = config_of(request).allow_origin
    return "*" in allowed or request.headers.get("origin") in allowed


def answer_headers(request: Request, searched: list[SearchableIndex]) -> dict[str, str]:
    """The headers for the results of a search of these indexes."""
    own = own_indexes(request, searched)
    return _headers(request, is_own=bool(own) and own == searched)


def fault_headers(request: Request, every_index: Iterable[SearchableIndex]) -> dict[str, str]:
    """The headers for a refusal. They do not depend on the crawl that was asked for, which may be a private one."""
    return _headers(request, is_own=bool(own_indexes(request, every_index)))


def _headers(request: Request, *, is_own: bool) -> dict[str, str]:
    headers = {"Vary": "Origin"}
    if "*" in config_of(request).allow_origin:
        headers["Access-Control-Allow-Origin"] = "*"
    elif is_own or is_listed(request):
        headers["Access-Control-Allow-Origin"] = request.headers["origin"]
    return headers


def _spellings_of(origin: str) -> set[str]:
    """The origins under which a site may have been crawled: with or without `www.`, and over http if it has https.

    The reverse does not count, since anyone on a visitor's network can pose as the http side of an https site.
    """
    scheme, _, host = origin.partition("://")
    bare_host = host.removeprefix("www.")
    spellings = {f"{scheme}://{bare_host}", f"{scheme}://www.{bare_host}"}
    if scheme == "https":
        spellings |= {f"http://{bare_host}", f"http://www.{bare_host}"}
    return spellings
