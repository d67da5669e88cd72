"""What a page says of itself for machines: JSON-LD, OpenGraph and microdata."""

import re
from collections import defaultdict

from turbohtml import Document

from crawler.core.extracts import Structured
from crawler.core.records import Value
from crawler.extract.json_ld import json_ld_of
from crawler.extract.microdata import microdata_of
from crawler.rules.urls import resolve

_OPENGRAPH_PREFIXES = ("og:", "article:", "product:", "book:", "profile:", "music:", "video:", "twitter:")
_URL_PROPERTY = re.compile(r"(?:og|twitter):(?:url|(?:image|video|audio)(?::(?:secure_)?url)?)")
_MAX_META_TAGS = 1000


def structured_of(document: Document, base: str) -> Structured:
    """The page's structured data, with relative addresses in OpenGraph and microdata resolved against `base`."""
    return Structured(
        json_ld=json_ld_of(document),
        opengraph=_opengraph_of(document, base),
        microdata=microdata_of(document, base),
    )


def _opengraph_of(document: Document, base: str) -> dict[str, Value]:
    """Each property's value, or a list if it has several."""
    properties: defaultdict[str, list[str]] = defaultdict(list)
    for meta in document.select("meta[content]")[:_MAX_META_TAGS]:
        name = (meta.attr("property") or meta.attr("name") or "").strip().lower()
        value = (meta.attr("content") or "").strip()
        if not value or not name.startswith(_OPENGRAPH_PREFIXES):
            continue
        if _URL_PROPERTY.fullmatch(name):
            value = resolve(base, value) or value
        properties[name].append(value)
    return {name: _one_or_several(values) for name, values in properties.items()}


def _one_or_several(values: list[str]) -> Value:
    distinct = list(dict.fromkeys(values))
    return distinct[0] if len(distinct) == 1 else distinct
