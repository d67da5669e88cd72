"""A part of a long list, and the opaque cursor that leads to the next part."""

import base64
from typing import Generic, TypeVar

import msgspec
from typing_extensions import TypedDict

from crawler.core.errors import UsageError

T = TypeVar("T")


class Slice(TypedDict, Generic[T]):
    items: list[T]
    cursor: str | None


def cursor_for(position: object) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(position)).decode().rstrip("=")


def position_in(cursor: str, kind: type[T]) -> T:
    try:
        text = base64.urlsafe_b64decode(cursor + "==")
        if b"\\u0000" not in text:  # Postgres takes no NUL.
            return msgspec.json.decode(text, type=kind)
    except ValueError:
        pass
    raise UsageError("The cursor is not one that this list gave. Begin again without it.")
