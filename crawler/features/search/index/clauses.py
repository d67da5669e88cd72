"""Stem the parts of a query, as one language reads them, for one index."""

from itertools import islice, product
from typing import NamedTuple

from tantivy import Searcher

from crawler.features.search.index.languages import Language
from crawler.features.search.index.syntax import ParsedQuery, QueryPart
from crawler.features.search.index.words import folded

_MOST_VARIANTS = 6

Stems = tuple[str, ...]  # Of words that stand side by side.


class Clause(NamedTuple):
    """A part of a query, with the stems that it may have on a page in one language."""

    part: QueryPart
    variants: tuple[Stems, ...]  # Any one of them matches. For a prefix, they are its commonest completions.


def clauses_of(searcher: Searcher, query: ParsedQuery, language: Language) -> tuple[Clause, ...]:
    """A clause for each part of a query. Stop words are dropped, unless there is nothing else to look for."""
    parts = [part for part in query.parts if not _is_stop_word(part, language)]
    if all(part.role == "excluded" for part in parts):
        parts = query.parts
    return tuple(Clause(part, _variants(searcher, part, language)) for part in parts)


def _is_stop_word(part: QueryPart, language: Language) -> bool:
    is_plain_word = part.role == "optional" and len(part.words) == 1 and not part.prefix and not part.name
    return is_plain_word and language.is_stop_word(part.words[0])


def _variants(searcher: Searcher, part: QueryPart, language: Language) -> tuple[Stems, ...]:
    if part.prefix:
        return _completions(searcher, part.prefix, language)
    stems_of_each_word = [_possible_stems(searcher, word, language) for word in part.words]
    return tuple(islice(product(*stems_of_each_word), _MOST_VARIANTS))


def _completions(searcher: Searcher, prefix: str, language: Language) -> tuple[Stems, ...]:
    completions = []
    for term, _ in searcher.terms_with_prefix("spellings", prefix, limit=_MOST_VARIANTS):
        spelling = term.partition("=")[0]
        completions.append(tuple(language.stems(spelling).split()))
    return tuple(dict.fromkeys(completions))


def _possible_stems(searcher: Searcher, word: str, language: Language) -> list[str]:
    """The page may have accents where the query has none, or the reverse, and outside English they alter the stem."""
    stems = [language.stem(word)]
    if language.code == "en":
        return stems

    plain = folded(word)
    stems.append(language.stem(plain))
    # An accented word whose stem differs is indexed as "plain=stem".
    for term, _ in searcher.terms_with_prefix("spellings", f"{plain}=", limit=_MOST_VARIANTS):
        stems.append(term.partition("=")[2])
    return list(dict.fromkeys(stems))
