"""Parse what a person typed into a search box. Anything that is not understood is taken as words."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Literal, NamedTuple

from crawler.features.search.index.words import COMPOUND, FLAG, UNSPACED, folded, lowered, names_of, words_of

# Whatever is beyond these limits is ignored.
_LONGEST_QUERY = 1000  # Characters.
_LONGEST_PHRASE = 40  # Words.
_MOST_PARTS = 40
_MOST_PREFIXES = 4
_MOST_EXCLUDED_FILTERS = 8

_QUOTES = '"“”„«»「」＂'
_MINUS = r"(?P<minus>(?<!\S)-(?=[^\s-]))"
# `type` needs one of its own values, because type:int is more likely a piece of code than a filter.
_FILTER_NAME = rf"(?P<filter>(?ai:site|path|filetype|type(?=:[{_QUOTES}]?(?:html?|pdf|te?xt)\b)))"
_FILTER_VALUE = rf"(?P<value>[{_QUOTES}][^{_QUOTES}]+[{_QUOTES}]|\S+)"
_QUOTED = rf"[{_QUOTES}](?P<quoted>[^{_QUOTES}]*)[{_QUOTES}]?"
_BARE = rf"(?P<bare>[^\s{_QUOTES}]+)"
_ITEM = re.compile(rf"{_MINUS}?(?:{_FILTER_NAME}:{_FILTER_VALUE}|{_QUOTED}|{_BARE})")

Role = Literal["optional", "required", "excluded"]


class QueryPart(NamedTuple):
    """Words that must stand together: one word, a phrase, or a name such as os.path.join."""

    words: tuple[str, ...]
    role: Role = "optional"  # A page without an optional part is still found, after those that have them all.
    name: str | None = None  # Its exact spelling, if it is a name or a flag.
    prefix: str | None = None  # What a word or name must begin with, if it ended in a star.


class Filter(NamedTuple):
    """A limit on a page's `site`, `path` or `type`."""

    name: str
    value: str


class ParsedQuery(NamedTuple):
    """A query, split into the words to look for and the filters to apply."""

    text: str
    plain_text: str  # Without filters, exclusions and flags.
    parts: list[QueryPart]
    filters: list[Filter]
    excluded_filters: list[Filter]  # Those with a minus before them.
    exclusions: list[str]  # The words, phrases and filters that are left out, as they were typed after each minus.
    unfinished: QueryPart | None = None  # Its last part, if more of that may be about to be typed.


def parse_query(typed: str, is_known_flag: Callable[[str], bool], *, typing: bool = False) -> ParsedQuery:
    """A word after a minus is left out, unless it is a flag: one letter, or one that `is_known_flag`."""
    text = without_surrogates(typed[:_LONGEST_QUERY])
    plain_items = []
    parts: list[QueryPart] = []
    filters = {}  # By name, as the last of each counts.
    excluded_filters: list[Filter] = []
    exclusions = []
    unfinished = None

    for item in _ITEM.finditer(text):
        flag = _flag_of(item, is_known_flag)
        is_excluded = bool(item["minus"]) and not flag
        if item["filter"]:
            name = item["filter"].lower().removeprefix("file")
            filter = Filter(name, item["value"].strip(_QUOTES))
            if not is_excluded:
                filters[name] = filter
            elif filter not in excluded_filters and len(excluded_filters) < _MOST_EXCLUDED_FILTERS:
                excluded_filters.append(filter)
                exclusions.append(item[0][1:])
            continue

        prefix_count = sum(1 for part in parts if part.prefix)
        own_parts = _parts_of(item, flag, allow_prefix=prefix_count < _MOST_PREFIXES)
        new_parts = [part for part in dict.fromkeys(own_parts) if part.words and part not in parts]
        new_parts = new_parts[: _MOST_PARTS - len(parts)]
        parts += new_parts
        if is_excluded:
            if new_parts:
                exclusions.append(item[0][1:])
            continue
        if not flag:
            plain_items.append(lowered(item["bare"] or item["quoted"]))
        if typing and own_parts and _is_open(item):
            unfinished = own_parts[-1]

    return ParsedQuery(
        text=text,
        plain_text=" ".join(plain_items),
        parts=parts,
        filters=list(filters.values()),
        excluded_filters=excluded_filters,
        exclusions=exclusions,
        unfinished=unfinished,
    )


def rewrite_words(query: str, rewrite: Callable[[str], str]) -> str:
    """Rewrite each word or phrase of a query. Its filters and the words after a minus are left as they are."""

    def rewrite_item(item: re.Match[str]) -> str:
        if item["filter"] or item["minus"]:
            return item[0]
        return rewrite(item[0])

    return _ITEM.sub(rewrite_item, query)


def without_surrogates(text: str) -> str:
    """The text with a question mark for each lone surrogate, which tantivy and JSON cannot take."""
    return text.encode(errors="replace").decode()


def _flag_of(item: re.Match[str], is_known_flag: Callable[[str], bool]) -> str | None:
    """The flag that an item is, with or without a value."""
    match = FLAG.match(item[0])
    if not match or item[0][match.end() :][:1] not in ("", "=", ","):
        return None
    flag = match[0].lower()
    is_flag = not item["minus"] or len(flag) == len("-m") or is_known_flag(flag)
    return flag if is_flag else None


def _is_open(item: re.Match[str]) -> bool:
    """Whether an item ends the query, with no space or closing quote after its last word."""
    return item.end() == len(item.string) and item[0][-1] not in _QUOTES and not item[0][-1].isspace()


def _parts_of(item: re.Match[str], flag: str | None, *, allow_prefix: bool) -> list[QueryPart]:
    if flag:
        value = lowered(item[0])[len(flag) :]
        return [QueryPart(_phrase_words(flag), name=flag), *_bare_parts(value, is_excluded=False, allow_prefix=False)]
    if item["bare"]:
        return _bare_parts(lowered(item["bare"]), is_excluded=bool(item["minus"]), allow_prefix=allow_prefix)
    return [_phrase(lowered(item["quoted"]), "excluded" if item["minus"] else "required")]


def _phrase(text: str, role: Role) -> QueryPart:
    return QueryPart(_phrase_words(text), role, name=_as_name(text))


def _bare_parts(text: str, *, is_excluded: bool, allow_prefix: bool) -> list[QueryPart]:
    """The parts of an item with no quotes. There may be several, as in f(x,y)."""
    parts = []
    for compound in COMPOUND.finditer(text):
        parts += _compound_parts(text, compound, allow_prefix=allow_prefix)

    if not is_excluded:
        return parts
    if len(parts) == 1:
        return [parts[0]._replace(role="excluded")]
    return [_phrase(text, "excluded")]  # The minus is for all of them together.


def _compound_parts(text: str, compound: re.Match[str], *, allow_prefix: bool) -> list[QueryPart]:
    words = _phrase_words(compound[0])
    if not words:
        return []
    if UNSPACED.match(compound[0]):
        return _character_pairs(words)

    name = _as_name(compound[0])
    after = text[compound.end() :]
    if allow_prefix and after in ("*", ".*"):
        return _prefix_parts(words, name, ending=after.removesuffix("*"))

    if not name and text == f".{compound[0]}":  # As in .NET.
        name = _as_name(text)
    return [QueryPart(words, name=name)]


def _character_pairs(characters: tuple[str, ...]) -> list[QueryPart]:
    """Where the words of an unspaced script end is not known, so every pair of characters is looked for."""
    if len(characters) == 1:
        return [QueryPart(characters)]
    return [QueryPart(pair) for pair in pairwise(characters)]


def _prefix_parts(words: tuple[str, ...], name: str | None, ending: str) -> list[QueryPart]:
    """A name is a prefix as a whole, as in os.path.*. Of other words only the last is, as in write-ah*."""
    if name:
        return [QueryPart(words, prefix=name + ending)]
    last_part = QueryPart(words[-1:], prefix=folded(words[-1]) + ending)
    if len(words) == 1:
        return [last_part]
    return [QueryPart(words[:-1]), last_part]


def _phrase_words(text: str) -> tuple[str, ...]:
    return tuple(words_of(text)[:_LONGEST_PHRASE])


def _as_name(text: str) -> str | None:
    """The text without its accents, if all of it is one name."""
    if text.isalnum():
        return None
    if FLAG.fullmatch(text):
        return text
    plain = folded(text)
    return plain if plain in names_of(text) else None
