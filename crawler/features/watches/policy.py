"""What a watch that is added over HTTP may ask for."""

from collections.abc import Mapping
from typing import Any

from crawler.features.watches.target import StoredTarget
from crawler.features.watches.watch_config import checked_target
from crawler.rules.urls import origin_of
from crawler.ui.server.config import Config
from crawler.ui.server.policy import check_origin, check_privileges, check_shapes


def admit_target(config: Config, request: Mapping[str, Any]) -> StoredTarget:
    """Check a request against what the server allows, and give its target, confined to the server's hosts."""
    check_shapes({name: value for name, value in request.items() if value is not None})
    target = checked_target(request)
    check_privileges(config, target, whose="")
    check_origin(config, origin_of(target["url"]))
    if config.crawl_host:
        target["crawl_host"] = list(config.crawl_host)
    return target
