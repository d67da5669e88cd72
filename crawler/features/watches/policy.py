"""What a watch that is added over HTTP may ask for."""

from collections.abc import Mapping
from typing import Any

from crawler.features.watches.api import shared_options
from crawler.features.watches.target import StoredTarget
from crawler.features.watches.watch_config import checked_target
from crawler.rules.urls import origin_of
from crawler.ui.server.config import Config
from crawler.ui.server.policy import check_origin, check_privileges, check_shapes, needs_setting


def admit_target(config: Config, request: Mapping[str, Any]) -> StoredTarget:
    """Check a request against what the server allows, and give its target, confined to the server's hosts."""
    check_shapes({name: value for name, value in request.items() if value is not None})
    target = checked_target(request)
    check_privileges(config, target, whose="")
    check_origin(config, origin_of(target["url"]))
    _check_shared_options(config)
    if config.crawl_host:
        target["crawl_host"] = list(config.crawl_host)
    return target


def _check_shared_options(config: Config) -> None:
    """A new watch inherits them, so they must not reach further than the server allows."""
    shared = shared_options(config.settings)
    for name in ("allow_private", "proxy"):
        if shared.get(name) and not config.allow_private:
            raise needs_setting("--allow-private", f"The watches' {name} can reach private addresses")
