"""Choose the lines of a page that best show why it was found, and highlight the query's words in them.

A snippet is cut around an anchor: the place where most of the query's clauses stand together. Snippets are much of a
search's cost, so the cheapest way to find an anchor is tried first. `matchers` explains the skeletons that it uses.
"""

import html
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from crawler.core.compression import decompress
from crawler.features.search.index.clauses import Clause
from crawler.features.search.index.languages import Language
from crawler.features.search.index.matchers import ClauseMatcher, Span, analyse_words, ascii_skeleton_of, skeleton_of

# In characters.
_SNIPPET_LENGTH = 200
_LEAD_IN = 50  # The most that is shown before the anchor.
_LONGEST_DROPPED_WORD = 49  # A longer one at a snippet's end is shown cut.
_WINDOW = 140  # Clauses that begin within this stand together.
_LONGEST_MENU_LINE = 70  # A longer line is taken to be prose.

# A window's score. A menu explains less than prose, but no prose makes up for a missing clause.
_CLAUSE_SCORE = 2
_PROSE_SCORE = 1

_MOST_ROUNDS = 3  # Of looking further on in a passage for a better window.
_MOST_PASSAGES_COMPARED = 2  # From the first that has a match.
_MOST_PASSAGES_ANALYSED = 10  # Word by word, if no skeleton shows a match.

_BYTES_PER_CHARACTER = 5  # More than UTF-8 ever takes.
_PAGE_BREAK = "\f"  # Each page of a PDF ends in one.
# In UTF-8, Latin letters beyond ASCII, accents and ligatures begin with one of these bytes.
_ACCENT_LEAD_BYTES = b"\xc3\xc4\xc5\xc6\xc8\xcc\xe1\xef"
_SOFT_HYPHEN = "\u00ad".encode()


class Snippet(NamedTuple):
    """The lines of a page that a result shows."""

    text: str
    highlights: list[Span]  # In order, and apart.
    page: int  # Of a PDF.

    def as_html(self) -> str:
        """The text, escaped, with <mark> around each highlight."""
        # A snippet has no line breaks or tabs, so those can stand for the tags while it is escaped in one call.
        text = self.text
        for start, end in reversed(self.highlights):
            text = f"{text[:start]}\n{text[start:end]}\t{text[end:]}"
        return html.escape(text).replace("\n", "<mark>").replace("\t", "</mark>")


class _Anchor(NamedTuple):
    """A place in a passage."""

    text: str
    at: int
    page: int = 1


_Passage = tuple[str, str]  # Its text and its skeleton.


class SnippetMaker:
    """Makes the snippets of one query, for the pages in one language."""

    def __init__(self, clauses: Sequence[Clause], language: Language) -> None:
        self._language = language
        self._matchers = [ClauseMatcher(clause, language) for clause in clauses if clause.part.role != "excluded"]
        self._score_with_every_clause = _CLAUSE_SCORE * len(self._matchers)
        self._is_ascii_query = language.code == "en" and all(matcher.needle.isascii() for matcher in self._matchers)

    def make(self, compressed: Sequence[memoryview], description: str | None, *, is_pdf: bool) -> Snippet:
        """The snippet from a page's passages. If they have no match, it is the description, or else their start."""
        anchor = self._find_anchor(compressed, is_pdf=is_pdf)
        if anchor:
            return self._cut(anchor)

        text = description or ""
        if not text and compressed:
            text = decompress(compressed[0]).decode()
        return self._cut(_Anchor(text, at=0))

    def _find_anchor(self, compressed: Sequence[memoryview], *, is_pdf: bool) -> _Anchor | None:
        if not self._matchers:
            return None
        best_anchor = self._best_anchor_in_pdf if is_pdf else self._best_anchor

        if self._is_ascii_query:
            anchor = best_anchor(_latin1_passages(compressed))
            if anchor:
                return _from_latin1(anchor)
        return best_anchor(self._decoded_passages(compressed)) or self._first_analysed_match(compressed)

    def _decoded_passages(self, compressed: Sequence[memoryview]) -> Iterator[_Passage]:
        for data in map(decompress, compressed):
            text = data.decode()
            if self._is_ascii_query and not _has_accents(data):
                yield text, ""  # A full skeleton would show nothing that the ASCII one did not.
            else:
                yield text, skeleton_of(text)

    def _best_anchor(self, passages: Iterable[_Passage]) -> _Anchor | None:
        """The best place in the first passage that has a match, or just after it."""
        best = None
        best_score = 0
        compared = 0
        for text, skeleton in passages:
            score, at = self._best_window(text, skeleton)
            if score > best_score:
                best = _Anchor(text, at)
                best_score = score
            if best:
                compared += 1
            if best_score >= self._score_with_every_clause or compared == _MOST_PASSAGES_COMPARED:
                break
        return best

    def _best_anchor_in_pdf(self, passages: Iterable[_Passage]) -> _Anchor | None:
        """A PDF is read to its end if need be, because its link leads to the anchor's page."""
        best = None
        best_score = 0
        page = 1  # On which the passage begins.
        first_matches: dict[ClauseMatcher, _Anchor] = {}
        passage_counts: Counter[ClauseMatcher] = Counter()
        for text, skeleton in passages:
            score, at = self._best_window(text, skeleton)
            if score > best_score:
                best = _anchor_with_page(text, at, page)
                best_score = score
            if score:
                for matcher, start in self._first_matches(text, skeleton).items():
                    first_matches.setdefault(matcher, _anchor_with_page(text, start, page))
                    passage_counts[matcher] += 1
            if best_score >= self._score_with_every_clause:
                break
            page += text.count(_PAGE_BREAK)

        has_clauses_together = best_score >= 2 * _CLAUSE_SCORE
        if len(first_matches) > 1 and not has_clauses_together:
            rarest = min(passage_counts, key=passage_counts.__getitem__)
            return first_matches[rarest]
        return best

    def _first_analysed_match(self, compressed: Sequence[memoryview]) -> _Anchor | None:
        """The slow way, for a word that does not begin as its stem does, or that a skeleton has cut apart."""
        page = 1
        for data in map(decompress, compressed[:_MOST_PASSAGES_ANALYSED]):
            text = data.decode()
            is_ruled_out = self._is_ascii_query and text.isascii()
            spans = [] if is_ruled_out else self._analysed_matches(text)
            if spans:
                start, _ = min(spans)
                return _anchor_with_page(text, start, page)
            page += text.count(_PAGE_BREAK)
        return None

    def _best_window(self, text: str, skeleton: str) -> tuple[int, int]:
        """The score and the start of the best window in a passage. The score is 0 if it has no match."""
        positions = self._first_matches(text, skeleton)
        if not positions:
            return 0, 0

        top_score = _CLAUSE_SCORE * len(positions) + _PROSE_SCORE
        best_score = 0
        best_start = 0
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            starts = sorted(positions.values())
            for earlier, start in enumerate(starts):
                clauses_within = bisect(starts, start + _WINDOW) - earlier
                score = _CLAUSE_SCORE * clauses_within
                if score >= best_score and _is_prose(text, start):
                    score += _PROSE_SCORE
                if score > best_score:
                    best_score = score
                    best_start = start
            if best_score == top_score or not rounds_left:
                break

            onward = max(starts[-1] - _WINDOW, starts[0] + 1)  # No window before this has every clause.
            _advance(positions, text, skeleton, onward)
            if _CLAUSE_SCORE * len(positions) + _PROSE_SCORE <= best_score:  # What is left cannot do better.
                break
        return best_score, best_start

    def _first_matches(self, text: str, skeleton: str) -> dict[ClauseMatcher, int]:
        """Where each clause that is in a passage first begins."""
        positions = {}
        for matcher in self._matchers:
            span = matcher.find(text, skeleton)
            if span:
                positions[matcher] = span[0]
        return positions

    def _cut(self, anchor: _Anchor) -> Snippet:
        start, opening = _snippet_start(anchor)
        end = start + _SNIPPET_LENGTH
        words = anchor.text[start:end].split()
        is_cut_short = end < len(anchor.text)
        if is_cut_short and len(words) > 1 and len(words[-1]) <= _LONGEST_DROPPED_WORD:
            words.pop()  # It may be half of one.

        body = " ".join(words)
        spans = self._all_matches(body + " ")  # A word is quickest to match with a space after it.
        closing = " …" if is_cut_short else ""
        return Snippet(opening + body + closing, _highlights(spans, shift=len(opening)), anchor.page)

    def _all_matches(self, text: str) -> list[Span]:
        if not self._is_ascii_query or (not text.isascii() and _has_accents(text.encode())):
            return self._analysed_matches(text)

        skeleton = ascii_skeleton_of(text.encode("ascii", errors="replace"))
        spans = []
        for matcher in self._matchers:
            at = skeleton.find(matcher.needle)
            while at >= 0 and (span := matcher.find(text, skeleton, at)):
                spans.append(span)
                at = skeleton.find(matcher.needle, span[1])
        return spans

    def _analysed_matches(self, text: str) -> list[Span]:
        words = analyse_words(text, self._language)
        spans: list[Span] = []
        for matcher in self._matchers:
            spans += matcher.find_among(words)
        return spans


def _latin1_passages(compressed: Sequence[memoryview]) -> Iterator[_Passage]:
    """The passages read as Latin-1, in which their ASCII words are at the same places as in the bytes."""
    for data in map(decompress, compressed):
        yield data.decode("latin-1"), ascii_skeleton_of(data)


def _from_latin1(anchor: _Anchor) -> _Anchor:
    """Decode as UTF-8 as much of a Latin-1 passage as a snippet can need."""
    data = anchor.text.encode("latin-1")
    start = max(anchor.at - _BYTES_PER_CHARACTER * _LEAD_IN, 0)
    end = anchor.at + _BYTES_PER_CHARACTER * _SNIPPET_LENGTH
    before = data[start : anchor.at].decode(errors="ignore")
    after = data[anchor.at : end].decode(errors="ignore")
    return _Anchor(before + after, len(before), anchor.page)


def _anchor_with_page(text: str, at: int, first_page: int) -> _Anchor:
    return _Anchor(text, at, first_page + text.count(_PAGE_BREAK, 0, at))


def _advance(positions: dict[ClauseMatcher, int], text: str, skeleton: str, onward: int) -> None:
    """Move each clause to its first match from `onward` on, and drop those that have none."""
    for matcher, position in list(positions.items()):
        if position >= onward:
            continue
        span = matcher.find(text, skeleton, onward)
        if span:
            positions[matcher] = span[0]
        else:
            del positions[matcher]


def _snippet_start(anchor: _Anchor) -> tuple[int, str]:
    """Where a snippet begins, and the ellipsis that goes before it if that is in the middle of a sentence."""
    earliest = max(anchor.at - _LEAD_IN, 0)
    lead_in = anchor.text[earliest : anchor.at]
    sentence_end = max(lead_in.rfind("\n"), lead_in.rfind(_PAGE_BREAK), lead_in.rfind("。"), lead_in.rfind(". "))
    if sentence_end >= 0:
        return earliest + sentence_end + 1, ""
    if earliest == 0:
        return 0, ""
    first_whole_word = lead_in.find(" ") + 1
    return earliest + first_whole_word, "… "


def _highlights(spans: list[Span], *, shift: int) -> list[Span]:
    """The spans in order, moved along by `shift`, with those that overlap or touch joined."""
    highlights: list[Span] = []
    for start, end in sorted(spans):
        start += shift
        end += shift
        if highlights and start <= highlights[-1][1]:
            start, previous_end = highlights.pop()
            end = max(end, previous_end)
        highlights.append((start, end))
    return highlights


def _is_prose(text: str, at: int) -> bool:
    previous_break = text.rfind("\n", 0, at)
    next_break = text.find("\n", at)
    if next_break < 0:
        next_break = len(text)
    return next_break - previous_break > _LONGEST_MENU_LINE


def _has_accents(data: bytes) -> bool:
    """Whether UTF-8 text may have a word that matches an ASCII query without being ASCII."""
    return _SOFT_HYPHEN in data or any(map(data.__contains__, _ACCENT_LEAD_BYTES))
