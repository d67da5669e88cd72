"""Choose the sections of a page that a query is about, by their headings and by the links that point at them."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from crawler.features.search.index.clauses import Clause, Meaning
from crawler.features.search.index.links import anchor_hash
from crawler.features.search.index.outline import Outline

_MOST_LINES_READ = 40  # For each clause.
_TITLE_SHARE = 0.25  # Of a clause's weight, if the page's title has it: the whole page is about that.
_LEAST_COVER = 0.75  # Of the clauses' weights, that a heading must have.

# Beside 1 for a heading that is the query's words and no others.
_NAME_SCORE = 1.0
_LINK_SCORE = 1.0


class _Wanted(NamedTuple):
    """What a clause looks like in the lines of an outline."""

    rarity: float
    phrases: dict[str, float]  # Stems with spaces around them, each with its weight.
    names: dict[str, float]


class SectionChooser:
    """Chooses sections for one query, in the pages of one language."""

    def __init__(self, meaning: Meaning) -> None:
        self._wanted = [_wanted(clause) for clause in meaning.included]

    def choose(self, outline: Outline, title_stems: str, link_votes: Mapping[str, int]) -> list[int]:
        """The numbers of the entries that fit, the best first. `link_votes` are by `anchor_hash`."""
        scores = self._heading_scores(outline, f" {title_stems} ")
        if link_votes:
            votes = sum(link_votes.values())
            for number, anchor in enumerate(outline.anchors):
                share = link_votes.get(anchor_hash(anchor), 0) / votes
                if anchor and share:
                    scores[number] += _LINK_SCORE * share
        return sorted(scores, key=lambda number: (-scores[number], number))

    def _heading_scores(self, outline: Outline, title: str) -> defaultdict[int, float]:
        weights = [wanted.rarity * (_TITLE_SHARE if _is_in(title, wanted) else 1) for wanted in self._wanted]
        lines = outline.lines
        covers: defaultdict[int, float] = defaultdict(float)  # All by where the entry's line begins.
        named: defaultdict[int, float] = defaultdict(float)
        found_words: Counter[int] = Counter()
        for wanted, weight in zip(self._wanted, weights, strict=True):
            share = weight / sum(weights)
            for start, (phrase, phrase_weight) in _lines_with(lines, wanted.phrases, in_names=False).items():
                covers[start] += share * phrase_weight
                found_words[start] += phrase.count(" ") - 1
            for start, (_, name_weight) in _lines_with(lines, wanted.names, in_names=True).items():
                named[start] += share * name_weight

        scores: defaultdict[int, float] = defaultdict(float)
        for start in covers.keys() | named.keys():
            cover = max(covers[start], named[start])
            if cover >= _LEAST_COVER:
                words = lines.count(" ", start, lines.index("\t", start)) - 1
                focus = min(found_words[start] / max(words, 1), 1)
                scores[lines.count("\n", 0, start)] = cover * (1 + focus) / 2 + _NAME_SCORE * named[start]
        return scores


def _wanted(clause: Clause) -> _Wanted:
    phrases: dict[str, float] = {}
    names: dict[str, float] = {}
    for variant in clause.variants:
        if not variant.name.startswith("-"):  # Without its dashes, a flag is another word.
            phrases.setdefault(f" {' '.join(variant.stems)} ", variant.weight)
        if variant.name:
            names.setdefault(f" {variant.name} ", variant.weight)
    return _Wanted(clause.rarity, phrases, names)


def _is_in(title: str, wanted: _Wanted) -> bool:
    return any(phrase in title for phrase in wanted.phrases)


def _lines_with(lines: str, strings: dict[str, float], *, in_names: bool) -> dict[int, tuple[str, float]]:
    """The lines that have any of the strings among their names, or their stems, each with the first that it has."""
    found: dict[int, tuple[str, float]] = {}
    for string, weight in strings.items():
        at = lines.find(string)
        while at >= 0 and len(found) < _MOST_LINES_READ:
            start = lines.rfind("\n", 0, at) + 1
            if (lines.find("\t", start, at) >= 0) == in_names:
                found.setdefault(start, (string, weight))
            at = lines.find(string, at + 1)
    return found
