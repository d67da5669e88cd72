"""Read what a person typed into a search box. Anything that is not understood is taken as words."""

import re
from typing import Literal, NamedTuple

from crawler.index.words import COMPOUND, UNSPACED, folded, lowered, names_of, words_of

LONGEST_QUERY = 1000  # Characters. The rest is ignored, as are parts beyond these:
_MOST_PARTS, _MOST_PREFIXES, _LONGEST_PHRASE = 40, 4, 40
_QUOTES = '"“”„«»「」＂'
_ITEM = re.compile(
    rf"(?P<filter>(?i:site|path|type|filetype)):(?P<value>\S+)"
    rf"|(?P<minus>(?<!\S)-(?=[^\s-]))?(?:[{_QUOTES}](?P<quoted>[^{_QUOTES}]*)[{_QUOTES}]?|(?P<bare>[^\s{_QUOTES}]+))"
)


class Part(NamedTuple):
    """Words that must stand together: one word, a phrase, or a name such as os.path.join."""

    words: tuple[str, ...]
    role: Literal["wanted", "required", "excluded"] = "wanted"
    name: str | None = None  # Its exact spelling, if it is a name.
    prefix: str | None = None  # What a word or name must begin with, if it ended in a star.


class Asked(NamedTuple):
    text: str
    parts: list[Part]
    filters: dict[str, str]
    plain: str  # Without filters and exclusions.


def read_query(typed: str) -> Asked:
    text = typed[:LONGEST_QUERY].encode(errors="replace").decode()
    parts, filters, plain = list[Part](), {}, []
    for item in _ITEM.finditer(text):
        if item["filter"]:
            filters[item["filter"].lower().removeprefix("file")] = item["value"].strip(_QUOTES)
            continue
        piece = lowered(item["bare"] or item["quoted"])
        may_be_prefix = item["bare"] and sum(bool(part.prefix) for part in parts) < _MOST_PREFIXES
        found = _parts(piece, bool(may_be_prefix)) if item["bare"] else []
        if item["minus"] and len(found) == 1:
            parts.append(found[0]._replace(role="excluded"))
        elif item["minus"] or not item["bare"]:
            words = tuple(words_of(piece)[:_LONGEST_PHRASE])
            parts.append(Part(words, "excluded" if item["minus"] else "required"))
        else:
            parts += found
        plain += [] if item["minus"] else [piece]
    return Asked(
        text, list(dict.fromkeys(part for part in parts if part.words))[:_MOST_PARTS], filters, " ".join(plain)
    )


def _parts(piece: str, may_be_prefix: bool) -> list[Part]:
    parts = []
    for found in COMPOUND.finditer(piece):
        words, names = tuple(words_of(found[0])[:_LONGEST_PHRASE]), names_of(found[0])
        name = names[0] if names == [folded(found[0])] else None
        if UNSPACED.match(found[0]):  # Where its words end is not known, so every pair of characters is looked for.
            parts += [Part(words[at : at + 2]) for at in range(max(len(words) - 1, 1))]
        elif may_be_prefix and words and piece[found.end() :] in ("*", ".*"):
            whole = words if name else words[-1:]
            start = (name or folded(words[-1])) + piece[found.end() : -1]
            parts += [Part(words[: -len(whole)]), Part(whole, prefix=start)]
        else:
            parts.append(Part(words, name=name))
    return [part for part in parts if part.words]
