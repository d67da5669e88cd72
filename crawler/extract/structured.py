"""What a page says of itself for machines: JSON-LD, OpenGraph and microdata. A bad item costs only itself."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from turbohtml import Document, MicrodataItem

from crawler.core.extracts import Structured
from crawler.core.records import Value
from crawler.rules.urls import resolve

_WRAPPING = re.compile(r"(?:\s|/\*|\*/|//|<!--|<!\[CDATA\[|\ufeff)*+")
_PREFIXES = ("og:", "article:", "product:", "book:", "profile:", "music:", "video:", "twitter:")
_ADDRESS = re.compile(r"(?:og|twitter):(?:url|(?:image|video|audio)(?::(?:secure_)?url)?)")
_DEEPEST = 60  # Many readers of JSON give up not far beyond this.
_MOST_CHARACTERS = 2_000_000
_lenient = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # Raw line breaks in strings are common.


def structured_of(document: Document, base: str) -> Structured:
    scripts = document.select('script[type*="ld+json" i]')
    items = [item for script in scripts for item in _json_ld(script.text)]
    return Structured(json_ld=items, opengraph=_opengraph(document, base), microdata=_microdata(document, base))


def _json_ld(text: str) -> list[dict[str, Any]]:
    start = _WRAPPING.match(text)
    try:
        # Through msgspec, so that what is kept is sure to be written again.
        value = msgspec.json.decode(msgspec.json.encode(_lenient.raw_decode(text, start.end() if start else 0)[0]))
        return list(_things(value, None)) if _is_shallow(value, _DEEPEST) else []
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return []


def _is_shallow(value: Any, room: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    return room > 0 and all(
        _is_shallow(each, room - 1) for each in (value.values() if isinstance(value, dict) else value)
    )


def _things(value: Any, context: Any) -> Iterator[dict[str, Any]]:
    """The members of a list or a @graph are items of their own, each with the context that it was under."""
    if isinstance(value, list):
        for each in value:
            yield from _things(each, context)
    elif isinstance(value, dict):
        context = value.get("@context", context)
        own = {name: each for name, each in value.items() if name not in ("@graph", "@context")}
        if own.keys() - {"@id"} or (own and "@graph" not in value):
            yield {"@context": context, **own} if context else own
        yield from _things(value.get("@graph"), context if len(str(context)) < 1000 else None)


def _opengraph(document: Document, base: str) -> dict[str, Value]:
    found: dict[str, dict[str, None]] = {}
    for element in document.select("meta[content]"):
        name = (element.attr("property") or element.attr("name") or "").strip().lower()
        if name.startswith(_PREFIXES) and (value := (element.attr("content") or "").strip()):
            found.setdefault(name, {})[(_ADDRESS.fullmatch(name) and resolve(base, value)) or value] = None
    return {name: list(values) if len(values) > 1 else next(iter(values)) for name, values in found.items()}


def _microdata(document: Document, base: str) -> list[dict[str, Any]]:
    if not document.select_one("[itemscope]"):
        return []
    found, room = [], [_MOST_CHARACTERS]

    def plain(item: MicrodataItem, depth: int) -> dict[str, Any]:
        properties = {name: [value(each, depth) for each in values] for name, values in item.properties.items()}
        return {"type": item.type, "id": item.id, "properties": properties}

    def value(each: str | MicrodataItem, depth: int) -> Any:
        room[0] -= len(each) if isinstance(each, str) else 50
        if room[0] < 0 or depth > _DEEPEST // 3:
            raise ValueError
        return " ".join(each.split()) if isinstance(each, str) else plain(each, depth + 1)

    for item in _items(document, base):
        with suppress(ValueError):
            found.append(plain(item, 0))
    return found


def _items(document: Document, base: str) -> list[MicrodataItem]:
    with suppress(RecursionError, ValueError):
        return document.microdata(base)
    for element in document.select("[itemref]"):  # They refer to each other in a loop.
        del element.attrs["itemref"]
    with suppress(RecursionError, ValueError):
        return document.microdata(base)
    return []
