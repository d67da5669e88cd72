"""A page's microdata, as JSON of bounded size. A bad item costs only itself."""

from contextlib import suppress

from turbohtml import Document, MicrodataItem

from crawler.extract.json_ld import JsonObject

_MAX_DEPTH = 20  # Of items in items, each of which is three levels of JSON.
_MAX_CHARACTERS = 2_000_000
_MAX_CHARACTERS_READ = 10 * _MAX_CHARACTERS
_CHARACTERS_PER_ITEM = 50  # What a nested item counts for, beside its values.


def microdata_of(document: Document, base: str) -> list[JsonObject]:
    """Each top-level item, with its `type`, `id` and `properties`."""
    if not document.select_one("[itemscope]"):
        return []
    _drop_excess_properties(document, base)

    converter = _Converter()
    items = []
    for item in _read_items(document, base):
        with suppress(ValueError):
            items.append(converter.convert(item, depth=0))
    return items


class _Converter:
    """Turns a page's items into JSON. It raises ValueError for one that is too deep, or once they are too long."""

    def __init__(self) -> None:
        self._characters_left = _MAX_CHARACTERS

    def convert(self, item: MicrodataItem, *, depth: int) -> JsonObject:
        properties = {}
        for name, values in item.properties.items():
            properties[name] = [self._convert_value(value, depth) for value in values]
        return {"type": item.type, "id": item.id, "properties": properties}

    def _convert_value(self, value: str | MicrodataItem, depth: int) -> str | JsonObject:
        self._characters_left -= len(value) if isinstance(value, str) else _CHARACTERS_PER_ITEM
        if self._characters_left < 0 or depth > _MAX_DEPTH:
            raise ValueError("the item is too big")
        if isinstance(value, str):
            return " ".join(value.split())
        return self.convert(value, depth=depth + 1)


def _drop_excess_properties(document: Document, base: str) -> None:
    """A value is all of an element's text, or a whole URL, so nesting or a long base could multiply a page's size."""
    characters_left = _MAX_CHARACTERS_READ
    for element in document.select("[itemprop]:not([itemscope])"):
        if characters_left > 0:
            names = 1 + (element.attr("itemprop") or "").count(" ")
            characters_left -= names * (len(element.text) + len(base))
        if characters_left <= 0:
            del element.attrs["itemprop"]


def _read_items(document: Document, base: str) -> list[MicrodataItem]:
    with suppress(RecursionError, ValueError):
        return document.microdata(base)

    # The items may refer to each other in a loop, so try again without their references.
    for element in document.select("[itemref]"):
        del element.attrs["itemref"]
    with suppress(RecursionError, ValueError):
        return document.microdata(base)
    return []
