"""For a word or name that no page has, find what was meant: one that begins so, or is an edit or two away."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from string import ascii_lowercase
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA
from tantivy import Occur, Query

from crawler.features.search.index.completions import is_offered
from crawler.features.search.index.query_pieces import phrase, subqueries
from crawler.features.search.index.schema import count_matches, exact_term
from crawler.features.search.index.vocabulary import Vocabulary
from crawler.features.search.index.words import UNSPACED, folded, words_of

_SHORTEST_WORD = 3
_LONGEST_WORD = 60
_SHORTEST_WITH_WRONG_LETTER = 4
_SHORTEST_WITH_TWO_EDITS = 8
_PREFIX_LENGTH = 2  # The indexed words that begin with the same letters are compared with the misspelled one.
_MOST_COMPARED = 5000  # Of those, in each index.
_MOST_CHECKED = 40  # Candidates, for being in a page that passes the filters.
_MOST_FINALISTS = 8
_ALPHABET_BLOCK = 32  # Code points.
_NUMBER = re.compile(r"\d+")
_CODE = re.compile(r"(?=.*\d)(?!.*[^\W\d_]{4})")  # It has a digit, and never four letters in a row, as in AB12C.

# How much likelier a word is to have been meant: if a page defines it, for each letter that a completion adds, if its
# letters were all typed, and for each page on which it stands beside the query's next or previous word.
_DEFINED_ODDS = 8
_COMPLETED_LETTER_ODDS = 0.8
_NO_WRONG_LETTER_ODDS = 4
_SIDE_BY_SIDE_ODDS = 30
_PAGES_EXPONENT = 0.5  # A word on a hundred times the pages is looked for only ten times as often.


class Context(NamedTuple):
    """The words around a misspelled one, without their accents."""

    before: str | None
    after: str | None
    others: Sequence[str]
    is_unfinished: bool  # More of it may be about to be typed.


class Source(NamedTuple):
    """An index that corrections are taken from, and the search's filters in it."""

    vocabulary: Vocabulary
    filters: Sequence[Query]

    def has(self, text: str) -> bool:
        """The words of removed pages stay in the dictionary until a merge, and must not be given away."""
        if not self.vocabulary.has_spelling(text):
            return False
        if not self.filters:
            return True
        term = exact_term(self.vocabulary.field_of(text), text)
        query = Query.boolean_query(subqueries(Occur.Must, [term, *self.filters]))
        return bool(self.vocabulary.searcher.search(query, limit=1, count=False).hits)


class _Candidate(NamedTuple):
    text: str
    edits: int  # A completion counts as one.
    pages: int
    odds: float


def best_correction(typed: str, context: Context, sources: Sequence[Source]) -> str | None:
    """Of the nearest, the likeliest beside the query's other words. It is spelled as most pages spell it."""
    typed = folded(typed)
    if not _is_correctable(typed):
        return None

    vocabularies = [source.vocabulary for source in sources]
    finalists: list[_Candidate] = []
    for candidate in sorted(_candidates(typed, vocabularies, is_unfinished=context.is_unfinished), key=_rank)[
        :_MOST_CHECKED
    ]:
        if len(finalists) == _MOST_FINALISTS or (finalists and candidate.edits > finalists[0].edits):
            break
        if not any(source.has(candidate.text) for source in sources):
            continue
        # Any short word is a letter away from others. So "git loh" is corrected, but "cat" and "cat food" are not.
        is_doubtful = len(typed) < _SHORTEST_WITH_WRONG_LETTER and not _has_no_wrong_letter(typed, candidate.text)
        if not is_doubtful or any(_side_by_side(candidate.text, context, vocabulary) for vocabulary in vocabularies):
            finalists.append(candidate)
    if not finalists:
        return None

    best = finalists[0]
    if len(finalists) > 1 and context.others:
        best = max(finalists, key=lambda candidate: _odds_in_context(candidate, context, vocabularies))
    return _with_accents(best, vocabularies)


def _is_correctable(word: str) -> bool:
    if not _SHORTEST_WORD <= len(word) <= _LONGEST_WORD or UNSPACED.match(word):
        return False
    letters = sum(character.isalpha() for character in word)
    return letters >= sum(character.isdigit() for character in word) and letters > 1


def _rank(candidate: _Candidate) -> tuple[int, float, str]:
    return candidate.edits, -candidate.odds * candidate.pages**_PAGES_EXPONENT, candidate.text


def _candidates(typed: str, vocabularies: Sequence[Vocabulary], *, is_unfinished: bool) -> list[_Candidate]:
    page_counts: Counter[str] = Counter()
    for vocabulary in vocabularies:
        page_counts.update(_near(typed, vocabulary, is_unfinished=is_unfinished))

    candidates = []
    for text, pages in page_counts.items():
        if not _may_be_meant(typed, text):
            continue
        edits = OSA.distance(typed, text)
        odds = 1.0
        if text.startswith(typed) or (is_unfinished and edits > 1 and _nearly_begins(text, typed)):
            odds = _COMPLETED_LETTER_ODDS**edits
            edits = 1
        if _has_no_wrong_letter(typed, text):
            odds *= _NO_WRONG_LETTER_ODDS
        if any(vocabulary.searcher.doc_freq("tags", f"name:{text}") for vocabulary in vocabularies):
            odds *= _DEFINED_ODDS
        candidates.append(_Candidate(text, edits, pages, odds))
    return candidates


def _may_be_meant(typed: str, text: str) -> bool:
    """An AB12C is no AB12D, and an iphone15 no iphone14."""
    if text.startswith(typed):
        return True
    if _CODE.match(typed) and not _has_no_wrong_letter(typed, text):
        return False
    typed_numbers = _NUMBER.findall(typed)
    return not typed_numbers or typed_numbers == _NUMBER.findall(text)


def _has_no_wrong_letter(typed: str, text: str) -> bool:
    """Whether letters were only left out or swapped."""
    return len(text) > len(typed) or sorted(text) == sorted(typed)


def _nearly_begins(text: str, typed: str) -> bool:
    starts = (text[: len(typed)], text[: len(typed) + 1])
    return any(OSA.distance(typed, start, score_cutoff=1) <= 1 for start in starts)


def _near(typed: str, vocabulary: Vocabulary, *, is_unfinished: bool) -> dict[str, int]:
    """The words and names that are near, each with the number of pages in one index that have it."""
    searcher = vocabulary.searcher
    page_counts = {}
    for field in dict.fromkeys(["spellings", vocabulary.word_field]):
        alike = dict(searcher.terms_with_prefix(field, typed[: _prefix_length(typed)], limit=_MOST_COMPARED))
        most_edits = 2 if len(typed) >= _SHORTEST_WITH_TWO_EDITS else 1
        for text, _, _ in process.extract(typed, list(alike), scorer=OSA.distance, score_cutoff=most_edits, limit=None):
            page_counts[text] = alike[text]
        if is_unfinished and len(typed) > _SHORTEST_WORD:
            nearly_completed = (text for text in alike if _nearly_begins(text, typed))
            page_counts.update({text: alike[text] for text in islice(nearly_completed, 4 * _MOST_FINALISTS)})
        page_counts.update(searcher.terms_with_prefix(field, typed, limit=4 * _MOST_FINALISTS))

    field = vocabulary.field_of(typed)
    for text in _prefix_edits(typed):
        page_counts[text] = searcher.doc_freq(field, text) or page_counts.get(text, 0)
    return {text: pages for text, pages in page_counts.items() if pages and text != typed and is_offered(text)}


def _prefix_length(typed: str) -> int:
    """The dashes of a flag come on top."""
    return _PREFIX_LENGTH + len(typed) - len(typed.lstrip("-"))


def _prefix_edits(word: str) -> Iterator[str]:
    """The strings that are one edit away from a word and may begin otherwise."""
    letters = _alphabet_of(word)
    for position in range(min(_prefix_length(word), len(word) - 1)):
        head = word[:position]
        tail = word[position:]
        yield head + tail[1:]  # Deletion.
        yield head + tail[1] + tail[0] + tail[2:]  # Transposition.
        for letter in letters:
            yield head + letter + tail  # Insertion.
            yield head + letter + tail[1:]  # Substitution.


def _alphabet_of(word: str) -> str:
    """Beyond ASCII, an alphabet is taken to be the letters of the first letter's block and of the two beside it."""
    if word.isascii():
        return ascii_lowercase
    block_start = ord(word[0]) // _ALPHABET_BLOCK * _ALPHABET_BLOCK
    characters = map(chr, range(block_start - _ALPHABET_BLOCK, block_start + 2 * _ALPHABET_BLOCK))
    return "".join(character for character in characters if character.isalpha())


def _odds_in_context(candidate: _Candidate, context: Context, vocabularies: Sequence[Vocabulary]) -> float:
    pages = sum(_fit(candidate.text, context, vocabulary) for vocabulary in vocabularies)
    return candidate.odds * math.pow(pages, _PAGES_EXPONENT)


def _fit(text: str, context: Context, vocabulary: Vocabulary) -> int:
    """How well a candidate goes with the other words, in pages."""
    terms = [exact_term(vocabulary.field_of(word), word) for word in (text, *context.others)]
    together = count_matches(vocabulary.searcher, Query.boolean_query(subqueries(Occur.Must, terms)))
    return together + _SIDE_BY_SIDE_ODDS * _side_by_side(text, context, vocabulary)


def _side_by_side(text: str, context: Context, vocabulary: Vocabulary) -> int:
    """The pages on which a candidate follows the query's previous word, plus those on which the next follows it."""
    pages = 0
    if context.before:
        pages += count_matches(vocabulary.searcher, phrase("body", [context.before, *words_of(text)]))
    if context.after:
        pages += count_matches(vocabulary.searcher, phrase("body", [*words_of(text), context.after]))
    return pages


def _with_accents(candidate: _Candidate, vocabularies: Sequence[Vocabulary]) -> str:
    page_counts: Counter[str] = Counter()
    for vocabulary in vocabularies:
        for form in vocabulary.accented(candidate.text):
            if vocabulary.has("spellings", f"{candidate.text}={form.term}"):
                page_counts[form.term] += form.pages
    if 2 * page_counts.total() < candidate.pages:
        return candidate.text
    commonest = max(page_counts, key=page_counts.__getitem__)
    return commonest.replace("İ".lower(), "i")  # Lowering leaves it a second dot.
