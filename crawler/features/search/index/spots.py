"""Find the place in a page's text where a query's rarest clause has most of the others around it.

This is much of a search's cost, so the cheapest way is tried first. `matchers` explains the skeletons that it uses.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter

from msgspec import Struct

from crawler.core.compression import decompress
from crawler.features.search.index.languages import Language
from crawler.features.search.index.matchers import ClauseMatcher, Span, analyse_words, ascii_skeleton_of, skeleton_of
from crawler.features.search.index.pdf_headings import PAGE_BREAK, contents_title
from crawler.features.search.index.text_store import StoredText

# In characters.
_REACH = 100  # Clauses that begin within this of the rarest stand together with it.
_LEAST_AFTER = 300  # Of the text after a heading. With less, its snippet would be the heading alone.
_LONGEST_MENU_LINE = 70  # A longer line is taken to be prose.

# A place's score is the sum of its clauses' weights. A menu explains less than prose, but no prose makes up for one.
_LEAST_WEIGHT = 2
_PROSE_SCORE = 1

_MOST_COMPARED = 4  # Matches of the rarest clause, in the first passage that has any.
_MOST_COMPARED_IN_PDF = 200  # More, because a PDF has few headings to go by.
_MOST_CLAUSES_TRIED = 4  # Rarest first, for a page that has only some.
_MOST_PASSAGES_ANALYSED = 10  # Word by word, if no skeleton shows a match.

# In UTF-8, Latin letters beyond ASCII, accents and ligatures begin with one of these bytes.
_ACCENT_LEAD_BYTES = b"\xc3\xc4\xc5\xc6\xc8\xcc\xe1\xef"
_SOFT_HYPHEN = "\u00ad".encode()

Passages = Sequence[memoryview]  # Of a page, each compressed.


class Spot(Struct, frozen=True):
    """A place in a page's text."""

    passage: int
    text: str  # Of that passage.
    at: int
    score: int = 0
    skeleton: str = ""  # Of that passage, if the place was found in it.


def passage_text(passages: Passages, number: int) -> str:
    return decompress(passages[number]).decode()


def spot_at(page: StoredText, position: int) -> Spot:
    number = bisect(page.passage_starts, position) - 1
    text = passage_text(page.passages, number)
    at = position - page.passage_starts[number]
    if len(text) - at < _LEAST_AFTER and number + 1 < len(page.passages):
        text += passage_text(page.passages, number + 1)
    return Spot(number, text, at)


def pdf_page_of(spot: Spot, passages: Passages) -> int:
    earlier_breaks = sum(decompress(passage).count(PAGE_BREAK.encode()) for passage in passages[: spot.passage])
    return 1 + earlier_breaks + spot.text.count(PAGE_BREAK, 0, spot.at)


class SpotFinder:
    """Finds one query's words, in the pages of one language."""

    def __init__(self, matchers: list[ClauseMatcher], language: Language) -> None:
        self._matchers = sorted(matchers, key=attrgetter("rarity"), reverse=True)
        self._weights = {matcher: _LEAST_WEIGHT + round(matcher.rarity) for matcher in matchers}
        self._score_with_every_clause = sum(self._weights.values())
        self._needles = [(matcher, needle) for matcher in matchers for needle in matcher.needles]
        self._language = language
        self._is_ascii_query = language.code == "en" and all(matcher.is_ascii for matcher in matchers)

    def best_in_page(self, passages: Passages) -> Spot | None:
        """The next rarest clause is tried only if the page lacks the rarest, or if the two are as rare."""
        best = None
        for matcher in self._matchers[:_MOST_CLAUSES_TRIED]:
            if best and (best.score >= self._score_with_every_clause or matcher.rarity < self._matchers[0].rarity):
                break
            spot = self._best_with(matcher, passages, is_pdf=False)
            if spot and (not best or spot.score > best.score):
                best = spot
        return best or self._first_analysed_match(passages)

    def best_in_pdf(self, passages: Passages) -> Spot | None:
        """A table of contents or an index is the last resort."""
        spot = self._best_with(self._matchers[0], passages, is_pdf=True) if self._matchers else None
        if spot and spot.score >= self._score_with_every_clause:
            return spot

        # A PDF may be a whole book, in which a word that few other pages have is on every one of its own.
        counts: Counter[ClauseMatcher] = Counter()
        for matcher in self._matchers[:_MOST_CLAUSES_TRIED]:
            counts[matcher] = sum(1 for _ in self._passages_with(matcher, passages))
        for matcher in sorted(+counts, key=counts.__getitem__):
            spot = self._best_with(matcher, passages, is_pdf=True)
            if spot:
                return spot
        return self.best_in_page(passages)

    def next_in_passage(self, spot: Spot, at: int) -> int | None:
        """The first place from `at` on, in a spot's passage, where every clause stands."""
        rarest = self._matchers[0]
        for _ in range(_MOST_COMPARED):
            span = rarest.find(spot.text, spot.skeleton, at)
            if not span:
                break
            start, at = span
            score, _ = self._score(rarest, spot.text, spot.skeleton, start)
            if score >= self._score_with_every_clause:
                return start
        return None

    def all_matches(self, text: str) -> list[Span]:
        """Every match in a short text, which ends in a space."""
        data = text.encode()
        if not self._is_ascii_query or (not text.isascii() and _has_accents(data)):
            return self._analysed_matches(text)

        skeleton = ascii_skeleton_of(data)
        spans = []
        for matcher, needle in self._needles:
            at = skeleton.find(needle)
            while at >= 0 and (span := matcher.find(text, skeleton, at)):
                spans.append(span)
                at = skeleton.find(needle, span[1])
        return spans

    def _best_with(self, rarest: ClauseMatcher, passages: Passages, *, is_pdf: bool) -> Spot | None:
        """The best of the first few matches of a clause."""
        best = None
        left_to_compare = _MOST_COMPARED_IN_PDF if is_pdf else _MOST_COMPARED
        for number, text, skeleton in self._passages_with(rarest, passages):
            span = rarest.find(text, skeleton)
            while span:
                if not (is_pdf and contents_title(_line_at(text, span[0]))):
                    score, start = self._score(rarest, text, skeleton, span[0])
                    if score > self._score_with_every_clause:
                        return Spot(number, text, start, score, skeleton)
                    if not best or score > best.score:
                        best = Spot(number, text, start, score, skeleton)
                    left_to_compare -= 1
                    if not left_to_compare:
                        return best
                span = rarest.find(text, skeleton, span[1])
            if best and not is_pdf:
                break
        return best

    def _passages_with(self, matcher: ClauseMatcher, passages: Passages) -> Iterator[tuple[int, str, str]]:
        """The number, text and skeleton of each passage that may have a clause."""
        for number, passage in enumerate(passages):
            data = decompress(passage)
            if not self._is_ascii_query:
                text = data.decode()
                yield number, text, skeleton_of(text)
                continue
            skeleton = ascii_skeleton_of(data)
            for needle in matcher.needles:
                if needle in skeleton:
                    yield number, data.decode(), skeleton
                    break

    def _score(self, rarest: ClauseMatcher, text: str, skeleton: str, at: int) -> tuple[int, int]:
        """The score of a match, and where the clauses around it begin. Those are known by their needles alone."""
        score = self._weights[rarest]
        start = at
        earliest = max(at - _REACH, 0)
        for matcher in self._matchers:
            if matcher is not rarest:
                for needle in matcher.needles:
                    found = skeleton.find(needle, earliest, at + _REACH)
                    if found >= 0:
                        score += self._weights[matcher]
                        start = min(start, found)
                        break

        line_start = text.rfind("\n", 0, at) + 1
        if text.find("\n", at, line_start + _LONGEST_MENU_LINE) < 0:
            score += _PROSE_SCORE
        return score, start

    def _first_analysed_match(self, passages: Passages) -> Spot | None:
        """The slow way, for a word that does not begin as its stem does, or that a skeleton has cut apart."""
        left_to_analyse = _MOST_PASSAGES_ANALYSED if self._matchers else 0
        for number, passage in enumerate(passages):
            if not left_to_analyse:
                break
            data = decompress(passage)
            if self._is_ascii_query and not _has_accents(data):
                continue
            text = data.decode()
            spans = self._analysed_matches(text)
            if spans:
                start, _ = min(spans)
                return Spot(number, text, start)
            left_to_analyse -= 1
        return None

    def _analysed_matches(self, text: str) -> list[Span]:
        words = analyse_words(text, self._language)
        spans: list[Span] = []
        for matcher in self._matchers:
            spans += matcher.find_among(words)
        return spans


def _line_at(text: str, at: int) -> str:
    before = text[:at].rpartition("\n")[2].rpartition(PAGE_BREAK)[2]
    after = text[at:].partition("\n")[0].partition(PAGE_BREAK)[0]
    return (before + after).strip()


def _has_accents(data: bytes) -> bool:
    """Whether UTF-8 text may have a word that matches an ASCII query without being ASCII."""
    return _SOFT_HYPHEN in data or any(map(data.__contains__, _ACCENT_LEAD_BYTES))
