"""The sets of queries, each with its right places. They come from the manuals' files, and need no crawl."""

import hashlib
import random
import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from benchmarks.relevance import answers
from benchmarks.relevance.manuals import page_paths
from benchmarks.relevance.places import path_of

KINDS = ("name", "short-name", "typo", "prefix", "term", "flag", "title", "question")
HALVES = ("tune", "held-out")
MOST_PLACES = 5  # Words with more have no one right answer.
KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")

SPHINX = {"name": answers.sphinx_names, "short-name": answers.sphinx_short_names, "term": answers.sphinx_glossary}
SOURCES = {
    "django": SPHINX,
    "git": {"name": answers.git_commands, "flag": answers.git_flags},
    "postgres": {"name": answers.postgres_settings, "term": answers.postgres_index},
    "python": SPHINX,
    "sqlite": {"term": answers.sqlite_keywords},
}
COMMON_SOURCES = {"title": answers.titles, "question": answers.questions}


class Query(NamedTuple):
    text: str
    places: tuple[str, ...]  # Any of them is right.
    typing: bool = False


def queries(manual: str, kind: str, half: str | None = None) -> list[Query]:
    """In the order of their hashes, so that the first few are a fair sample. Empty if the manual has no such kind."""
    if kind == "typo":
        found = _typos(manual)
    elif kind == "prefix":
        found = _prefixes(manual)
    else:
        found = [Query(text, places) for text, places in _places_by_text(manual, kind).items()]

    chosen = {query.text: query for query in found if len(query.places) <= MOST_PLACES}
    texts = sorted(chosen, key=_hash)
    return [chosen[text] for text in texts if half in (None, half_of(text))]


def half_of(text: str) -> str:
    return HALVES[_hash(text)[-1] % 2]


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.lower().encode()).digest()


@cache
def _places_by_text(manual: str, kind: str) -> dict[str, tuple[str, ...]]:
    source = (COMMON_SOURCES | SOURCES[manual]).get(kind)
    if not source:
        return {}

    pages = set(page_paths(manual))
    places = defaultdict(set)
    for text, place in source(manual):
        if re.search(r"[A-Za-z]", text) and path_of(place) in pages:
            places[text].add(place)
    return {text: tuple(sorted(each)) for text, each in places.items()}


def _names(manual: str) -> dict[str, tuple[str, ...]]:
    """Those that are long enough to be recognised when they are mistyped or unfinished."""
    names = _places_by_text(manual, "name") | _places_by_text(manual, "short-name")
    return {name: places for name, places in names.items() if len(name) >= 6}


def _typos(manual: str) -> list[Query]:
    names = _names(manual)
    real_names = {name.lower() for name in names}
    typos = (Query(mistype(name, random.Random(name)), places) for name, places in names.items())
    return [typo for typo in typos if typo.text.lower() not in real_names]


def mistype(name: str, rng: random.Random) -> str:
    """Drop a letter, double it, hit a key beside it, or swap it with the next character."""
    at = rng.choice([letter.start() for letter in re.finditer(r"[A-Za-z]", name)])
    before, letter, after = name[:at], name[at], name[at + 1 :]
    slips = [
        before + after,
        before + letter + letter + after,
        before + rng.choice(_neighbours(letter)) + after,
    ]
    if after[:1].isalpha():
        slips.append(before + after[0] + letter + after[1:])
    return rng.choice(slips)


def _neighbours(letter: str) -> str:
    row = next(row for row in KEYBOARD if letter.lower() in row)
    column = row.index(letter.lower())
    keys = row[max(column - 1, 0) : column + 2].replace(letter.lower(), "")
    return keys.upper() if letter.isupper() else keys


def _prefixes(manual: str) -> list[Query]:
    """At least half of each name. Every name that begins so is right."""
    names = _names(manual)
    prefixes = set()
    for name in names:
        length = random.Random(name).randrange(max(len(name) // 2, 4), len(name))
        prefixes.add(name[:length].rstrip())

    places = defaultdict(set)
    for name, its_places in names.items():
        for length in range(1, len(name) + 1):
            places[name[:length].lower()].update(its_places)
    return [Query(prefix, tuple(sorted(places[prefix.lower()])), typing=True) for prefix in prefixes]
