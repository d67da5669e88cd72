"""Scrapes over HTTP."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Annotated, Any

from fastapi import Body, Request, Response
from msgspec import json
from typing_extensions import TypedDict

from crawler.core.extracts import SCRAPE_KINDS
from crawler.core.options import Options
from crawler.features.scrape.policy import admit_scrape
from crawler.features.scrape.results import SCRAPE_DEFAULTS, SCRAPING, Scrape
from crawler.ui.server import policy
from crawler.ui.server.access import config_of
from crawler.ui.server.config import Config
from crawler.ui.server.routers import operator_api

api = operator_api("Scrapes")
_LIMIT = 100
# Apart from the server's own, so that scrapes of a slow site cannot hold up its other routes.
_threads = ThreadPoolExecutor(32, "scrape")
_KIND = {"type": "string", "enum": list(SCRAPE_KINDS)}
_ASKED: dict[str, dict[str, Any]] = {
    "url": {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}], "description": "Up to 100."},
    "extract": {"anyOf": [_KIND, {"type": "array", "items": _KIND}], "description": "The default is auto."},
    "force_refresh": {"type": "boolean", "description": "Ask the site, whatever is in the cache."},
    "max_age": {"type": "number", "description": "Seconds for which a cached page is fresh."},
    "limit": {"type": "integer", "default": _LIMIT, "description": "Most items of each list."},
    "cursor": {"type": "string", "description": "From the last answer. It gets a 409 if the list has changed."},
    **{name: schema for name, schema in Options.model_json_schema()["properties"].items() if name in SCRAPING},
}
_ASKED["retries"] = _ASKED["retries"] | {"default": SCRAPE_DEFAULTS["retries"]}
# With none given, only a page with few headlines is rendered.
_ASKED["render"] = {name: value for name, value in _ASKED["render"].items() if name != "default"}


class Scrapes(TypedDict):
    results: list[Scrape]


@api.post("/api/scrape", response_model=Scrape | Scrapes)
async def scrape(
    request: Request, body: Annotated[dict[str, Any], Body(json_schema_extra={"properties": _ASKED})]
) -> Response:
    """Fetch a page now and extract from it. A list of URLs gives `results`, in the same order."""
    return Response(json.encode(await answer(config_of(request), body)), media_type="application/json")


async def answer(config: Config, request: Mapping[str, Any]) -> Scrape | Scrapes:
    """Cancelling it ends the scrape's requests."""
    stop = threading.Event()
    try:
        return await asyncio.get_running_loop().run_in_executor(_threads, _answer, config, request, stop)
    finally:
        stop.set()


def _answer(config: Config, request: Mapping[str, Any], stop: threading.Event) -> Scrape | Scrapes:
    from crawler.features.scrape.api import scrape_within

    given: dict[str, Any] = {"limit": _LIMIT} | admit_scrape(config, request, _ASKED.keys())
    found = scrape_within(_may_ask(config), stop, data=config.data, **given)
    return Scrapes(results=found) if isinstance(found, list) else found


@cache
def _may_ask(config: Config) -> Callable[[str], bool]:
    """The same function each time, because it is part of the memory cache's key."""
    return partial(policy.may_ask, config)
