"""Check the shape of a start's arguments, which may come from Python, a file or JSON and be of any type."""

import os
from collections.abc import Iterable
from typing import Any

from crawler.core.errors import UsageError

StrPath = str | os.PathLike[str]


def one_or_many(value: Any) -> Iterable[Any]:
    """The items of an argument that takes a list, a single value or None."""
    if value is None:
        return ()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return value
    return (value,)


def check_path(value: object, option: str) -> StrPath:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"Bad --{option}: it should be the name of a file.")
    return value


def check_switch(value: object, option: str) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"Bad --{option}: it should be true or false.")
    return value
