"""What a request over HTTP may ask for. The server's own settings decide, whoever holds the key.

Starts, scrapes and watches share these checks.
"""

import re
from collections.abc import Mapping
from typing import Any

from fastapi import HTTPException

from crawler.core.errors import UsageError
from crawler.engine.runs.submission import FILE_OPTIONS
from crawler.rules import admission
from crawler.rules.addresses import is_public
from crawler.rules.urls import is_address, split_origin
from crawler.ui.server.config import Config, is_loopback

_LIST_OPTIONS = ("url", "urls", "reset", "drop_seed")
_PAIR_OPTIONS = ("header", "field")  # These may be JSON objects too.
_SECRET_OPTIONS = ("auth", "proxy", "webhook", "webhook_secret")  # These, and headers, may be env:NAME.
_PRIVATE_OPTIONS = ("allow_private", "private_seeds", "proxy")


def may_ask(config: Config, origin: str) -> bool:
    """Whether the server's `--crawl-host` lets it fetch from an origin."""
    return not config.crawl_host or admission.may_ask(config.crawl_host, origin)


def check_files(config: Config, given: Mapping[str, Any]) -> None:
    """Refuse options that name the server's files, unless it allows that. A config file or `-` is always refused."""
    for name, value in given.items():
        if name != "config" and name not in FILE_OPTIONS:
            continue
        if name == "config" or value == "-":
            raise HTTPException(403, f"{name} cannot be given like that over HTTP. Put its values in the request.")
        if not config.allow_files:
            raise needs_setting("--allow-files", f"{name} names a file on the server")


def check_shapes(given: Mapping[str, Any]) -> None:
    """Refuse JSON that is not text where text is wanted. `submit` takes any iterable, and so an object as its keys."""
    for name, value in given.items():
        if name not in _LIST_OPTIONS and name not in _PAIR_OPTIONS:
            continue

        if isinstance(value, list):
            items = value
        elif isinstance(value, dict) and name in _PAIR_OPTIONS:
            items = list(value.values())
        else:
            items = [value]
        if not all(isinstance(item, str) for item in items):
            raise UsageError(f"Bad {name}: it should be a string or a list of strings.")


def check_privileges(config: Config, options: Mapping[str, Any], whose: str) -> None:
    """Refuse checked options that read the workers' variables or reach private addresses, unless they are allowed.

    `whose` is put before the option's name in the refusal.
    """
    if not config.allow_env and _reads_variables(options):
        raise needs_setting("--allow-env", f"{whose}env: reads the workers' variables")

    for name in _PRIVATE_OPTIONS:
        if options.get(name) and not config.allow_private:
            raise needs_setting("--allow-private", f"{whose}{name} can reach private addresses")


def check_origin(config: Config, origin: str) -> None:
    """Refuse an origin that the server may not fetch from."""
    check_address(config, origin)
    if not may_ask(config, origin):
        raise HTTPException(403, f"This server may fetch only {', '.join(config.crawl_host)}, not {origin}.")


def check_address(config: Config, origin: str) -> None:
    """Refuse an origin that is plainly private, unless that is allowed. No name is looked up."""
    host, _ = split_origin(origin)
    is_private = is_loopback(host) or (is_address(host) and not is_public(host))
    if is_private and not config.allow_private:
        raise needs_setting("--allow-private", f"{origin} is a private address")


def needs_setting(setting: str, cause: str) -> HTTPException:
    """The refusal of something that a flag of `crawler serve` would allow."""
    return HTTPException(403, f"{cause}. That needs a server started with {setting}.")


def _reads_variables(options: Mapping[str, Any]) -> bool:
    values = [options.get(name) or "" for name in _SECRET_OPTIONS]
    for header in options.get("header", ()):
        _, _, value = header.partition(": ")
        values.append(value)
    return any(re.fullmatch(r"env:\w+", value) for value in values)
