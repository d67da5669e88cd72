"""Stored options as they would be typed."""

import shlex
from collections.abc import Mapping
from typing import Any

from crawler.core.options import Options, flag

# By the name of an option's value. The largest unit comes first.
_UNITS = {
    "TIME": {"d": 86400, "h": 3600, "m": 60, "s": 1},
    "SIZE": {"TB": 10**12, "GB": 10**9, "MB": 10**6, "KB": 10**3, "GiB": 2**30, "MiB": 2**20, "KiB": 2**10},
}


def as_flags(options: Mapping[str, Any]) -> str:
    """The words that would give these options to a command. Mask any secrets first."""
    words = []
    for name, value in options.items():
        if value is True:
            words.append(flag(name))
        elif value is False:
            words.append(flag(f"no_{name}"))
        elif isinstance(value, list):
            for item in value:
                words += [flag(name), str(item)]
        elif isinstance(value, int | float):
            words += [flag(name), as_typed(name, value)]
        else:
            words += [flag(name), str(value)]
    return shlex.join(words)


def as_typed(option: str, number: float) -> str:
    """A number in the largest of its option's units that leaves no fraction."""
    extra: Any = Options.model_fields[option].json_schema_extra
    for unit, size in _UNITS.get(extra["metavar"], {}).items():
        if number % size == 0:
            return f"{int(number // size)}{unit}"
    return f"{number:.15g}"
