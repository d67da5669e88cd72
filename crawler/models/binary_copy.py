"""Rows in the binary format of Postgres's COPY, which spares both sides from spelling bytes out and parsing them.

After a header, each row is its number of fields and then the fields, each of which is its length and then its bytes.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, repeat
from struct import Struct
from typing import Any

_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)  # The signature, no flags and no extension.
_NULL = b"\xff" * 4  # A length of -1.
_TRAILER = b"\xff" * 2  # A row of -1 fields.

_pack_length = Struct("!i").pack


def _encode_bytes(value: bytes) -> bytes:
    return _pack_length(len(value)) + value


def _encode_text(value: str) -> bytes:
    data = value.encode()
    return _pack_length(len(data)) + data


_ENCODERS: dict[str, Callable[[Any], bytes]] = {
    "int2": partial(Struct("!ih").pack, 2),
    "int": partial(Struct("!ii").pack, 4),
    "int8": partial(Struct("!iq").pack, 8),
    "float8": partial(Struct("!id").pack, 8),
    "bytea": _encode_bytes,
    "text": _encode_text,
}


def binary_rows(types: Sequence[str], rows: Sequence[Sequence[Any]]) -> bytes:
    """Encode rows for COPY. `types` must be exactly those of the table's columns: Postgres converts nothing here."""
    # Every page passes through here. Going column by column looks each encoder up once, and not for each value.
    columns = []
    for column_type, values in zip(types, zip(*rows, strict=True), strict=True):
        encode = _ENCODERS[column_type]
        columns.append([_NULL if value is None else encode(value) for value in values])

    field_count = len(types).to_bytes(2)
    encoded_rows = zip(repeat(field_count), *columns)
    return b"".join([_HEADER, *chain.from_iterable(encoded_rows), _TRAILER])
