"""Check the targets that are to be watched, whether they come one by one or in a file."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from crawler.core.configfiles import read_tables
from crawler.core.errors import UsageError
from crawler.core.options import check, unknown_option
from crawler.core.textfiles import file_error
from crawler.features.watches.target import SHARED, SHORTEST_INTERVAL, StoredTarget, Target
from crawler.rules.seeds import read_seed

_LIST_NAMES = ("targets", "target", "watches", "watch")  # What a file may call its list.
_LONGEST_NAME_BYTES = 2000
_LONGEST_DEFAULT_NAME = 400
_CUT_NAME_LENGTH = 380
_NAME_HASH_DIGITS = 12


class TargetsFile(NamedTuple):
    """What a file of targets says."""

    shared: dict[str, Any]  # Options for all watches together.
    targets: list[StoredTarget]


def checked_target(options: Mapping[str, Any]) -> StoredTarget:
    """Check one watch's options, and give them in their stored form: with a name, and bounds that hold its interval."""
    values = {str(name).replace("-", "_"): value for name, value in options.items() if value is not None}
    _check_names(values)
    if "url" not in values:
        raise UsageError("A watch needs a url.")
    values["url"] = read_seed(values["url"]).partition("#")[0]
    values = check(values, Target)

    target = Target.model_validate(values)
    _check_comparison(target)
    values |= _intervals(target, values)
    values["name"] = _name_of(target)
    return values


def read_targets(path: str | os.PathLike[str]) -> TargetsFile:
    """Read and check a YAML or TOML file. Values at its top are shared options, or else the targets' defaults."""
    defaults, tables = read_tables(path, _LIST_NAMES)
    shared = {name: defaults.pop(name) for name in SHARED if name in defaults}
    if isinstance(shared.get("ca_file"), str):
        # Path.expanduser would raise for an unknown user.
        shared["ca_file"] = str(Path(path).parent / os.path.expanduser(shared["ca_file"]))  # noqa: PTH111

    targets: dict[str, StoredTarget] = {}
    for number, table in enumerate(tables, start=1):
        try:
            target = checked_target(_defaults_for(table, defaults) | table)
            first_of_its_name = targets.setdefault(target["name"], target)
            if first_of_its_name != target:
                raise UsageError(f"Another is named {target['name']!r} too. Give each a name of its own.")
        except UsageError as error:
            raise file_error(path, f"target {number}: {error}") from None

    try:
        check(shared)
    except UsageError as error:
        raise file_error(path, str(error)) from None
    return TargetsFile(shared, list(targets.values()))


def _defaults_for(table: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """A file's `content` is for those of its targets that compare a page's text."""
    if Target.model_construct(**defaults | table).compares_text:
        return defaults
    return {name: value for name, value in defaults.items() if name != "content"}


def _check_names(names: Iterable[str]) -> None:
    unknown = [name for name in names if name not in Target.model_fields]
    if not unknown:
        return
    name = unknown[0]
    if name in SHARED:
        raise UsageError(f"{name} is shared by all watches. Give it to `crawler watch run`, or atop a targets file.")
    raise UsageError(unknown_option(name, Target.model_fields, "crawler watch add"))


def _check_comparison(target: Target) -> None:
    """Check the options that say what is compared, each alone and all together."""
    from crawler.extract.selectors import check_selector
    from crawler.features.watches.comparison import check_json_path

    if target.selector:
        check_selector(target.selector, "--selector")
    check_selector(target.content, "--content")  # A mode is well-formed too.
    for selector in target.ignore_selector:
        check_selector(selector, "--ignore-selector", is_css=True)
    if target.json_path:
        check_json_path(target.json_path)

    if target.json_path and (target.selector or target.compare not in ("auto", "json")):
        raise UsageError("--json-path goes only with JSON, so leave out --selector and --compare.")
    if target.selector and target.compare in ("body", "json"):
        raise UsageError(f"--selector does not go with --compare {target.compare}.")
    if target.content != "auto" and not target.compares_text:
        if target.selector:
            raise UsageError("--content and --selector both choose what is compared, so give only one.")
        raise UsageError("--content goes only with a page's text, so leave out --json-path and --compare.")


def _intervals(target: Target, values: Mapping[str, Any]) -> dict[str, float]:
    """The interval and its bounds. Of the three, those that were not given make way for those that were."""
    chosen = [values[name] for name in ("min_interval", "interval", "max_interval") if name in values]
    if chosen != sorted(chosen):
        raise UsageError("--min-interval, --interval and --max-interval must be in that order of size.")
    if chosen and chosen[0] < SHORTEST_INTERVAL:
        raise UsageError(f"--interval and --max-interval must be at least {SHORTEST_INTERVAL} s.")

    shortest = values.get("min_interval") or min([target.min_interval, *chosen])
    longest = values.get("max_interval") or max([target.max_interval, *chosen])
    interval = min(max(target.interval, shortest), longest)
    return {"min_interval": shortest, "max_interval": longest, "interval": interval}


def _name_of(target: Target) -> str:
    name = (target.name or _default_name(target)).strip()
    if not 0 < len(name.encode()) <= _LONGEST_NAME_BYTES:
        raise UsageError(f"Bad --name: it should have from 1 to {_LONGEST_NAME_BYTES:,} bytes.")
    return name


def _default_name(target: Target) -> str:
    name = " ".join(filter(None, (target.url, target.selector, target.json_path)))
    if len(name) <= _LONGEST_DEFAULT_NAME:
        return name
    # Names that are cut must still differ, or one watch would replace another.
    name_hash = hashlib.sha256(name.encode()).hexdigest()[:_NAME_HASH_DIGITS]
    return f"{name[:_CUT_NAME_LENGTH]}…{name_hash}"
