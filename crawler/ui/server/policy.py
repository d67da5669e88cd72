"""What a start that comes over HTTP may ask for. The server's own settings decide, whoever holds the key."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from fastapi import HTTPException

import crawler
from crawler.api.pagination import seeded_origins
from crawler.core.credentials import signed_in
from crawler.core.errors import NotFoundError, UsageError
from crawler.core.hooks import HOOKS
from crawler.core.options import Options, unknown_option
from crawler.engine.runs.submission import FILE_OPTIONS, Submission, submit
from crawler.rules import admission
from crawler.rules.addresses import is_public
from crawler.rules.urls import (
    as_requested,
    domain_of,
    is_address,
    is_web,
    origin_of,
    resolve,
    split_origin,
)
from crawler.ui.server.config import Config, is_loopback

_KEYS = ("url", "urls", "name", "reset", "seeds", "single", "force", *Options.model_fields)
_CREDENTIALS = ("auth", "header", "cookies", "login_hook")
_SCOPES = ("prefix", "site", "domain", "any")  # Each takes in those before it.


def admit(config: Config, request: Mapping[str, Any]) -> Submission:
    given = {name: value for name, value in request.items() if value is not None}
    check_files(config, given)
    for name in given.keys() & {*HOOKS, "hook_path"}:
        _need(config.allow_hooks, f"{name} runs code on the server and its workers", "--allow-hooks")
    for name in given.keys() - set(_KEYS):
        raise UsageError(unknown_option(name, _KEYS))
    check_shapes(given)
    submission = submit(None, given)
    options, origins = submission.options, {origin_of(seed) for seed in submission.seeds}
    check_powers(config, options | ({"private_seeds": True} if "private_seeds" in submission.reset else {}), "")
    try:
        before = crawler.status(submission.name, data=config.data)["options"]
        origins -= seeded_origins(submission.name, origins, data=config.data)
    except NotFoundError:
        before = None
    for origin in origins:
        check_origin(config, origin)
    if (hook := resolve(None, options.get("webhook", ""))) and is_web(hook):
        _check_address(config, origin_of(as_requested(hook)))
    kept = {name: value for name, value in (before or {}).items() if name not in (*options, *submission.reset)}
    had, scope = before or {}, (kept | options).get("scope", "site")
    is_wider = bool(origins) or _SCOPES.index(scope) > _SCOPES.index(had.get("scope", "site"))
    is_exposed = bool(options.keys() & {"proxy", "webhook"}) or (
        options.get("verify_tls") is False and had.get("verify_tls", True)
    )
    if before is not None and (is_wider or is_exposed):
        _check_inheritance(
            config, submission.name, kept if "private_seeds" in options else {"private_seeds": True} | kept
        )
    if config.crawl_host and is_wider:
        _check_scope(config, scope, origins)
    if config.crawl_host and (before is None or is_wider or "crawl_host" in (*options, *submission.reset)):
        options["crawl_host"] = list(config.crawl_host)  # A seed may redirect anywhere, so the workers must know.
    if before is None and not config.allow_private:
        options["private_seeds"] = False  # A name may lead anywhere, so the fetchers have the last word.
    return submission


def may_ask(config: Config, origin: str) -> bool:
    return not config.crawl_host or admission.may_ask(config.crawl_host, origin)


def check_files(config: Config, given: Mapping[str, Any]) -> None:
    for name in given.keys() & {*FILE_OPTIONS, "config"}:
        if name == "config" or given[name] == "-":
            raise HTTPException(403, f"{name} cannot be given like that over HTTP. Put its values in the request.")
        _need(config.allow_files, f"{name} names a file on the server", "--allow-files")


def check_shapes(given: Mapping[str, Any]) -> None:
    """`submit` takes any iterable, and would read a JSON object as its keys."""
    for name in given.keys() & {"url", "urls", "reset", "header", "field"}:
        value = given[name]
        if name in ("header", "field") and isinstance(value, dict):
            value = list(value.values())
        if not all(isinstance(each, str) for each in (value if isinstance(value, list) else [value])):
            raise UsageError(f"Bad {name}: it should be a string or a list of strings.")


def check_powers(config: Config, options: Mapping[str, Any], whose: str) -> None:
    values = [
        *map(options.get, ("auth", "proxy", "webhook", "webhook_secret")),
        *(line.partition(": ")[2] for line in options.get("header", ())),
    ]
    if any(re.fullmatch(r"env:\w+", value or "") for value in values):
        _need(config.allow_env, f"{whose}env: reads the workers' variables", "--allow-env")
    for name in ("allow_private", "private_seeds", "proxy"):
        if options.get(name):
            _need(config.allow_private, f"{whose}{name} can reach private addresses", "--allow-private")


def _check_inheritance(config: Config, name: str, kept: Mapping[str, Any]) -> None:
    """A crawl may be run again as it is. But what it was trusted with must not be turned on another site."""
    check_powers(config, kept, f"The crawl {name!r} cannot be widened, because its ")
    if signed_in(Options.model_construct(**{each: kept[each] for each in _CREDENTIALS if each in kept})):
        raise HTTPException(
            403, f"That could send the credentials of {name!r} elsewhere. Give them again, or a new name."
        )


def _check_address(config: Config, origin: str) -> None:
    name = split_origin(origin)[0]
    if is_loopback(name) or (is_address(name) and not is_public(name)):
        _need(config.allow_private, f"{origin} is a private address", "--allow-private")


def check_origin(config: Config, origin: str) -> None:
    _check_address(config, origin)
    if not may_ask(config, origin):
        raise HTTPException(403, f"This server may fetch only {', '.join(config.crawl_host)}, not {origin}.")


def _check_scope(config: Config, scope: str, origins: set[str]) -> None:
    is_covered = origins and all(_is_listed(config, f"*.{domain_of(origin)}") for origin in origins)
    if scope == "any" or (scope == "domain" and not is_covered):
        raise HTTPException(403, f"The scope {scope} reaches beyond the hosts that this server may crawl.")


def _is_listed(config: Config, *names: str) -> bool:
    return any(name == listed or fnmatchcase(name, listed) for name in names for listed in config.crawl_host)


def _need(is_allowed: bool, cause: str, setting: str) -> None:
    if not is_allowed:
        raise HTTPException(403, f"{cause}. That needs a server started with {setting}.")
