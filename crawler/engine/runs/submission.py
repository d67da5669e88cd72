"""Check a request to crawl, and read the files that it names, before anything is stored."""

import os
import ssl
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crawler.core import hooks
from crawler.core.configfiles import read_config, read_tables
from crawler.core.cookiefiles import read_cookies
from crawler.core.errors import HookError, UsageError
from crawler.core.options import RESERVED_NAMES, Options, check, check_together, flag, unknown_option
from crawler.core.seedfiles import read_seeds
from crawler.core.textfiles import file_error, read_lines
from crawler.rules.urls import origin_of, read_seed

StrPath = str | os.PathLike[str]
FILE_OPTIONS = ("seeds", "cookies", "ca_file")
_START_KEYS = ("url", "urls", "name", "seeds", "reset", "processes", "detach", "single", "force")


class Seeds:
    """Checked URLs. Many are kept on disk, so that a bad last line is found before the first is stored."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(1 << 20, "w+", encoding="ascii")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.first: str | None = None

    def add(self, text: object) -> None:
        url = read_seed(text).partition("#")[0]
        self.first = self.first or url
        self._file.write(url + "\n")

    def __iter__(self) -> Iterator[str]:
        self._file.seek(0)
        return (line[:-1] for line in self._file)


@dataclass
class Submission:
    name: str
    seeds: Iterable[str] = ()
    options: dict[str, Any] = field(default_factory=dict)
    reset: list[str] = field(default_factory=list)
    cookies: list[str] | None = None
    ca_pem: str | None = None
    processes: int | None = None
    detach: bool = False
    first_seed: str | None = None
    single: bool = False
    force: bool = False
    scheduled: bool = False  # It is its schedule that starts it, and only if that is still due.
    public_from_file: bool = False  # Its option `public` was read from --config, and not given with this start.

    @property
    def is_standing(self) -> bool:
        """Whether it is for a crawl that a feature keeps."""
        return self.name in RESERVED_NAMES


def submit(urls: str | Iterable[str] | None, arguments: Mapping[str, Any], *, is_standing: bool = False) -> Submission:
    """`arguments` holds options, and perhaps config and the keys of a start. None means not given."""
    given = {name: value for name, value in arguments.items() if value is not None}
    has_own_public = "public" in given
    if config := given.pop("config", None):
        given = _from_config(_path(config, "config")) | given
    for key in given.keys() - {*_START_KEYS, *Options.model_fields}:
        raise UsageError(unknown_option(key, [*_START_KEYS, "config", *Options.model_fields]))
    start = {key: given.pop(key) for key in _START_KEYS if key in given}
    hooks.refuse_while_loading()
    as_given = _name_hooks(given)
    options, reset = check(given), [str(name).lstrip("-").replace("-", "_") for name in _many(start.get("reset"))]
    for key in set(reset) - Options.model_fields.keys():
        raise UsageError(unknown_option(key, Options.model_fields))
    check_selectors(options)
    for option, hook in as_given.items():
        _check_hook(option, hook, options)
    if (processes := start.get("processes")) is not None and not (type(processes) is int and 1 <= processes <= 256):
        raise UsageError("Bad --processes: it should be a whole number from 1 to 256.")
    detach, single, force = (_switch(start, key) for key in ("detach", "single", "force"))
    cookies = read_cookies(options["cookies"]) if "cookies" in options else None
    ca_pem = _read_certificates(options["ca_file"]) if "ca_file" in options else None
    seeds = _read_seeds([*map(_many, (urls, start.get("url"), start.get("urls")))], start.get("seeds"))
    if "name" not in start and not seeds.first:
        raise UsageError("Give a URL to crawl, or --seeds FILE, or the --name of a crawl to start again.")
    if single and not seeds.first:
        raise UsageError("--single needs the URLs to fetch.")
    name = check_name(start["name"] if "name" in start else origin_of(seeds.first or "").partition("://")[2][:200])
    if name in RESERVED_NAMES and not is_standing:
        raise UsageError(f"The name {name!r} is kept for `{RESERVED_NAMES[name]}`. Give another with --name.")
    submission = Submission(name, seeds, options, reset, cookies, ca_pem, processes, detach, seeds.first, single, force)
    submission.public_from_file = "public" in options and not has_own_public
    return submission


def read_declarations(path: StrPath) -> list[Submission]:
    """The crawls of a file for `crawler apply`. The values at its top are their defaults."""
    top, tables = read_tables(path, ("crawls", "crawl", "sites", "site"))
    found: dict[str, Submission] = {}
    for number, table in enumerate(tables, 1):
        try:
            values = _beside(path, top | table)
            for key in values.keys() & {"config", "reset", "processes", "detach", "single", "force"}:
                raise UsageError(f"{key} belongs to one start, and cannot be declared.")
            submission = submit(None, values)
            check_together(Options.model_validate(submission.options))
            if not submission.first_seed:
                raise UsageError("It needs a url.")
            if found.setdefault(submission.name, submission) is not submission:
                raise UsageError(f"Another is named {submission.name!r} too. Give each a name of its own.")
        except UsageError as error:
            raise file_error(path, f"crawl {number}: {error}") from None
    return list(found.values())


def _switch(start: Mapping[str, Any], key: str) -> bool:
    if not isinstance(value := start.get(key, False), bool):
        raise UsageError(f"Bad --{key}: it should be true or false.")
    return value


def _name_hooks(given: dict[str, Any]) -> dict[str, Any]:
    """Give each a name and folder by which other processes can find it. Gives them as they were."""
    as_given = {option: given[option] for option in hooks.HOOKS if option in given}
    folders = [str(Path(_path(each, "hook-path")).expanduser().absolute()) for each in _many(given.get("hook_path"))]
    for option, hook in as_given.items():
        try:
            given[option], folder = hooks.name_of(hook)
        except ValueError as error:
            raise UsageError(f"Bad {flag(option)}: {error}.") from None
        if folder:  # A file that was named goes before others of its name.
            folders.insert(0 if callable(hook) or ".py:" in hook else len(folders), folder)
    if folders:
        given["hook_path"] = list(dict.fromkeys(folders))
    return as_given


def _check_hook(option: str, hook: Any, options: Mapping[str, Any]) -> None:
    try:
        if not callable(hook):
            with redirect_stdout(sys.stderr):  # What its file prints must not spoil --json.
                hook = hooks.load(options[option], options.get("hook_path", ()))
        hooks.check_shape(option, hook)
    except HookError as error:
        raise UsageError(f"Bad {flag(option)}. {error}") from None
    except ValueError as error:
        raise UsageError(f"Bad {flag(option)}: {error}.") from None


def check_selectors(options: Mapping[str, Any]) -> None:
    if not options.keys() & {"field", "ignore_selector"}:
        return
    from crawler.extract.selectors import check_selector

    names = ["title"]
    for name, _, selector in (each.partition("=") for each in options.get("field", ())):
        if name in names:
            raise UsageError(f"Bad --field: the name {name!r} is taken.")
        names.append(name)
        check_selector(selector, "--field")
    for selector in options.get("ignore_selector", ()):
        check_selector(selector, "--ignore-selector", is_css=True)


def _beside(path: StrPath, values: Mapping[str, Any]) -> dict[str, Any]:
    """A file works from any folder, because the files that it names are found from its own."""
    files = {key: value for key, value in values.items() if key in FILE_OPTIONS and isinstance(value, str)}
    if values.keys() & {*hooks.HOOKS, "hook_path"}:
        named = {key: values[key] for key in hooks.HOOKS if isinstance(values.get(key), str)}
        files |= {key: value for key, value in named.items() if ".py:" in value}
        listed = (Path(_path(each, "hook-path")).expanduser() for each in _many(values.get("hook_path", ".")))
        folders = [str(Path(path).parent / each) for each in listed]
        values = {**values, "hook_path": folders}
    return {**values, **{key: str(Path(path).parent / Path(value).expanduser()) for key, value in files.items()}}


def check_name(name: object) -> str:
    if (
        not isinstance(name, str)
        or not name.isprintable()
        or not 0 < len(name.strip()) <= 200
        or name.strip()[0] in "-."
        or "/" in name  # It is one step of a path on the server.
    ):
        raise UsageError("Bad --name: it should be 1 to 200 printable characters, with no / and no - or . first.")
    return name.strip()


def _many(value: Any) -> Iterable[Any]:
    if value is None:
        return ()
    return value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else (value,)


def _path(value: object, name: str) -> StrPath:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"Bad --{name}: it should be the name of a file.")
    return value


def _from_config(path: StrPath) -> dict[str, Any]:
    values = _beside(path, read_config(path))
    known = [*_START_KEYS, *Options.model_fields]
    try:
        for key, value in values.items():
            if key not in known:
                is_table = isinstance(value, dict)
                raise UsageError(
                    f"Options go at the top, not under [{key}]." if is_table else unknown_option(key, known)
                )
        check({key: value for key, value in values.items() if key not in (*_START_KEYS, *hooks.HOOKS)})
    except UsageError as error:
        raise file_error(path, str(error)) from None
    return values


def _read_seeds(lists: list[Iterable[Any]], path: object) -> Seeds:
    seeds = Seeds()
    for urls in lists:
        for url in urls:
            seeds.add(url)
    if path is not None:
        path = _path(path, "seeds")
        for number, text in read_seeds(path):
            try:
                seeds.add(text)
            except UsageError as error:
                raise file_error(path, str(error), number) from None
    return seeds


def _read_certificates(path: str) -> str:
    lines = [line.strip() for _, line in read_lines(path, max_megabytes=2)]
    pem = "\n".join(line for line in lines if line.isascii()) + "\n"
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise file_error(path, "It holds no certificate in PEM form (-----BEGIN CERTIFICATE-----).") from None
    return pem
