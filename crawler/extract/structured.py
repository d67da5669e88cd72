"""What a page says of itself for machines: JSON-LD, OpenGraph and microdata. A bad item costs only itself."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from turbohtml import Document, MicrodataItem

from crawler.core.extracts import Structured
from crawler.core.records import Value
from crawler.rules.urls import resolve

_WRAPPING = re.compile(r"(?>[\s,;]|/\*|\*/|//|<!--|<!\[CDATA\[|\ufeff)*+")
_PREFIXES = ("og:", "article:", "product:", "book:", "profile:", "music:", "video:", "twitter:")
_ADDRESS = re.compile(r"(?:og|twitter):(?:url|(?:image|video|audio)(?::(?:secure_)?url)?)")
_DEEPEST = 60  # Many readers of JSON give up not far beyond this.
_MOST_ITEMS, _MOST_TAGS, _MOST_CHARACTERS = 10_000, 1000, 2_000_000
_lenient = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # Raw line breaks in strings are common.


def structured_of(document: Document, base: str) -> Structured:
    scripts = document.select('script[type*="ld+json" i]')
    things = (thing for script in scripts for value in _values(script.text) for thing in _things(value, None, 0))
    items = [item for thing in islice(things, _MOST_ITEMS) if (item := _portable(thing))]
    return Structured(json_ld=items, opengraph=_opengraph(document, base), microdata=_microdata(document, base))


def _values(text: str) -> Iterator[Any]:
    """Some pages put several in one script."""
    end = 0
    with suppress(ValueError, RecursionError):
        while (gap := _WRAPPING.match(text, end)) and text.startswith(("{", "["), gap.end()):
            value, end = _lenient.raw_decode(text, gap.end())
            yield value


def _portable(thing: dict[str, Any]) -> dict[str, Any] | None:
    """Through msgspec, so that what is kept is sure to be written again."""
    with suppress(ValueError, msgspec.MsgspecError):
        return dict(msgspec.json.decode(msgspec.json.encode(thing))) if _is_shallow(thing, _DEEPEST) else None
    return None


def _is_shallow(value: Any, room: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    return room > 0 and all(
        _is_shallow(each, room - 1) for each in (value.values() if isinstance(value, dict) else value)
    )


def _things(value: Any, context: Any, depth: int) -> Iterator[dict[str, Any]]:
    """The members of a list or a @graph are items of their own, each with the context that it was under."""
    if depth > _DEEPEST:
        return
    if isinstance(value, list):
        for each in value:
            yield from _things(each, context, depth + 1)
    elif isinstance(value, dict):
        context = value.get("@context", context)
        own = {name: each for name, each in value.items() if name not in ("@graph", "@context")}
        if own.keys() - {"@id"} or (own and "@graph" not in value):
            yield {"@context": context, **own} if context else own
        if graph := value.get("@graph"):
            is_brief = _is_shallow(context, 5) and len(str(context)) < 1000
            yield from _things(graph, context if is_brief else None, depth + 1)


def _opengraph(document: Document, base: str) -> dict[str, Value]:
    found: dict[str, dict[str, None]] = {}
    for element in document.select("meta[content]")[:_MOST_TAGS]:
        name = (element.attr("property") or element.attr("name") or "").strip().lower()
        if name.startswith(_PREFIXES) and (value := (element.attr("content") or "").strip()):
            found.setdefault(name, {})[(_ADDRESS.fullmatch(name) and resolve(base, value)) or value] = None
    return {name: list(values) if len(values) > 1 else next(iter(values)) for name, values in found.items()}


def _microdata(document: Document, base: str) -> list[dict[str, Any]]:
    if not document.select_one("[itemscope]"):
        return []
    found, room = [], _MOST_CHARACTERS

    def plain(item: MicrodataItem, depth: int) -> dict[str, Any]:
        properties = {name: [value(each, depth) for each in values] for name, values in item.properties.items()}
        return {"type": item.type, "id": item.id, "properties": properties}

    def value(each: str | MicrodataItem, depth: int) -> Any:
        nonlocal room
        room -= len(each) if isinstance(each, str) else 50
        if room < 0 or depth > _DEEPEST // 3:
            raise ValueError
        return " ".join(each.split()) if isinstance(each, str) else plain(each, depth + 1)

    for item in _items(document, base):
        with suppress(ValueError):
            found.append(plain(item, 0))
    return found


def _drop_excess(document: Document, base: str) -> None:
    """A value is all of an element's text, or a whole URL, so nesting or a long base could multiply a page's size."""
    room = 10 * _MOST_CHARACTERS
    for element in document.select("[itemprop]:not([itemscope])"):
        if room > 0:
            room -= (len(element.text) + len(base)) * (1 + (element.attr("itemprop") or "").count(" "))
        if room <= 0:
            del element.attrs["itemprop"]


def _items(document: Document, base: str) -> list[MicrodataItem]:
    _drop_excess(document, base)
    with suppress(RecursionError, ValueError):
        return document.microdata(base)
    for element in document.select("[itemref]"):  # They refer to each other in a loop.
        del element.attrs["itemref"]
    with suppress(RecursionError, ValueError):
        return document.microdata(base)
    return []
