"""A part of a long list, and the opaque cursor that leads to the next part."""

import base64
from typing import Generic, TypeVar

import msgspec
from typing_extensions import TypedDict

from crawler.core.errors import UsageError

T = TypeVar("T")
_BAD_CURSOR = "The cursor is not one that this list gave. Begin again without it."


class Slice(TypedDict, Generic[T]):
    """Some of a list's items, and the cursor for those that follow. The last slice has no cursor."""

    items: list[T]
    cursor: str | None


def cursor_for(position: object) -> str:
    """Encode a place in a list, which may be any JSON value, as text that is safe in a URL."""
    encoded = base64.urlsafe_b64encode(msgspec.json.encode(position))
    return encoded.decode().rstrip("=")


def position_in(cursor: str, kind: type[T]) -> T:
    """Decode a cursor. It comes from outside, so anything but a value of the type `kind` is refused."""
    try:
        text = base64.urlsafe_b64decode(cursor + "==")
        position = msgspec.json.decode(text, type=kind)
    except ValueError:
        raise UsageError(_BAD_CURSOR) from None
    if b"\\u0000" in text:  # Postgres takes no NUL.
        raise UsageError(_BAD_CURSOR)
    return position
