"""Did you mean: for a word that no page has, the commonest word that is a slip or two away."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from rapidfuzz import process
from rapidfuzz.distance import OSA
from tantivy import Occur, Query, Searcher

from crawler.features.search.index.documents import SCHEMA, count
from crawler.features.search.index.words import COMPOUND, UNSPACED, WORD, folded, lowered

_MOST_CANDIDATES, _MOST_RIVALS = 5000, 5


def nearest(word: str, others: Sequence[str], searchers: Sequence[Searcher]) -> str | None:
    """Of several equally near, the one that goes best with the query's `others`."""
    word = folded(word)
    if not 3 <= len(word) <= 40 or UNSPACED.match(word) or sum(map(str.isdigit, word)) * 2 > len(word):
        return None
    slips, counts = 1 if len(word) < 6 else 2, Counter[str]()
    for searcher in searchers:
        alike = dict(searcher.terms_with_prefix("spellings", word[:2], limit=_MOST_CANDIDATES))
        near = process.extract(word, list(alike), scorer=OSA.distance, score_cutoff=slips, limit=None)
        found = {each: alike[each] for each, _, _ in near if "=" not in each}
        counts.update(found | {each: searcher.doc_freq("spellings", each) for each in _other_starts(word)})
    ranked = sorted((OSA.distance(word, each), -pages, each) for each, pages in counts.items() if pages)
    # The words of removed pages stay in the dictionary until a merge, and must not be given away.
    ranked = [each for each in ranked[:_MOST_RIVALS] if _pages_with([each[2]], searchers)]
    rivals = [each for distance, _, each in ranked if distance == ranked[0][0]]
    if len(rivals) > 1 and others:
        return max(rivals, key=lambda each: _pages_with([each, *others], searchers) ** 2 / counts[each])
    return rivals[0] if rivals else None


def _pages_with(words: Sequence[str], searchers: Sequence[Searcher]) -> int:
    terms = [Query.term_query(SCHEMA, "spellings", folded(word), "basic") for word in words]
    return sum(count(searcher, Query.boolean_query([(Occur.Must, term) for term in terms])) for searcher in searchers)


def respelled(text: str, corrections: dict[str, str]) -> str:
    def correct(found: re.Match[str]) -> str:
        if whole := corrections.get(lowered(found[0])):
            return whole
        return WORD.sub(correct, found[0]) if found.re is COMPOUND else found[0]

    return COMPOUND.sub(correct, text)


def _other_starts(word: str) -> Iterator[str]:
    """The words one slip away that begin otherwise."""
    block = ord(word[0]) & ~0x1F
    letters = ascii_lowercase if word.isascii() else [chr(code) for code in range(block - 32, block + 64)]
    for at in (0, 1):
        head, tail = word[:at], word[at:]
        yield head + tail[1:]
        yield head + tail[1] + tail[0] + tail[2:]
        for letter in filter(str.isalpha, letters):
            yield head + letter + tail
            yield head + letter + tail[1:]
