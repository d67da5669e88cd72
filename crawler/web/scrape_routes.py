"""Scrapes over HTTP."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from typing_extensions import TypedDict

from crawler.core.extracts import SCRAPE_KINDS
from crawler.core.options import Options
from crawler.core.scrapes import SCRAPING, Scrape
from crawler.web import crawl_routes, policy
from crawler.web.access import config_of
from crawler.web.config import Config

api = APIRouter(tags=["Scrapes"], dependencies=crawl_routes.api.dependencies)
_LIMIT = 100
_KIND = {"type": "string", "enum": list(SCRAPE_KINDS)}
_ASKED = {
    "url": {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}], "description": "Up to 100."},
    "extract": {"anyOf": [_KIND, {"type": "array", "items": _KIND}], "description": "The default is auto."},
    "force_refresh": {"type": "boolean", "description": "Ask the site, whatever is in the cache."},
    "max_age": {"type": "number", "description": "Seconds for which a cached page is fresh."},
    "limit": {"type": "integer", "default": _LIMIT, "description": "Most items of each list."},
    "cursor": {"type": "string", "description": "From the last answer. It gets a 409 if the list has changed."},
    **{name: schema for name, schema in Options.model_json_schema()["properties"].items() if name in SCRAPING},
}


class Scrapes(TypedDict):
    results: list[Scrape]


@api.post("/api/scrape")
def scrape(
    request: Request, body: Annotated[dict[str, Any], Body(json_schema_extra={"properties": _ASKED})]
) -> Scrape | Scrapes:
    """Fetch a page now and extract from it. A list of URLs gives `results`, in the same order."""
    return answer(config_of(request), body)


def answer(config: Config, request: Mapping[str, Any]) -> Scrape | Scrapes:
    from crawler.api.scraping import scrape_within

    given: dict[str, Any] = {"limit": _LIMIT} | policy.admit_scrape(config, request, _ASKED.keys())
    found = scrape_within(partial(policy.may_ask, config), data=config.data, **given)
    return Scrapes(results=found) if isinstance(found, list) else found
