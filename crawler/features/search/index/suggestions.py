"""Did you mean: the query again, with the words that no page has completed or corrected."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from crawler.features.search.index.completions import completions
from crawler.features.search.index.filters import filter_queries
from crawler.features.search.index.languages import language
from crawler.features.search.index.query_pieces import phrase
from crawler.features.search.index.searchable import SearchableIndex
from crawler.features.search.index.synonyms import synonyms_in
from crawler.features.search.index.syntax import Filter, ParsedQuery, QueryPart, rewrite_words
from crawler.features.search.index.vocabulary import Vocabulary
from crawler.features.search.index.words import COMPOUND, FLAG, WORD, folded, lowered

_MOST_CORRECTED = 3
_MOST_INDEXES_CONSULTED = 20  # The largest.
_MOST_CONTEXT_WORDS = 4


def did_you_mean(query: ParsedQuery, options: list[Filter], indexes: Sequence[SearchableIndex]) -> str | None:
    """A corrected query, or None if every word is in some page or has nothing near it within the filters."""
    unknown = _unknown(query, indexes)
    if not unknown or not indexes:
        return None

    from crawler.features.search.index import spelling  # Loading rapidfuzz takes longer than most searches.

    largest_first = sorted(indexes, key=lambda index: index.version.served.pages, reverse=True)
    sources = []
    for index in largest_first[:_MOST_INDEXES_CONSULTED]:
        filters = filter_queries(index.version.name, options + query.filters, query.excluded_filters)
        sources.append(spelling.Source(Vocabulary(index), filters))

    corrections: dict[str, str] = {}
    for part in [part for part in query.parts if unknown.get(part)][:_MOST_CORRECTED]:
        for typed in unknown[part][:_MOST_CORRECTED]:
            before, after, others = _words_around(typed, part, query, unknown)
            is_unfinished = part == query.unfinished and typed in (part.name, part.words[-1])
            correction = spelling.best_correction(
                typed, spelling.Context(before, after, others, is_unfinished), sources
            )
            if correction:
                corrections[typed] = correction
                if typed == part.name:
                    break

    suggestion = rewrite_words(query.text, partial(_corrected, corrections=corrections))
    return suggestion if suggestion != query.text else None


def _unknown(query: ParsedQuery, indexes: Sequence[SearchableIndex]) -> dict[QueryPart, list[str]]:
    """For each part that has any, its name and then its words, as far as no page has them."""
    parts = [part for part in query.parts if part.role != "excluded"]
    unknown = {part: [*filter(None, [part.name]), *part.words] for part in parts if not part.prefix}
    for index in indexes:  # In one pass, because each may have to be opened.
        if not unknown:
            break
        vocabulary = Vocabulary(index)
        for part in _with_synonyms(parts, index):
            unknown.pop(part, None)
        for part, texts in list(unknown.items()):
            unknown[part] = _unknown_in(part, texts, vocabulary, is_unfinished=part == query.unfinished)
            if not unknown[part]:
                del unknown[part]
    return unknown


def _with_synonyms(parts: list[QueryPart], index: SearchableIndex) -> list[QueryPart]:
    found = []
    for code in index.languages:
        for places, _ in synonyms_in(parts, index.version.synonyms, language(code)):
            found += parts[places.start : places.stop]
    return found


def _unknown_in(part: QueryPart, texts: list[str], vocabulary: Vocabulary, *, is_unfinished: bool) -> list[str]:
    if is_unfinished:
        found = completions(part.name or folded(part.words[-1]), None, vocabulary)
        if any(map(vocabulary.has_spelling, found)):
            texts = [text for text in texts if not part.name and text != part.words[-1]]
    if part.name and _has_name(part, part.name, vocabulary):
        return []
    return [text for text in texts if text == part.name or not _has_word(text, vocabulary)]


def _has_name(part: QueryPart, name: str, vocabulary: Vocabulary) -> bool:
    """Whether a page has it, or has its words side by side, as os.path.join has those of os.path."""
    if vocabulary.has("spellings", name):
        return True
    side_by_side = phrase("body", [folded(word) for word in part.words])
    return bool(vocabulary.searcher.search(side_by_side, limit=1, count=False).hits)


def _has_word(word: str, vocabulary: Vocabulary) -> bool:
    for code in vocabulary.index.languages:
        page_language = language(code)
        if vocabulary.has_any_form(vocabulary.word(word, page_language)) or page_language.is_stop_word(word):
            return True
    return False


def _words_around(
    typed: str, part: QueryPart, query: ParsedQuery, unknown: Mapping[QueryPart, list[str]]
) -> tuple[str | None, str | None, list[str]]:
    """The known words just before and just after a word or name, and a few of all the known ones."""
    own = part.words if typed == part.name else (typed,)
    words: list[str | None] = []  # None for one that no page has.
    first = 0
    for each in query.parts:
        if each == part:
            first = len(words) + each.words.index(own[0])
        if each.role != "excluded":
            words += [None if word in unknown.get(each, ()) else folded(word) for word in each.words]

    before = words[:first]
    after = words[first + len(own) :]
    others = [word for word in before + after if word]
    return before[-1] if before else None, after[0] if after else None, others[:_MOST_CONTEXT_WORDS]


def _corrected(text: str, corrections: Mapping[str, str]) -> str:
    """A flag or a compound, such as pg_dupm, is corrected whole if it can be, and otherwise word by word."""

    def correct_word(word: re.Match[str]) -> str:
        return _in_case_of(word[0], corrections.get(lowered(word[0])))

    def correct_compound(compound: re.Match[str]) -> str:
        whole = corrections.get(folded(lowered(compound[0])))
        return _in_case_of(compound[0], whole) if whole else WORD.sub(correct_word, compound[0])

    flag = FLAG.match(text)
    if flag and flag[0].lower() in corrections:
        return corrections[flag[0].lower()] + COMPOUND.sub(correct_compound, text[flag.end() :])
    return COMPOUND.sub(correct_compound, text)


def _in_case_of(typed: str, correction: str | None) -> str:
    if not correction:
        return typed
    if typed.isupper():
        return correction.upper()
    if typed.istitle():
        return correction.capitalize()
    return correction
