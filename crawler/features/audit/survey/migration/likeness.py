"""How alike a page of an old site and one of its successor are, although their templates differ.

A page is a bag of terms: its words, and its pairs of neighbouring words. A term weighs more the fewer pages have it,
on whichever of the two sites it is commoner. So the words of either template weigh next to nothing.
"""

import heapq
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise, repeat
from typing import NamedTuple
from urllib.parse import unquote

from crawler.rules.similarity import UNSPACED
from crawler.rules.urls import path_and_query

_WORD = re.compile(rf"\d+(?:\.\d+)+|[{UNSPACED}]|[^\W_{UNSPACED}]+")  # A version such as 3.2.1 is one word.
_START = 10_000  # Characters of a page that are compared.
_LONGEST_TEXT = 300_000  # Characters in which a merged page is looked for.
_SHARE_OF_NAME = 0.3  # In a similarity. The rest is the text's.
_KEY_TERMS = 20  # Of each sort.

Weights = dict[str, float]


class Text(NamedTuple):
    """What is compared of a page."""

    url: str
    title: str
    text: str


class Profile(NamedTuple):
    """A page's terms. The squares of each one's weights add up to 1."""

    text: Weights
    title: Weights  # Less the words that most titles have.
    name: Weights  # Of its title and its path.


class Rarity:
    """The weights of terms, learnt from a sample of the pages of each site."""

    def __init__(self, *samples: Iterable[Text]) -> None:
        self._rarities: Weights = {}
        self._greatest_rarity = 0.0  # Of a term that the samples have once at most.
        self._title_template: set[str] = set()
        for sample in samples:
            self._learn(sample)

    def profile(self, page: Text) -> Profile:
        return Profile(
            text=self._weigh(_terms(page.text[:_START])),
            title=self._weigh(sorted(self.title_words(page.title))),
            name=self._weigh(_terms(page.title) + _words_of_path(page.url)),
        )

    def title_words(self, title: str) -> set[str]:
        """Those that tell a page from the others, unlike the site's name."""
        return set(_words(title)) - self._title_template

    def _learn(self, sample: Iterable[Text]) -> None:
        counts: Counter[str] = Counter()
        title_counts: Counter[str] = Counter()
        size = 0
        for page in sample:
            counts.update({*_terms(page.text[:_START]), *_terms(page.title), *_words_of_path(page.url)})
            title_counts.update(set(_words(page.title)))
            size += 1
        self._title_template.update(word for word, count in title_counts.items() if count > max(size / 2, 1))
        self._greatest_rarity = max(self._greatest_rarity, math.log(size + 2))
        for term, count in counts.items():
            if count > 1:
                self._rarities[term] = min(self._rarities.get(term, math.inf), math.log((size + 1) / count))

    def _weigh(self, terms: list[str]) -> Weights:
        counts = Counter(terms)
        weights = dict(zip(counts, map(self._rarities.get, counts, repeat(self._greatest_rarity)), strict=True))
        for term, count in counts.items():
            if count > 1:  # Few are, and this is most of a report's time.
                weights[term] *= 1 + math.log(count)
        length = math.hypot(*weights.values())
        return {term: weight / length for term, weight in weights.items()}


def similarity(one: Profile, other: Profile) -> float:
    """From 0 for nothing in common, to 1 for the same text, title and path."""
    return (1 - _SHARE_OF_NAME) * cosine(one.text, other.text) + _SHARE_OF_NAME * cosine(one.name, other.name)


def cosine(one: Weights, other: Weights) -> float:
    return sum(one[term] * other[term] for term in one.keys() & other.keys())


def share_within(profile: Profile, text: str) -> float:
    """How much of a page's weight is found in a text, which may hold much else."""
    terms = set(_terms(text[:_LONGEST_TEXT]))
    return sum(weight**2 for term, weight in profile.text.items() if term in terms)


def key_terms(profile: Profile) -> set[str]:
    """The few terms by which to find pages like this one."""
    words = {term: weight for term, weight in profile.text.items() if " " not in term}
    pairs = {term: weight for term, weight in profile.text.items() if " " in term}
    return {*_heaviest(words), *_heaviest(pairs), *_heaviest(profile.name)}


def _heaviest(weights: Weights) -> list[str]:
    """Many weigh the same. A hash decides between those, so that two copies of a text choose alike."""
    return heapq.nlargest(_KEY_TERMS, weights, key=lambda term: (weights[term], zlib.crc32(term.encode())))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _words_of_path(url: str) -> list[str]:
    return _words(unquote(path_and_query(url)))


def _terms(text: str) -> list[str]:
    words = _words(text)
    return words + [f"{first} {second}" for first, second in pairwise(words)]
