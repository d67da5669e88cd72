"""Find the place in a page's text where most of a query's clauses stand together.

This is much of a search's cost, so the cheapest way is tried first. `matchers` explains the skeletons that it uses.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from crawler.core.compression import decompress
from crawler.features.search.index.languages import Language
from crawler.features.search.index.matchers import ClauseMatcher, Span, analyse_words, ascii_skeleton_of, skeleton_of
from crawler.features.search.index.pdf_headings import PAGE_BREAK, contents_title

# In characters.
_WINDOW = 140  # Clauses that begin within this stand together.
_LONGEST_MENU_LINE = 70  # A longer line is taken to be prose.

# A window's score. A menu explains less than prose, but no prose makes up for a missing clause.
_CLAUSE_SCORE = 2
_PROSE_SCORE = 1
_CONTENTS_SCORE = 1  # The whole score in a PDF's table of contents.

_MOST_ROUNDS = 3  # Of looking further on in a passage for a better window.
_MOST_PASSAGES_COMPARED = 2  # From the first that has a match.
_MOST_PASSAGES_ANALYSED = 10  # Word by word, if no skeleton shows a match.

# In UTF-8, Latin letters beyond ASCII, accents and ligatures begin with one of these bytes.
_ACCENT_LEAD_BYTES = b"\xc3\xc4\xc5\xc6\xc8\xcc\xe1\xef"
_SOFT_HYPHEN = "\u00ad".encode()

Compressed = Sequence[memoryview]  # A page's passages.


class Spot(NamedTuple):
    """A place in a page's text."""

    passage: int
    text: str  # Of that passage.
    at: int


def passage_text(compressed: Compressed, number: int) -> str:
    return decompress(compressed[number]).decode()


def pdf_page_of(spot: Spot, compressed: Compressed) -> int:
    earlier_breaks = sum(decompress(passage).count(PAGE_BREAK.encode()) for passage in compressed[: spot.passage])
    return 1 + earlier_breaks + spot.text.count(PAGE_BREAK, 0, spot.at)


class SpotFinder:
    """Finds one query's words, in the pages of one language."""

    def __init__(self, matchers: list[ClauseMatcher], language: Language) -> None:
        self._matchers = matchers
        self._language = language
        self._score_with_every_clause = _CLAUSE_SCORE * len(matchers)
        self._is_ascii_query = language.code == "en" and all(matcher.is_ascii for matcher in matchers)

    def best_spot(self, compressed: Compressed, *, is_pdf: bool) -> Spot | None:
        if not self._matchers:
            return None
        find = self._best_in_pdf if is_pdf else self._best_in_page
        spot = find(compressed, ascii_skeleton_of) if self._is_ascii_query else None
        return spot or find(compressed, self._full_skeleton) or self._first_analysed_match(compressed)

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

    def _best_in_page(self, compressed: Compressed, make_skeleton: Callable[[str], str]) -> Spot | None:
        """The best place in the first passage that has a match, or just after it."""
        best = None
        best_score = 0
        compared = 0
        for number in range(len(compressed)):
            text = passage_text(compressed, number)
            score, at = self._best_window(text, make_skeleton(text), is_pdf=False)
            if score > best_score:
                best = Spot(number, text, at)
                best_score = score
            if best:
                compared += 1
            if best_score >= self._score_with_every_clause or compared == _MOST_PASSAGES_COMPARED:
                break
        return best

    def _best_in_pdf(self, compressed: Compressed, make_skeleton: Callable[[str], str]) -> Spot | None:
        """A PDF is read to its end if need be, because it has no sections to go by."""
        best = None
        best_score = 0
        first_matches: dict[ClauseMatcher, Spot] = {}
        passage_counts: Counter[ClauseMatcher] = Counter()
        for number in range(len(compressed)):
            text = passage_text(compressed, number)
            skeleton = make_skeleton(text)
            score, at = self._best_window(text, skeleton, is_pdf=True)
            if score > best_score:
                best = Spot(number, text, at)
                best_score = score
            if score > _CONTENTS_SCORE:
                for matcher, start in self._first_matches(text, skeleton, is_pdf=True).items():
                    first_matches.setdefault(matcher, Spot(number, text, start))
                    passage_counts[matcher] += 1
            if best_score >= self._score_with_every_clause:
                break

        has_clauses_together = best_score >= 2 * _CLAUSE_SCORE
        if len(first_matches) > 1 and not has_clauses_together:
            rarest = min(passage_counts, key=passage_counts.__getitem__)
            return first_matches[rarest]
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

    def _best_window(self, text: str, skeleton: str, *, is_pdf: bool) -> tuple[int, int]:
        """The score and the start of the best window in a passage. The score is 0 if it has no match."""
        positions = self._first_matches(text, skeleton, is_pdf=is_pdf)
        if not positions:
            in_contents = self._first_matches(text, skeleton, is_pdf=False) if is_pdf else None
            return (_CONTENTS_SCORE, min(in_contents.values())) if in_contents else (0, 0)

        top_score = _CLAUSE_SCORE * len(positions) + _PROSE_SCORE
        best_score = 0
        best_start = 0
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            starts = sorted(positions.values())
            for earlier, start in enumerate(starts):
                clauses_within = bisect(starts, start + _WINDOW) - earlier
                score = _CLAUSE_SCORE * clauses_within
                if score >= best_score and len(_line_at(text, start)) >= _LONGEST_MENU_LINE:
                    score += _PROSE_SCORE
                if score > best_score:
                    best_score = score
                    best_start = start
            if best_score == top_score or not rounds_left:
                break

            onward = max(starts[-1] - _WINDOW, starts[0] + 1)  # No window before this has every clause.
            _advance(positions, text, skeleton, onward, is_pdf=is_pdf)
            if _CLAUSE_SCORE * len(positions) + _PROSE_SCORE <= best_score:  # What is left cannot do better.
                break
        return best_score, best_start

    def _first_matches(self, text: str, skeleton: str, *, is_pdf: bool) -> dict[ClauseMatcher, int]:
        """Where each clause that is in a passage first begins."""
        positions = dict.fromkeys(self._matchers, -1)
        _advance(positions, text, skeleton, 0, is_pdf=is_pdf)
        return positions

    def _analysed_matches(self, text: str) -> list[Span]:
        words = analyse_words(text, self._language)
        spans: list[Span] = []
        for matcher in self._matchers:
            spans += matcher.find_among(words)
        return spans


def _advance(positions: dict[ClauseMatcher, int], text: str, skeleton: str, onward: int, *, is_pdf: bool) -> None:
    """Move each clause to its first match from `onward` on, and drop those that have none.

    In a PDF, the lines of a table of contents are passed over.
    """
    for matcher, position in list(positions.items()):
        if position >= onward:
            continue
        span = matcher.find(text, skeleton, onward)
        while is_pdf and span and contents_title(_line_at(text, span[0]).partition(PAGE_BREAK)[0].strip()):
            span = matcher.find(text, skeleton, span[1])
        if span:
            positions[matcher] = span[0]
        else:
            del positions[matcher]


def _line_at(text: str, at: int) -> str:
    start = max(text.rfind("\n", 0, at), text.rfind(PAGE_BREAK, max(at - _LONGEST_MENU_LINE, 0), at)) + 1
    end = text.find("\n", at)
    return text[start:end] if end >= 0 else text[start:]


def _has_accents(text: str) -> bool:
    """Whether a text may have a word that matches an ASCII query without being ASCII."""
    if text.isascii():
        return False
    data = text.encode()
    return _SOFT_HYPHEN in data or any(map(data.__contains__, _ACCENT_LEAD_BYTES))
