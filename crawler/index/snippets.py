"""Choose the lines of a page that best show why it was found, and mark the words in them.

Cutting a whole page into words would cost more than the search. So the start of each stem is looked for as a string,
and only the words found that way are stemmed.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from crawler.index.languages import Language
from crawler.index.matching import Clause
from crawler.index.words import UNSPACED, WORD, folded, lowered

_WIDTH, _LEAD, _PROSE = 200, 50, 70
_LOOKS = 5  # At so many places of each word in a passage.
_FALSE_STARTS = 60
_PATIENCE = 3  # Passages to read in search of a better place, once there is one.


class Snippet(NamedTuple):
    text: str
    highlights: list[tuple[int, int]]
    page: int  # Of a PDF, whose pages end in form feeds.


class _Needle(NamedTuple):
    start: str
    stems: tuple[str, ...]  # Empty for a prefix, which any ending satisfies.
    clause: int


class _Letters(dict[int, str]):
    """Folds text without changing its length."""

    def __missing__(self, code: int) -> str:
        self[code] = plain = folded(lowered(chr(code)))[:1] or chr(code)
        return plain


_LETTERS = _Letters()


class Snippets:
    """For one query, as one language reads it."""

    def __init__(self, clauses: Sequence[Clause], language: Language) -> None:
        self._language = language
        wanted = [clause for clause in clauses if clause.part.role != "excluded"]
        self._needles = list({each: None for at, clause in enumerate(wanted) for each in _needles(clause, at)})
        self._clauses = len(wanted)
        self._is_quick = language.code == "en" and all(needle.start.isascii() for needle in self._needles)

    def best(self, passages: Iterable[str], description: str | None, *, is_paged: bool) -> Snippet:
        """A PDF is read to its end if need be, because the link leads to the page that is chosen."""
        most, chosen, page, patience, opening = 0, None, 1, _PATIENCE, None
        for passage in passages:
            opening = opening or passage
            score, at, view = self._best_place(passage)
            if score > most:
                most, chosen = score, (passage, view, at, page + passage.count("\f", 0, at) if is_paged else 1)
            patience -= bool(most) and not is_paged
            if most >= 2 * self._clauses or not patience:
                break
            page += passage.count("\f") if is_paged else 0
        if not chosen:
            text = (description or opening or "")[: 2 * _WIDTH]
            chosen = (text, text.translate(_LETTERS), 0, 1)
        return self._cut(*chosen)

    def _best_place(self, passage: str) -> tuple[int, int, str]:
        """The best place's score and start, and the folded passage.

        Each clause there counts two, and a long line one more, because menus and headings explain less than prose.
        """
        if self._is_quick:
            view = passage.encode("ascii", "replace").lower().decode()
            found = self._places(passage, view)
        if not self._is_quick or (not found and _has_accents(passage)):
            found = self._places(passage, view := passage.translate(_LETTERS))
        most, best = 0, 0
        for first, (at, _) in enumerate(found):
            score = 2 * len({clause for place, clause in found[first:] if place < at + _WIDTH - _LEAD - 10})
            score += score >= most and _is_prose(passage, at)
            if score > most:
                most, best = score, at
                if most > 2 * self._clauses:
                    break
        return most, best, view

    def _places(self, text: str, view: str) -> list[tuple[int, int]]:
        """The first few of each needle, and then any others that lie near those."""
        found, more = [], []
        for needle in self._needles:
            if needle.start in view:
                spans = self._spans(needle, text, view, 0, len(text))
                own = [(start, needle.clause) for _, (start, _) in zip(range(_LOOKS), spans, strict=False)]
                found += own
                more += [(needle, own[-1][0])] if len(own) == _LOOKS else []
        for needle, after in more:
            for at in [at for at, clause in found if at > after and clause != needle.clause][:_LOOKS]:
                for start, _ in self._spans(needle, text, view, max(at - _WIDTH // 2, after + 1), at + _WIDTH // 2):
                    found.append((start, needle.clause))
        return sorted(found)

    def _spans(self, needle: _Needle, text: str, view: str, at: int, end: int) -> Iterator[tuple[int, int]]:
        for _ in range(_FALSE_STARTS):
            if (at := view.find(needle.start, at, end)) < 0:
                return
            starts_word = not (at and text[at - 1].isalnum()) or UNSPACED.search(text, at - 1, at + 1)
            if starts_word and (stop := self._end_of(needle, text, at)):
                yield at, stop
            at += 1

    def _end_of(self, needle: _Needle, text: str, at: int) -> int | None:
        if not needle.stems:
            last = at + len(needle.start) - 1
            return word.end() if (word := WORD.search(text, last, last + 60)) else last + 1
        for stem in needle.stems:
            if not (word := WORD.search(text, at, at + 100)) or self._language[word[0]][0] != stem:
                return None
            at = word.end()
        return at

    def _cut(self, passage: str, view: str, at: int, page: int) -> Snippet:
        least = max(at - _LEAD, 0)
        opening = max(passage.rfind(mark, least, at) + len(mark) - 1 for mark in ("\n", "\f", ". ", "。"))
        is_whole = opening > least or not least
        start = opening + 1 if opening > least else 0 if is_whole else passage.find(" ", least, at) + 1 or least
        end = start + _WIDTH
        if is_cut := end < len(passage.rstrip()):
            end = max(passage.rfind(" ", at + _LEAD, end), passage.rfind("\n", at + _LEAD, end), 0) or end
        raw = passage[start:end]
        text = "… " * (not is_whole) + " ".join(raw.split()) + " …" * is_cut
        is_plain = raw.isascii() or (self._is_quick and not _has_accents(raw))
        view = text.encode("ascii", "replace").lower().decode() if is_plain else text.translate(_LETTERS)
        highlights: list[tuple[int, int]] = []
        for first, last in sorted(
            span for each in self._needles for span in self._spans(each, text, view, 0, len(text))
        ):
            if highlights and first <= highlights[-1][1]:
                highlights[-1] = (highlights[-1][0], max(last, highlights[-1][1]))
            else:
                highlights.append((first, last))
        return Snippet(text, highlights, page)


def _needles(clause: Clause, number: int) -> Iterator[_Needle]:
    if clause.part.prefix:
        yield _Needle(clause.part.prefix, (), number)
        return
    word = folded(clause.part.words[0])
    for stems in clause.readings:
        # A stemmer may have changed the last letter, as in happi. ß and æ are one letter in the text but two here.
        start = "".join(
            pair[0] for pair in takewhile(lambda pair: pair[0] == pair[1], zip(word, stems[0], strict=False))
        )
        start = start or word[0]
        start = start[:-1] if len(start) > 3 and start[-1] in "ie" else start
        start = start[: min(start.find(pair, 1) + 1 or 99 for pair in ("ss", "ae", "oe"))]
        yield _Needle("".join(stems) if UNSPACED.fullmatch("".join(stems)) else start, stems, number)


def _is_prose(passage: str, at: int) -> bool:
    end = passage.find("\n", at)
    return (len(passage) if end < 0 else end) - passage.rfind("\n", 0, at) > _PROSE


def _has_accents(text: str) -> bool:
    """Latin letters beyond ASCII begin with one of these bytes in UTF-8."""
    return not text.isascii() and any(map(text.encode().__contains__, b"\xc3\xc4\xc5\xc6\xc8\xe1\xef"))
