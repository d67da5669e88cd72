"""Choose the sections of a page that a query is about, by their headings and by the links that point at them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import NamedTuple

from crawler.features.search.index.clauses import Clause, Meaning
from crawler.features.search.index.links import anchor_hash
from crawler.features.search.index.outline import Outline

TOP = -1  # In place of an entry's number: the top of the page.

_MOST_LINES_READ = 40  # For each phrase or name.
_TITLE_SHARE = 0.25  # Of a clause's weight, if the page's title has it: the whole page is about that.
_LEAST_COVER = 0.75  # Of the clauses' weights, that a heading must have unless it defines a name among them.

# Beside 1 for a heading that is the query's words and no others.
_NAME_SCORE = 1.0
_LINK_SCORE = 1.0
_TITLE_SCORE = 1.2  # For the top of a page whose title has all the words.
_SAME_CASE_SCORE = 0.1


class _Wanted(NamedTuple):
    """What a clause looks like in the lines of an outline."""

    rarity: float
    is_name: bool
    phrases: dict[str, float]  # Stems with spaces around them, each with its weight.
    names: dict[str, float]


class _Lookup(NamedTuple):
    """How to search the outlines of the pages that have the same clauses in their titles."""

    shares: list[float]  # Of each clause, in the weight of them all.
    # An entry that fits has one of these.
    phrases: list[str]
    names: list[str]


class SectionChooser:
    """Chooses sections for one query, in the pages of one language."""

    def __init__(self, meaning: Meaning, typed: str) -> None:
        self._wanted = [_wanted(clause) for clause in meaning.included]
        self._typed_words = set(typed.split())
        self._lookups: dict[tuple[bool, ...], _Lookup] = {}  # By whether the title has each clause.

    def choose(self, outline: Outline, title_stems: str, link_votes: Mapping[str, int]) -> list[int]:
        """The numbers of the entries that fit, or TOP, with the best first. `link_votes` are by `anchor_hash`."""
        title = f" {title_stems} "
        in_title = tuple([_first_in(title, wanted.phrases) is not None for wanted in self._wanted])
        if in_title not in self._lookups:
            self._lookups[in_title] = self._lookup(in_title)
        lookup = self._lookups[in_title]
        numbers = _lines_with(outline.stems, lookup.phrases) + _lines_with(outline.names, lookup.names)
        if not numbers and not link_votes and not all(in_title):
            return []

        scores = self._heading_scores(outline, set(numbers), lookup.shares)
        for number in scores:
            if outline.labels[number].partition(" ")[0] in self._typed_words:  # As -p is not -P.
                scores[number] += _SAME_CASE_SCORE
        if all(in_title):
            scores[TOP] = _TITLE_SCORE

        if link_votes:
            votes = sum(link_votes.values())
            anchors = outline.anchors if any(link_votes) else []  # Most links name none, and hashing them is slow.
            for number, anchor in [(TOP, ""), *enumerate(anchors)]:
                share = link_votes.get(anchor_hash(anchor), 0) / votes
                if share and (anchor or (number == TOP and TOP in scores)):
                    scores[number] += _LINK_SCORE * share
        return sorted(scores, key=lambda number: (-scores[number], number))

    def _lookup(self, in_title: tuple[bool, ...]) -> _Lookup:
        weights = [
            wanted.rarity * _TITLE_SHARE if is_in_title else wanted.rarity
            for wanted, is_in_title in zip(self._wanted, in_title, strict=True)
        ]
        total = sum(weights)
        shares = [weight / total for weight in weights]

        # As a rule no entry has the weightiest clause, and then none can have enough of the others.
        phrases: list[str] = []
        names: list[str] = []
        unseen_share = 1.0
        for share, wanted in sorted(zip(shares, self._wanted, strict=True), key=itemgetter(0), reverse=True):
            if unseen_share >= _LEAST_COVER:
                phrases += wanted.phrases
            if unseen_share >= _LEAST_COVER or wanted.is_name:
                names += wanted.names
            unseen_share -= share
        return _Lookup(shares, phrases, names)

    def _heading_scores(self, outline: Outline, numbers: set[int], shares: list[float]) -> defaultdict[int, float]:
        scores: defaultdict[int, float] = defaultdict(float)
        if numbers:
            stems = outline.stems.split("\n")
            names = outline.names.split("\n")
            for number in numbers:
                score = self._entry_score(stems[number], names[number], shares)
                if score:
                    scores[number] = score
        return scores

    def _entry_score(self, stems: str, names: str, shares: list[float]) -> float:
        """It is 0 for an entry that has too little of the query."""
        cover = 0.0
        stems_score = 0.0
        names_score = 0.0
        words_found = 0
        defines_name = False
        for wanted, share in zip(self._wanted, shares, strict=True):
            phrase = _first_in(stems, wanted.phrases)
            name = _first_in(names, wanted.names)
            if phrase or name:
                cover += share
            if phrase:
                stems_score += share * wanted.phrases[phrase]
                words_found += phrase.count(" ") - 1
            if name:
                names_score += share * wanted.names[name]
                defines_name = defines_name or wanted.is_name

        if cover < _LEAST_COVER and not defines_name:
            return 0
        focus = min(words_found / (stems.count(" ") - 1), 1)
        return stems_score * (1 + focus) / 2 + _NAME_SCORE * names_score


def _wanted(clause: Clause) -> _Wanted:
    phrases: dict[str, float] = {}
    names: dict[str, float] = {}
    for variant in clause.variants:
        if not variant.name.startswith("-"):  # Without its dashes, a flag is another word.
            phrases.setdefault(f" {' '.join(variant.stems)} ", variant.weight)
        if variant.name:
            names.setdefault(f" {variant.name} ", variant.weight)
    return _Wanted(clause.rarity, bool(clause.part.name), phrases, names)


def _first_in(line: str, strings: Iterable[str]) -> str | None:
    for string in strings:
        if string in line:
            return string
    return None


def _lines_with(lines: str, strings: Iterable[str]) -> list[int]:
    """The numbers of the first lines that have any of the strings."""
    numbers = []
    for string in strings:
        if string in lines:
            number = 0
            for before in lines.split(string, _MOST_LINES_READ)[:-1]:
                number += before.count("\n")
                numbers.append(number)
    return numbers
