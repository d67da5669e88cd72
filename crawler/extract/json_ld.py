"""A page's JSON-LD, read as leniently as pages write it. A bad item costs only itself."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
from turbohtml import Document

JsonObject = dict[str, Any]

_MAX_ITEMS = 10_000
_MAX_DEPTH = 60  # Many readers of JSON give up not far beyond this.
# A context is copied into each member of its graph only if it is small.
_MAX_CONTEXT_DEPTH = 5
_MAX_CONTEXT_LENGTH = 1000

_FILLER = re.compile(r"(?>[\s,;]|/\*|\*/|//|<!--|<!\[CDATA\[|\ufeff)*+")  # Before and between a script's values.
# Raw line breaks in strings are common. NaN and Infinity become null.
_LENIENT_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def json_ld_of(document: Document) -> list[JsonObject]:
    items = []
    for item in islice(_items_of(document), _MAX_ITEMS):
        storable = _storable(item)
        if storable:
            items.append(storable)
    return items


def _items_of(document: Document) -> Iterator[JsonObject]:
    for script in document.select('script[type*="ld+json" i]'):
        for value in _values_in(script.text):
            yield from _flatten(value, context=None, depth=0)


def _values_in(script: str) -> Iterator[object]:
    """Each JSON value up to the first mistake. Some pages put several in one script."""
    position = 0
    while (filler := _FILLER.match(script, position)) and script.startswith(("{", "["), filler.end()):
        try:
            value, position = _LENIENT_DECODER.raw_decode(script, filler.end())
        except (ValueError, RecursionError):
            return
        yield value


def _flatten(value: object, *, context: object, depth: int) -> Iterator[JsonObject]:
    """The members of a list or a @graph are items of their own, each with the context that it was under."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, list):
        for member in value:
            yield from _flatten(member, context=context, depth=depth + 1)
        return
    if not isinstance(value, dict):
        return

    context = value.get("@context", context)
    item = {name: member for name, member in value.items() if name not in ("@graph", "@context")}
    only_names_a_graph = "@graph" in value and item.keys() == {"@id"}
    if item and not only_names_a_graph:
        yield {"@context": context, **item} if context else item

    if value.get("@graph"):
        inherited = context if _is_small(context) else None
        yield from _flatten(value["@graph"], context=inherited, depth=depth + 1)


def _is_small(context: object) -> bool:
    return _is_within_depth(context, _MAX_CONTEXT_DEPTH) and len(str(context)) < _MAX_CONTEXT_LENGTH


def _storable(item: JsonObject) -> JsonObject | None:
    """The item after a round trip through msgspec, so that what is kept is sure to be written again."""
    if not _is_within_depth(item, _MAX_DEPTH):
        return None
    try:
        return dict(msgspec.json.decode(msgspec.json.encode(item)))
    except (ValueError, msgspec.MsgspecError):
        return None


def _is_within_depth(value: object, max_depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    members = value.values() if isinstance(value, dict) else value
    return max_depth > 0 and all(_is_within_depth(member, max_depth - 1) for member in members)
