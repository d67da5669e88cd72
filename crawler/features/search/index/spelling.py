"""For a word that no page has, find the commonest indexed word that is an edit or two away."""

from collections import Counter
from collections.abc import Iterator, Sequence
from string import ascii_lowercase
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA
from tantivy import Occur, Query, Searcher

from crawler.features.search.index.schema import count_matches, exact_term
from crawler.features.search.index.words import UNSPACED, folded

_SHORTEST_WORD = 3
_LONGEST_WORD = 40
_SHORTEST_WITH_TWO_EDITS = 6
_PREFIX_LENGTH = 2  # The indexed words that begin with the same letters are compared with the misspelled one.
_MOST_COMPARED = 5000  # Of those, in each index.
_MOST_FINALISTS = 5
_ALPHABET_BLOCK = 32  # Code points.


class _Candidate(NamedTuple):
    word: str
    edits: int
    pages: int


def nearest_word(word: str, context: Sequence[str], searchers: Sequence[Searcher]) -> str | None:
    """The best correction of a word. Of several equally near, it is the one that goes best with the `context` words."""
    word = folded(word)
    if not _is_correctable(word):
        return None

    best_candidates = sorted(_candidates(word, searchers), key=_rank)[:_MOST_FINALISTS]
    # The words of removed pages stay in the dictionary until a merge, and must not be given away.
    finalists = [candidate for candidate in best_candidates if _pages_with([candidate.word], searchers)]
    if not finalists:
        return None

    nearest = [candidate for candidate in finalists if candidate.edits == finalists[0].edits]
    if len(nearest) == 1 or not context:
        return nearest[0].word

    def fit_with_context(candidate: _Candidate) -> float:
        pages_together = _pages_with([candidate.word, *context], searchers)
        return pages_together**2 / candidate.pages

    return max(nearest, key=fit_with_context).word


def _is_correctable(word: str) -> bool:
    if not _SHORTEST_WORD <= len(word) <= _LONGEST_WORD or UNSPACED.match(word):
        return False
    digits = sum(character.isdigit() for character in word)
    return digits <= len(word) / 2


def _rank(candidate: _Candidate) -> tuple[int, int, str]:
    return candidate.edits, -candidate.pages, candidate.word


def _candidates(word: str, searchers: Sequence[Searcher]) -> list[_Candidate]:
    page_counts: Counter[str] = Counter()
    for searcher in searchers:
        page_counts.update(_near_spellings(word, searcher))
    return [
        _Candidate(spelling, edits=OSA.distance(word, spelling), pages=pages)
        for spelling, pages in page_counts.items()
        if pages
    ]


def _near_spellings(word: str, searcher: Searcher) -> dict[str, int]:
    """The spellings that are near a word, each with the number of pages in one index that have it."""
    most_edits = 2 if len(word) >= _SHORTEST_WITH_TWO_EDITS else 1
    same_prefix = dict(searcher.terms_with_prefix("spellings", word[:_PREFIX_LENGTH], limit=_MOST_COMPARED))
    near = process.extract(word, list(same_prefix), scorer=OSA.distance, score_cutoff=most_edits, limit=None)

    # A term with "=" in it leads from a spelling to a stem, and is no word.
    page_counts = {spelling: same_prefix[spelling] for spelling, _, _ in near if "=" not in spelling}
    for spelling in _prefix_edits(word):
        page_counts[spelling] = searcher.doc_freq("spellings", spelling)
    return page_counts


def _prefix_edits(word: str) -> Iterator[str]:
    """The strings that are one edit away from a word and may begin otherwise."""
    letters = _alphabet_of(word)
    for position in range(_PREFIX_LENGTH):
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


def _pages_with(words: Sequence[str], searchers: Sequence[Searcher]) -> int:
    """The number of pages that have all the words, as they are spelled."""
    query = Query.boolean_query([(Occur.Must, exact_term("spellings", folded(word))) for word in words])
    return sum(count_matches(searcher, query) for searcher in searchers)
