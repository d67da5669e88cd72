"""Choose the sections of a page that a query is about, by their headings and by the links that point at them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from crawler.features.search.index.clauses import Clause, Meaning
from crawler.features.search.index.links import anchor_hash
from crawler.features.search.index.outline import Outline

TOP = -1  # In place of an entry's number: the top of the page.

_MOST_LINES_READ = 40  # For each clause.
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


class _Fit(Struct):
    """What an entry has of a query. The figures are shares of the clauses' weights."""

    cover: float = 0
    score: float = 0  # Less than the cover for a completion or a synonym.
    name_score: float = 0
    defines_name: bool = False
    words: int = 0


class SectionChooser:
    """Chooses sections for one query, in the pages of one language."""

    def __init__(self, meaning: Meaning, typed: str) -> None:
        self._wanted = [_wanted(clause) for clause in meaning.included]
        self._typed_words = set(typed.split())

    def choose(self, outline: Outline, title_stems: str, link_votes: Mapping[str, int]) -> list[int]:
        """The numbers of the entries that fit, or TOP, with the best first. `link_votes` are by `anchor_hash`."""
        in_title = [_is_in(f" {title_stems} ", wanted) for wanted in self._wanted]
        scores = self._heading_scores(outline, in_title)
        for number in scores:
            if outline.labels[number].partition(" ")[0] in self._typed_words:  # As -p is not -P.
                scores[number] += _SAME_CASE_SCORE
        if all(in_title):
            scores[TOP] = _TITLE_SCORE

        if link_votes:
            votes = sum(link_votes.values())
            for number, anchor in [(TOP, ""), *enumerate(outline.anchors)]:
                share = link_votes.get(anchor_hash(anchor), 0) / votes
                if share and (anchor or (number == TOP and TOP in scores)):
                    scores[number] += _LINK_SCORE * share
        return sorted(scores, key=lambda number: (-scores[number], number))

    def _heading_scores(self, outline: Outline, in_title: list[bool]) -> defaultdict[int, float]:
        weights = []
        for wanted, is_in_title in zip(self._wanted, in_title, strict=True):
            weights.append(wanted.rarity * _TITLE_SHARE if is_in_title else wanted.rarity)
        lines = outline.lines
        fits: defaultdict[int, _Fit] = defaultdict(_Fit)  # By where the entry's line begins.
        for wanted, weight in zip(self._wanted, weights, strict=True):
            share = weight / sum(weights)
            phrases = _lines_with(lines, wanted.phrases, in_names=False)
            names = _lines_with(lines, wanted.names, in_names=True)
            for start in phrases.keys() | names.keys():
                fit = fits[start]
                fit.cover += share
                if start in phrases:
                    fit.score += share * wanted.phrases[phrases[start]]
                    fit.words += phrases[start].count(" ") - 1
                if start in names:
                    fit.name_score += share * wanted.names[names[start]]
                    fit.defines_name = fit.defines_name or wanted.is_name

        scores: defaultdict[int, float] = defaultdict(float)
        for start, fit in fits.items():
            if fit.cover >= _LEAST_COVER or fit.defines_name:
                words = lines.count(" ", start, lines.index("\t", start)) - 1
                focus = min(fit.words / max(words, 1), 1)
                scores[lines.count("\n", 0, start)] = fit.score * (1 + focus) / 2 + _NAME_SCORE * fit.name_score
        return scores


def _wanted(clause: Clause) -> _Wanted:
    phrases: dict[str, float] = {}
    names: dict[str, float] = {}
    for variant in clause.variants:
        if not variant.name.startswith("-"):  # Without its dashes, a flag is another word.
            phrases.setdefault(f" {' '.join(variant.stems)} ", variant.weight)
        if variant.name:
            names.setdefault(f" {variant.name} ", variant.weight)
    return _Wanted(clause.rarity, bool(clause.part.name), phrases, names)


def _is_in(title: str, wanted: _Wanted) -> bool:
    return any(phrase in title for phrase in wanted.phrases)


def _lines_with(lines: str, strings: Iterable[str], *, in_names: bool) -> dict[int, str]:
    """The lines that have any of the strings among their names, or their stems, each with the first that it has."""
    found: dict[int, str] = {}
    for string in strings:
        at = lines.find(string)
        while at >= 0 and len(found) < _MOST_LINES_READ:
            start = lines.rfind("\n", 0, at) + 1
            if (lines.find("\t", start, at) >= 0) == in_names:
                found.setdefault(start, string)
            at = lines.find(string, at + 1)
    return found
