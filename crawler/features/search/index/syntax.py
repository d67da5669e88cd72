"""Read what a person typed into a search box. Anything that is not understood is taken as words."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from crawler.features.search.index.words import COMPOUND, UNSPACED, folded, lowered, names_of, words_of

LONGEST_QUERY = 1000  # Characters. The rest is ignored, as are parts beyond these:
_MOST_PARTS, _MOST_PREFIXES, _LONGEST_PHRASE, _MOST_SHUNNED = 40, 4, 40, 8
_QUOTES = '"“”„«»「」＂'
_ITEM = re.compile(
    r"(?P<minus>(?<!\S)-(?=[^\s-]))?"
    # type:int is more likely a piece of code than a filter.
    rf"(?:(?P<filter>(?ai:site|path|filetype|type(?=:[{_QUOTES}]?(?:html?|pdf|te?xt)\b)))"
    rf":(?P<value>[{_QUOTES}][^{_QUOTES}]+[{_QUOTES}]|\S+)"
    rf"|[{_QUOTES}](?P<quoted>[^{_QUOTES}]*)[{_QUOTES}]?|(?P<bare>[^\s{_QUOTES}]+))"
)


class QueryPart(NamedTuple):
    """Words that must stand together: one word, a phrase, or a name such as os.path.join."""

    words: tuple[str, ...]
    role: Literal["wanted", "required", "excluded"] = "wanted"
    name: str | None = None  # Its exact spelling, if it is a name.
    prefix: str | None = None  # What a word or name must begin with, if it ended in a star.


class Asked(NamedTuple):
    text: str
    parts: list[QueryPart]
    filters: dict[str, str]
    plain: str  # Without filters and exclusions.
    shunned: list[tuple[str, str]]  # Filters with a minus before them.


def read_query(typed: str) -> Asked:
    text = typed[:LONGEST_QUERY].encode(errors="replace").decode()
    parts, filters, plain, shunned = list[QueryPart](), {}, [], []
    for item in _ITEM.finditer(text):
        if item["filter"]:
            name, value = item["filter"].lower().removeprefix("file"), item["value"].strip(_QUOTES)
            if item["minus"]:
                shunned.append((name, value))
            else:
                filters[name] = value
            continue
        piece = lowered(item["bare"] or item["quoted"])
        may_be_prefix = item["bare"] and sum(bool(part.prefix) for part in parts) < _MOST_PREFIXES
        found = _parts(piece, bool(may_be_prefix)) if item["bare"] else []
        if item["minus"] and len(found) == 1:
            parts.append(found[0]._replace(role="excluded"))
        elif item["minus"] or not item["bare"]:
            words = tuple(words_of(piece)[:_LONGEST_PHRASE])
            parts.append(QueryPart(words, "excluded" if item["minus"] else "required", _name(piece)))
        else:
            parts += found
        plain += [] if item["minus"] else [piece]
    parts = list(dict.fromkeys(part for part in parts if part.words))[:_MOST_PARTS]
    return Asked(text, parts, filters, " ".join(plain), shunned[:_MOST_SHUNNED])


def reworded(text: str, change: Callable[[str], str]) -> str:
    """A query with its filters and exclusions left as they are."""
    return _ITEM.sub(lambda item: item[0] if item["filter"] or item["minus"] else change(item[0]), text)


def _name(piece: str) -> str | None:
    """If all of it is one name."""
    return plain if not piece.isalnum() and (plain := folded(piece)) in names_of(piece) else None


def _parts(piece: str, may_be_prefix: bool) -> list[QueryPart]:
    parts = []
    for found in COMPOUND.finditer(piece):
        words, name = tuple(words_of(found[0])[:_LONGEST_PHRASE]), _name(found[0])
        if UNSPACED.match(found[0]):  # Where its words end is not known, so every pair of characters is looked for.
            parts += [QueryPart(words[at : at + 2]) for at in range(max(len(words) - 1, 1))]
        elif may_be_prefix and words and piece[found.end() :] in ("*", ".*"):
            whole = words if name else words[-1:]
            start = (name or folded(words[-1])) + piece[found.end() : -1]
            parts += [QueryPart(words[: -len(whole)]), QueryPart(whole, prefix=start)]
        else:
            parts.append(QueryPart(words, name=name or (_name(piece) if piece == f".{found[0]}" else None)))
    return [part for part in parts if part.words]
