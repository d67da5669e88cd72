"""Rows in the binary format of Postgres's COPY, which spares both sides from spelling bytes out and parsing them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, repeat
from struct import Struct
from typing import Any

_HEAD, _NULL, _END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff" * 4, b"\xff" * 2
_length = Struct("!i").pack
_FIELDS: dict[str, Callable[[Any], bytes]] = {
    "int2": partial(Struct("!ih").pack, 2),
    "int": partial(Struct("!ii").pack, 4),
    "int8": partial(Struct("!iq").pack, 8),
    "float8": partial(Struct("!id").pack, 8),
    "bytea": lambda value: _length(len(value)) + value,
    "text": lambda value: _length(len(data := value.encode())) + data,
}


def binary_rows(kinds: Sequence[str], rows: Sequence[Sequence[Any]]) -> bytes:
    """`kinds` must be exactly the table's: Postgres converts nothing here."""
    columns = [
        [_NULL if value is None else field(value) for value in values]
        for field, values in zip(map(_FIELDS.__getitem__, kinds), zip(*rows, strict=True), strict=True)
    ]
    return b"".join([_HEAD, *chain.from_iterable(zip(repeat(len(kinds).to_bytes(2)), *columns)), _END])
