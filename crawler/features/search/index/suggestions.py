"""Did you mean: the query again, with the words that no page has corrected."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from crawler.features.search.index.index_registry import SearchableIndex
from crawler.features.search.index.languages import language
from crawler.features.search.index.syntax import ParsedQuery, rewrite_words
from crawler.features.search.index.words import COMPOUND, WORD, folded, lowered

_MOST_CORRECTED_WORDS = 3
_MOST_INDEXES_CONSULTED = 20  # The largest.
_CONTEXT_PARTS = 4  # The parts, at a query's start, whose words help to choose between corrections.


def did_you_mean(query: ParsedQuery, indexes: Sequence[SearchableIndex]) -> str | None:
    """A corrected query, or None if every word is in some page or has nothing near it that is."""
    if not indexes:
        return None
    misspelled = _unknown_words(query, indexes)[:_MOST_CORRECTED_WORDS]
    if not misspelled:
        return None

    from crawler.features.search.index import spelling  # Loading rapidfuzz takes longer than most searches.

    largest_first = sorted(indexes, key=lambda index: index.version.served.pages, reverse=True)
    searchers = [index.searcher for index in largest_first[:_MOST_INDEXES_CONSULTED]]
    context = _context_words(query, misspelled)
    corrections = {}
    for word in misspelled:
        correction = spelling.nearest_word(word, context, searchers)
        if correction:
            corrections[word] = correction

    suggestion = rewrite_words(query.text, partial(_corrected, corrections=corrections))
    return suggestion if suggestion != query.text else None


def _unknown_words(query: ParsedQuery, indexes: Sequence[SearchableIndex]) -> list[str]:
    """The words that no page has. A name with such a word in it comes too, before that word."""
    words = []
    for part in query.parts:
        if part.role == "excluded" or part.prefix:
            continue
        unknown = [word for word in part.words if not _is_known(word, indexes)]
        if unknown and part.name:
            words.append(part.name)
        words += unknown
    return words


def _is_known(word: str, indexes: Sequence[SearchableIndex]) -> bool:
    for index in indexes:
        languages = [language(code) for code in index.languages]
        if any(index.has_term("body", page_language.stem(word)) for page_language in languages):
            return True
        if index.has_term("spellings", folded(word)):
            return True
        if any(page_language.is_stop_word(word) for page_language in languages):
            return True
    return False


def _context_words(query: ParsedQuery, misspelled: Sequence[str]) -> list[str]:
    words = []
    for part in query.parts[:_CONTEXT_PARTS]:
        if part.role != "excluded":
            words += [word for word in part.words if word not in misspelled]
    return words


def _corrected(text: str, corrections: Mapping[str, str]) -> str:
    """A compound, such as pg_dupm, is corrected whole if it can be, and otherwise word by word."""

    def correct_word(word: re.Match[str]) -> str:
        return corrections.get(lowered(word[0]), word[0])

    def correct_compound(compound: re.Match[str]) -> str:
        return corrections.get(lowered(compound[0])) or WORD.sub(correct_word, compound[0])

    return COMPOUND.sub(correct_compound, text)
