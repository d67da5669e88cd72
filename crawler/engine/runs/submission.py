"""Check a request to crawl, and read the files that it names, before anything is stored."""

import logging
import ssl
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crawler.core import hooks, logs
from crawler.core.configfiles import read_config
from crawler.core.cookiefiles import read_cookies
from crawler.core.errors import UsageError
from crawler.core.fields import parse_field
from crawler.core.options import RESERVED_NAMES, Options, check, unknown_option
from crawler.core.textfiles import file_error, read_lines
from crawler.engine.runs.arguments import StrPath, check_path, check_switch, one_or_many
from crawler.engine.runs.hook_options import check_hooks, names_a_file, with_hooks_named
from crawler.engine.runs.seed_list import SeedList, seed_url
from crawler.engine.runs.stand_ins import complete_aliases
from crawler.rules.urls import origin_of

FILE_OPTIONS = ("seeds", "cookies", "ca_file")
# These say what to start and how. Unlike the options, a crawl does not store them.
_START_KEYS = (
    "url",
    "urls",
    "name",
    "seeds",
    "sync_seeds",
    "drop_seed",
    "reset",
    "processes",
    "detach",
    "single",
    "force",
)
_MOST_PROCESSES = 256
_LONGEST_NAME = 200


@dataclass
class Submission:
    """A checked request to crawl. It holds what its files held, so it can be started on any machine."""

    name: str
    seeds: Iterable[str] = ()  # It may be given the lines of a SeedList, and yields their URLs.
    options: dict[str, Any] = field(default_factory=dict)  # Only those that were given.
    reset: list[str] = field(default_factory=list)  # The options that go back to their defaults.
    cookies: list[str] | None = None  # As Netscape cookie lines.
    ca_pem: str | None = None
    processes: int | None = None
    detach: bool = False
    first_seed: str | None = None
    single: bool = False
    force: bool = False
    scheduled: bool = False  # It is its schedule that starts it, and only if that is still due.
    keeps_budgets: bool = False  # Those of the latest run hold unless it gives others, even for a new run.
    public_from_file: bool = False  # Its option `public` was read from --config, and not given with this start.
    sync_seeds: bool = False  # The crawl's other seeds are to be dropped.
    drop_seed: list[str] = field(default_factory=list)
    seed_list: SeedList = field(init=False)  # The same as `seeds`, with their columns.

    def __post_init__(self) -> None:
        self.seed_list = self.seeds if isinstance(self.seeds, SeedList) else SeedList(self.seeds)
        self.seeds = self.seed_list

    @property
    def is_standing(self) -> bool:
        """Whether it is for a crawl that a feature keeps, such as that of the watches."""
        return self.name in RESERVED_NAMES

    def overrides(self, option: str) -> bool:
        """Whether it sets or resets an option."""
        return option in self.options or option in self.reset


def submit(urls: str | Iterable[str] | None, arguments: Mapping[str, Any], *, is_standing: bool = False) -> Submission:
    """Check a request to crawl. Raises UsageError for the first thing that is wrong with it.

    `arguments` holds options, and perhaps `config` and the keys of a start. None means not given.
    """
    values = _with_config_file(arguments)
    _check_known(values, [*_START_KEYS, "config", *Options.model_fields])
    start = {key: value for key, value in values.items() if key in _START_KEYS}
    unchecked = {key: value for key, value in values.items() if key not in _START_KEYS}

    hooks.refuse_while_loading()
    options = check(with_hooks_named(unchecked))
    reset = _check_reset(start.get("reset"))
    _check_selectors(options)
    check_hooks(unchecked, options)

    processes = _check_processes(start.get("processes"))
    detach = check_switch(start.get("detach", False), "detach")
    single = check_switch(start.get("single", False), "single")
    force = check_switch(start.get("force", False), "force")
    sync_seeds = check_switch(start.get("sync_seeds", False), "sync-seeds")
    drop_seed = [seed_url(url) for url in one_or_many(start.get("drop_seed"))]
    if single and sync_seeds:
        raise UsageError("--sync-seeds does not go with --single. To fetch only the seeds, give --max-depth 0.")
    if single and drop_seed:
        raise UsageError("--drop-seed does not go with --single. Drop the seed in a start of its own.")

    cookies = read_cookies(options["cookies"]) if "cookies" in options else None
    ca_pem = _read_certificates(options["ca_file"]) if "ca_file" in options else None
    seeds = _read_seeds(urls, start)
    name = _choose_name(start, seeds.first, is_standing=is_standing)
    if "alias" in options:
        options["alias"] = complete_aliases(options["alias"], seeds)
    if seeds.omitted:
        logs.about(name, logging.WARNING, f"passed over in its list of seeds: {seeds.describe_omissions()}")

    return Submission(
        name=name,
        seeds=seeds,
        options=options,
        reset=reset,
        cookies=cookies,
        ca_pem=ca_pem,
        processes=processes,
        detach=detach,
        first_seed=seeds.first,
        single=single,
        force=force,
        public_from_file="public" in options and arguments.get("public") is None,
        sync_seeds=sync_seeds,
        drop_seed=drop_seed,
    )


def _with_config_file(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that were given, on top of those in their config file."""
    values = {key: value for key, value in arguments.items() if value is not None}
    config_file = values.pop("config", None)
    if not config_file:
        return values
    return _read_config_file(check_path(config_file, "config")) | values


def _read_config_file(path: StrPath) -> dict[str, Any]:
    """Its values are checked here too, so that an error names the file."""
    values = resolve_paths(read_config(path), config_file=path)
    known = [*_START_KEYS, *Options.model_fields]
    try:
        for key, value in values.items():
            if key in known:
                continue
            if isinstance(value, dict):
                raise UsageError(f"Options go at the top, not under [{key}].")
            raise UsageError(unknown_option(key, known))
        check({key: value for key, value in values.items() if key not in (*_START_KEYS, *hooks.HOOKS)})
    except UsageError as error:
        raise file_error(path, str(error)) from None
    return values


def resolve_paths(values: Mapping[str, Any], *, config_file: StrPath) -> dict[str, Any]:
    """Take the paths in a config file as relative to its own folder, so that it works from any other."""

    def resolve(path: StrPath) -> str:
        return str(Path(config_file).parent / Path(path).expanduser())

    resolved = dict(values)
    for key, value in values.items():
        if not isinstance(value, str):
            continue
        if key in FILE_OPTIONS or (key in hooks.HOOKS and names_a_file(value)):
            resolved[key] = resolve(value)

    if values.keys() & {*hooks.HOOKS, "hook_path"}:
        folders = one_or_many(values.get("hook_path", "."))
        resolved["hook_path"] = [resolve(check_path(folder, "hook-path")) for folder in folders]
    return resolved


def _check_known(keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise UsageError(unknown_option(key, known))


def _check_reset(reset: object) -> list[str]:
    """The names of the options to reset, each of which may be spelled as its flag."""
    names = [str(name).lstrip("-").replace("-", "_") for name in one_or_many(reset)]
    _check_known(names, Options.model_fields)
    return names


def _check_selectors(options: Mapping[str, Any]) -> None:
    if {"content", "field", "ignore_selector", "wait_for", "click"}.isdisjoint(options):
        return
    from crawler.extract.browser_selectors import check_browser_selector
    from crawler.extract.selectors import check_selector

    taken = {"title"}
    for definition in options.get("field", ()):
        name, selector, _ = parse_field(definition)
        if name in taken:
            raise UsageError(f"Bad --field: the name {name!r} is taken.")
        taken.add(name)
        check_selector(selector, "--field")
    check_selector(options.get("content", "auto"), "--content")  # A mode is well-formed too.
    for selector in options.get("ignore_selector", ()):
        check_selector(selector, "--ignore-selector", is_css=True)
    for selector in options.get("click", ()):
        check_browser_selector(selector, "--click")
    if options.get("wait_for") is not None:
        check_browser_selector(options["wait_for"], "--wait-for")


def _check_processes(processes: object) -> int | None:
    if processes is None:
        return None
    if type(processes) is not int or not 1 <= processes <= _MOST_PROCESSES:
        raise UsageError(f"Bad --processes: it should be a whole number from 1 to {_MOST_PROCESSES}.")
    return processes


def _read_certificates(path: str) -> str:
    lines = [line.strip() for _, line in read_lines(path, max_megabytes=2)]
    pem = "\n".join(line for line in lines if line.isascii()) + "\n"
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise file_error(path, "It holds no certificate in PEM form (-----BEGIN CERTIFICATE-----).") from None
    return pem


def _read_seeds(urls: str | Iterable[str] | None, start: Mapping[str, Any]) -> SeedList:
    """Gather the URLs from every place that may name some. They are optional with --name, unless --single."""
    seeds = SeedList()
    for source in (urls, start.get("url"), start.get("urls")):
        for url in one_or_many(source):
            seeds.add(url)
    if start.get("seeds") is not None:
        seeds.add_file(check_path(start["seeds"], "seeds"))

    if not seeds.first and start.get("sync_seeds"):
        raise UsageError("--sync-seeds needs the seeds to keep. Give URLs or --seeds FILE.")
    if not seeds.first and "name" not in start and start.get("drop_seed"):
        raise UsageError("--drop-seed needs the --name of the crawl.")
    if not seeds.first and "name" not in start:
        raise UsageError("Give a URL to crawl, or --seeds FILE, or the --name of a crawl to start again.")
    if not seeds.first and start.get("single"):
        raise UsageError("--single needs the URLs to fetch.")
    return seeds


def _choose_name(start: Mapping[str, Any], first_seed: str | None, *, is_standing: bool) -> str:
    """The name that was given, or else the host and port of the first seed."""
    if "name" in start:
        name = _check_name(start["name"])
    else:
        _, _, host = origin_of(first_seed or "").partition("://")
        name = _check_name(host[:_LONGEST_NAME])

    if name in RESERVED_NAMES and not is_standing:
        raise UsageError(f"The name {name!r} is kept for `{RESERVED_NAMES[name]}`. Give another with --name.")
    return name


def _check_name(text: object) -> str:
    if isinstance(text, str) and text.isprintable():
        name = text.strip()
        is_one_path_step = "/" not in name  # It is part of the crawl's URL on the server.
        if is_one_path_step and 0 < len(name) <= _LONGEST_NAME and not name.startswith(("-", ".")):
            return name
    raise UsageError(
        f"Bad --name: it should be 1 to {_LONGEST_NAME} printable characters, with no / and no - or . first."
    )
