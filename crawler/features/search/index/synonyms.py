"""Find in a query the words for which a crawl's --synonyms have others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from crawler.features.search.index.languages import Language, language
from crawler.features.search.index.syntax import QueryPart

_MOST_PARTS = 6  # That one synonym stands for.
_MOST_USED = 20  # In one query.


def synonyms_in(parts: Sequence[QueryPart], groups: Sequence[str], language: Language) -> list[tuple[range, str]]:
    """Each synonym, after the places of the parts that it stands for. What is in quotes has none."""
    if not groups:
        return []
    by_stems = _by_stems(tuple(groups), language.code)
    return list(islice(_matches(parts, by_stems, language), _MOST_USED))


def _matches(
    parts: Sequence[QueryPart], by_stems: dict[str, list[str]], language: Language
) -> Iterator[tuple[range, str]]:
    for first in range(len(parts)):
        words: list[str] = []
        for last, part in enumerate(parts[first : first + _MOST_PARTS], start=first):
            if part.role != "optional" or part.prefix:
                break
            words += part.words
            for synonym in by_stems.get(language.stems(" ".join(words)), ()):
                yield range(first, last + 1), synonym


@lru_cache(maxsize=64)
def _by_stems(groups: tuple[str, ...], code: str) -> dict[str, list[str]]:
    stems_of = language(code).stems
    by_stems: dict[str, list[str]] = defaultdict(list)
    for group in groups:
        members = [member.strip() for member in group.split(",") if stems_of(member)]
        for member in members:
            by_stems[stems_of(member)] += [other for other in members if other != member]
    return by_stems
