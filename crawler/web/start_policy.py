"""Judge a request to start a crawl against the server's settings, and against what that crawl already has."""

from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from fastapi import HTTPException

import crawler
from crawler.api.queries import seeded_origins
from crawler.api.seeds import seed_page
from crawler.core.credentials import is_masked, signed_in
from crawler.core.errors import NotFoundError, UsageError
from crawler.core.hooks import HOOKS
from crawler.core.options import Options, check, unknown_option
from crawler.engine.runs.stand_ins import complete_aliases
from crawler.engine.runs.submission import Submission, submit
from crawler.rules.urls import as_requested, domain_of, is_web, origin_of, resolve
from crawler.ui.server import policy
from crawler.ui.server.config import Config

_KEYS = ("url", "urls", "name", "reset", "seeds", "sync_seeds", "drop_seed", "single", "force", *Options.model_fields)
_CODE_OPTIONS = (*HOOKS, "hook_path")
_CREDENTIALS = ("auth", "header", "cookies", "login_hook")
_SCOPES = ("prefix", "site", "domain", "any")  # Each takes in those before it.
_DEFAULT_SCOPE = "site"
_SEEDS_FOR_ALIASES = 200  # Among which the preview is looked for.


def admit(config: Config, request: Mapping[str, Any]) -> Submission:
    """The submission for a request, with the server's own limits added to its options. Raises if it is refused."""
    submission = _read_request(config, request)
    change = _CrawlChange(config, submission)

    for origin in change.new_origins:
        policy.check_origin(config, origin)
    _check_webhook(config, submission.options)
    if not change.is_new and (change.widens() or change.exposes_secrets() or change.presses_buttons()):
        _check_kept_options(config, submission, change.kept_options)
    if config.crawl_host and change.widens():
        _check_scope(config, change.scope, change.new_origins)

    submission.options.update(_server_limits(config, change))
    return submission


def may_set(config: Config, option: str) -> bool:
    """Whether the server's settings let a request give an option a value of its own."""
    if option == "crawl_host":
        return not config.crawl_host
    try:
        _check_names(config, {option: "on"})
        policy.check_privileges(config, {option: "on"}, whose="")
    except HTTPException:
        return False
    return True


class _CrawlChange:
    """How a submission differs from the stored crawl of its name, if there is one."""

    def __init__(self, config: Config, submission: Submission) -> None:
        self._submission = submission
        self.new_origins = {origin_of(seed) for seed in submission.seeds}
        try:
            self._stored_options = crawler.status(submission.name, data=config.data)["options"]
            self.new_origins -= seeded_origins(submission.name, self.new_origins, data=config.data)
            self.is_new = False
        except NotFoundError:
            self._stored_options = {}
            self.is_new = True

        self.kept_options = {name: value for name, value in self._stored_options.items() if not self.replaces(name)}
        masked_headers = list(filter(is_masked, submission.options.get("header", ())))
        if masked_headers:  # They stand for secrets that the crawl keeps, and that the request does not know.
            self.kept_options["header"] = masked_headers
        self.scope = (self.kept_options | submission.options).get("scope", _DEFAULT_SCOPE)

    def replaces(self, option: str) -> bool:
        """Whether it sets or resets an option."""
        return option in self._submission.options or option in self._submission.reset

    def widens(self) -> bool:
        """Whether it takes the crawl to hosts or pages that it could not reach before."""
        stored_scope = self._stored_options.get("scope", _DEFAULT_SCOPE)
        return bool(self.new_origins) or _SCOPES.index(self.scope) > _SCOPES.index(stored_scope)

    def exposes_secrets(self) -> bool:
        """Whether it lets a third party see what the crawl sends or finds."""
        options = self._submission.options
        if "proxy" in options or "webhook" in options:
            return True
        return options.get("verify_tls") is False and bool(self._stored_options.get("verify_tls", True))

    def presses_buttons(self) -> bool:
        """Whether it has the browser click on something new, which a session may allow to do harm."""
        selectors = self._submission.options.get("click", ())
        return not set(selectors) <= set(self._stored_options.get("click", ()))


def _read_request(config: Config, request: Mapping[str, Any]) -> Submission:
    """Files and hooks are judged before `submit` is called, because it reads the one and imports the other."""
    given = {name: value for name, value in request.items() if value is not None}
    _check_names(config, given)
    policy.check_shapes(given)

    submission = submit(urls=None, arguments=_with_whole_aliases(config, given))
    asked_for = dict(submission.options)
    if "private_seeds" in submission.reset:  # It is on by default.
        asked_for["private_seeds"] = True
    policy.check_privileges(config, asked_for, whose="")
    return submission


def _with_whole_aliases(config: Config, given: dict[str, Any]) -> dict[str, Any]:
    """An alias finds its preview among the seeds. For a request that has none, those are the crawl's own."""
    has_seeds = not given.keys().isdisjoint(("url", "urls", "seeds"))
    if "alias" not in given or has_seeds or not isinstance(given.get("name"), str):
        return given
    aliases = check({"alias": given["alias"]})["alias"]
    name = submit(urls=None, arguments={"name": given["name"]}).name  # It is checked before it is looked up.
    with suppress(NotFoundError):
        aliases = complete_aliases(aliases, seed_page(name, 1, _SEEDS_FOR_ALIASES, data=config.data).urls)
    return given | {"alias": aliases}


def _check_names(config: Config, given: Mapping[str, Any]) -> None:
    """Refuse the keys that name files or code, unless that is allowed, and those that are unknown."""
    policy.check_files(config, given)
    for name in given:
        if name in _CODE_OPTIONS and not config.allow_hooks:
            raise policy.needs_setting("--allow-hooks", f"{name} runs code on the server and its workers")
    for name in given:
        if name not in _KEYS:
            raise UsageError(unknown_option(name, _KEYS))


def _server_limits(config: Config, change: _CrawlChange) -> dict[str, object]:
    """The options by which the workers keep to the server's settings, where the request alone cannot be judged."""
    limits: dict[str, object] = {}
    if config.crawl_host and (change.is_new or change.widens() or change.replaces("crawl_host")):
        limits["crawl_host"] = list(config.crawl_host)  # A seed may redirect anywhere.
    if change.is_new and not config.allow_private:
        limits["private_seeds"] = False  # A name may resolve to any address.
    return limits


def _check_webhook(config: Config, options: Mapping[str, Any]) -> None:
    url = resolve(None, options.get("webhook", ""))
    if url and is_web(url):
        policy.check_address(config, origin_of(as_requested(url)))


def _check_kept_options(config: Config, submission: Submission, kept_options: Mapping[str, Any]) -> None:
    """A crawl may be run again as it is. But what it was trusted with must not be turned on another site."""
    name = submission.name
    kept = dict(kept_options)
    if "private_seeds" not in submission.options:
        kept.setdefault("private_seeds", True)  # Its default.
    policy.check_privileges(config, kept, whose=f"The crawl {name!r} cannot be widened, because its ")

    credentials = {option: kept[option] for option in _CREDENTIALS if option in kept}
    if signed_in(Options.model_construct(**credentials)):
        message = f"That could send the credentials of {name!r} elsewhere. Give them again, or a new name."
        raise HTTPException(403, message)


def _check_scope(config: Config, scope: str, new_origins: set[str]) -> None:
    """Refuse a scope that goes beyond the server's `--crawl-host`."""
    covers_domains = bool(new_origins) and all(_allows_whole_domain(config, origin) for origin in new_origins)
    if scope == "any" or (scope == "domain" and not covers_domains):
        raise HTTPException(403, f"The scope {scope} reaches beyond the hosts that this server may crawl.")


def _allows_whole_domain(config: Config, origin: str) -> bool:
    subdomains = f"*.{domain_of(origin)}"
    return any(subdomains == allowed or fnmatchcase(subdomains, allowed) for allowed in config.crawl_host)
