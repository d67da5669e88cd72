"""What a scrape that comes over HTTP may ask for."""

from collections.abc import Collection, Mapping
from typing import Any

from crawler.core.errors import UsageError
from crawler.core.options import check
from crawler.features.scrape.results import SCRAPING, check_names
from crawler.rules.urls import (
    origin_of,
    read_seed,
)
from crawler.ui.server.config import Config
from crawler.ui.server.policy import check_files, check_origin, check_powers, check_shapes

_MOST_SCRAPED = 100


def admit_scrape(config: Config, request: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    given = {"url" if name == "urls" else name: value for name, value in request.items() if value is not None}
    if request.get("url") is not None and request.get("urls") is not None:
        raise UsageError("Give url or urls, and not both.")
    check_names(given, keys)
    check_files(config, given)
    check_shapes(given)
    urls = [given["url"]] if isinstance(given.get("url"), str) else given.get("url", ())
    if not 0 < len(urls) <= _MOST_SCRAPED:
        raise UsageError(f"Give a url, or a list of up to {_MOST_SCRAPED}.")
    check_powers(config, check({name: value for name, value in given.items() if name in SCRAPING}), "")
    for url in urls:
        check_origin(config, origin_of(read_seed(url)))
    return given if config.allow_private else given | {"private_seeds": False}
