"""Find the place in a page's text where most of a query's clauses stand together.

This is much of a search's cost, so the cheapest way is tried first. `matchers` explains the skeletons that it uses.
"""

from operator import attrgetter
from typing import NamedTuple

from crawler.core.compression import decompress
from crawler.features.search.index.languages import Language
from crawler.features.search.index.matchers import ClauseMatcher, Span, analyse_words, ascii_skeleton_of, skeleton_of
from crawler.features.search.index.passages import Compressed, Passage, Passages, line_at, passage_text
from crawler.features.search.index.pdf_headings import PAGE_BREAK

# In characters.
_WINDOW = 140  # Clauses that begin within this stand together.
_LONGEST_MENU_LINE = 70  # A longer line is taken to be prose.

# A window's score is the sum of its clauses' weights. A menu explains less than prose, but no prose makes up for one.
_LEAST_WEIGHT = 2
_PROSE_SCORE = 1

_MOST_ROUNDS = 3  # Of looking further on in a passage for a better window.
_MOST_PASSAGES_COMPARED = 2  # Of those that have the rarest clause.
_MOST_PDF_PASSAGES_COMPARED = 50  # More, because a PDF has few headings to go by.
_MOST_CLAUSES_TRIED = 4  # Rarest first, for a page that has only some.
_MOST_PASSAGES_ANALYSED = 10  # Word by word, if no skeleton shows a match.

# In UTF-8, Latin letters beyond ASCII, accents and ligatures begin with one of these bytes.
_ACCENT_LEAD_BYTES = b"\xc3\xc4\xc5\xc6\xc8\xcc\xe1\xef"
_SOFT_HYPHEN = "\u00ad".encode()


class Spot(NamedTuple):
    """A place in a page's text."""

    passage: int
    text: str  # Of that passage.
    at: int
    score: int = 0  # Of the window that begins there.


def pdf_page_of(spot: Spot, compressed: Compressed) -> int:
    earlier_breaks = sum(decompress(passage).count(PAGE_BREAK.encode()) for passage in compressed[: spot.passage])
    return 1 + earlier_breaks + spot.text.count(PAGE_BREAK, 0, spot.at)


class SpotFinder:
    """Finds one query's words, in the pages of one language."""

    def __init__(self, matchers: list[ClauseMatcher], language: Language) -> None:
        self._matchers = sorted(matchers, key=attrgetter("rarity"), reverse=True)
        self._weights = {matcher: _LEAST_WEIGHT + round(matcher.rarity) for matcher in matchers}
        self._score_with_every_clause = sum(self._weights.values())
        self._language = language
        self._is_ascii_query = language.code == "en" and all(matcher.is_ascii for matcher in matchers)

    def best_spot(self, compressed: Compressed, *, is_pdf: bool) -> Spot | None:
        """In a PDF, a table of contents is the last resort."""
        if not self._matchers:
            return None
        spot = self._best_spot(compressed, skips_contents=True) if is_pdf else None
        return spot or self._best_spot(compressed, skips_contents=False) or self._first_analysed_match(compressed)

    def all_matches(self, text: str) -> list[Span]:
        """Every match in a short text, which ends in a space."""
        if not self._is_ascii_query or _has_accents(text):
            return self._analysed_matches(text)

        skeleton = ascii_skeleton_of(text)
        spans = []
        for matcher in self._matchers:
            span = matcher.find(text, skeleton)
            while span:
                spans.append(span)
                span = matcher.find(text, skeleton, span[1])
        return spans

    def _full_skeleton(self, text: str) -> str:
        if self._is_ascii_query and not _has_accents(text):
            return ""  # It would show nothing that the ASCII one did not.
        return skeleton_of(text)

    def _best_spot(self, compressed: Compressed, *, skips_contents: bool) -> Spot | None:
        make_skeletons = [ascii_skeleton_of, self._full_skeleton] if self._is_ascii_query else [skeleton_of]
        for make_skeleton in make_skeletons:
            passages = Passages(compressed, make_skeleton, skips_contents=skips_contents)
            spot = self._best_with_any(self._matchers, passages)
            if spot and skips_contents and spot.score < self._score_with_every_clause:
                # A PDF may be a whole book, in which a word that few other pages have is on every one of its own.
                spot = self._best_with_any(sorted(self._matchers, key=passages.count_with), passages)
            if spot:
                return spot
        return None

    def _best_with_any(self, matchers: list[ClauseMatcher], passages: Passages) -> Spot | None:
        for first in range(min(len(matchers), _MOST_CLAUSES_TRIED)):
            spot = self._best_with(matchers[first:], passages)
            if spot:
                return spot
        return None

    def _best_with(self, matchers: list[ClauseMatcher], passages: Passages) -> Spot | None:
        """The best place in the first few passages that have the first of these clauses."""
        best = None
        best_score = 0
        left_to_compare = _MOST_PDF_PASSAGES_COMPARED if passages.skips_contents else _MOST_PASSAGES_COMPARED
        for number in range(passages.count):
            passage = passages[number]
            at = passage.find(matchers[0], 0)
            if at is None:
                continue
            positions = {matchers[0]: at} | dict.fromkeys(matchers[1:], -1)
            score, at = self._best_window(passage, positions, onward=max(at - _WINDOW, 0))
            if score > best_score:
                best = Spot(number, passage.text, at, score)
                best_score = score
            left_to_compare -= 1
            if best_score >= self._score_with_every_clause or not left_to_compare:
                break
        return best

    def _first_analysed_match(self, compressed: Compressed) -> Spot | None:
        """The slow way, for a word that does not begin as its stem does, or that a skeleton has cut apart."""
        for number in range(min(len(compressed), _MOST_PASSAGES_ANALYSED)):
            text = passage_text(compressed, number)
            is_ruled_out = self._is_ascii_query and not _has_accents(text)
            spans = [] if is_ruled_out else self._analysed_matches(text)
            if spans:
                start, _ = min(spans)
                return Spot(number, text, start)
        return None

    def _best_window(self, passage: Passage, positions: dict[ClauseMatcher, int], onward: int) -> tuple[int, int]:
        """The score and the start of the best window from `onward` on. `positions` has where each clause was seen."""
        best_score = 0
        best_start = 0
        for _ in range(_MOST_ROUNDS):
            passage.advance(positions, onward)
            weighted = sorted([(start, self._weights[matcher]) for matcher, start in positions.items()])
            top_score = sum([weight for _, weight in weighted]) + _PROSE_SCORE
            if not weighted or top_score <= best_score:  # What is left cannot do better.
                break

            for start, _ in weighted:
                score = sum([weight for other, weight in weighted if start <= other <= start + _WINDOW])
                if score >= best_score and len(line_at(passage.text, start)) >= _LONGEST_MENU_LINE:
                    score += _PROSE_SCORE
                if score > best_score:
                    best_score = score
                    best_start = start
            if best_score == top_score:
                break
            onward = max(weighted[-1][0] - _WINDOW, weighted[0][0] + 1)  # No window before this has every clause.
        return best_score, best_start

    def _analysed_matches(self, text: str) -> list[Span]:
        words = analyse_words(text, self._language)
        spans: list[Span] = []
        for matcher in self._matchers:
            spans += matcher.find_among(words)
        return spans


def _has_accents(text: str) -> bool:
    """Whether a text may have a word that matches an ASCII query without being ASCII."""
    if text.isascii():
        return False
    data = text.encode()
    return _SOFT_HYPHEN in data or any(map(data.__contains__, _ACCENT_LEAD_BYTES))
