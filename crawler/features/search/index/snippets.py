"""Choose the lines of a page that best show why it was found, and mark the words in them.

Cutting a whole page into words would cost more than the search. So the start of each stem is looked for as a string, in
a folded view of the text with the same length, and only the words found that way are stemmed.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from crawler.core.compression import decompress
from crawler.features.search.index.languages import Language
from crawler.features.search.index.queries import Clause
from crawler.features.search.index.words import UNSPACED, WORD, folded, lowered

_WIDTH, _LEAD = 200, 50  # Characters of a snippet, and before its first word.
_REACH = 140  # Characters within which words stand together.
_PROSE = 70  # Characters. A shorter line may be a menu's.
_LEAPS = 3  # Places to try in a passage.
_FALSE_STARTS = 60  # Words that only begin as a stem does, before it is given up.
_PATIENCE = 2  # Passages to read, from the first that has a word.
_SEARCHED = 10  # Passages to cut into words, if the quick way finds nothing.
_WRITTEN = re.compile(f"(?:{WORD.pattern})[\uff9e\uff9f]?")  # A half-width kana's voicing mark belongs to it.
# Twenty times as quick as the full view, and the same where there are no other letters.
_ASCII_VIEW = bytes(ord(chr(code).lower()) if code < 128 and chr(code).isalnum() else 32 for code in range(256))


class Snippet(NamedTuple):
    text: str
    highlights: list[tuple[int, int]]
    page: int  # Of a PDF, whose pages end in form feeds.


class _Word(NamedTuple):
    stem: str
    spelling: str
    start: int
    end: int


class _View(dict[int, str]):
    def __missing__(self, code: int) -> str:
        letter = chr(code)
        self[code] = plain = (folded(lowered(letter))[:1] or letter) if WORD.match(letter) else " "
        return plain


_VIEW = _View()


class _Needle:
    """Finds one clause."""

    def __init__(self, clause: Clause, language: Language) -> None:
        part, self._language = clause.part, language
        self._prefix, self._readings = part.prefix, clause.readings
        self._is_unspaced = bool(UNSPACED.match(part.words[0]))
        self._stems = {stems[0] for stems in clause.readings if len(stems) == 1 and stems[0][1:].isalnum()}
        if part.prefix or UNSPACED.fullmatch("".join(part.words)):
            self.start = (part.prefix or "".join(part.words)).translate(_VIEW).strip()
            return
        columns = zip(word := folded(part.words[0]), *(stems[0] for stems in clause.readings), strict=False)
        start = word[: len(list(takewhile(lambda letters: len(set(letters)) == 1, columns))) or 1].rstrip("+#")
        # A stemmer may have changed the last letter, as in happi. ß and æ are one letter in the view but two here.
        start = start[:-1] if len(start) > 3 and start[-1] in "ie" else start
        pairs = () if language.code == "en" else ("ss", "ae", "oe")
        self.start = start[: min((start.index(pair) + 1 for pair in pairs if pair in start), default=None)]

    def find(self, text: str, view: str, at: int) -> tuple[int, int] | None:
        start = self.start
        for _ in range(_FALSE_STARTS):
            if (at := view.find(start, at)) < 0:
                break
            if not at or view[at - 1] == " " or self._is_unspaced or (view[at - 1] > "\u0e00" and _follows(text, at)):
                end = view.find(" ", at)
                if self._stems and end > 0 and not self._prefix and (word := text[at:end]).isascii():
                    if self._language[word][0] in self._stems:
                        return at, end
                elif end := self._end(text, at):
                    return at, end
            at += 1
        return None

    def among(self, words: Sequence[_Word]) -> Iterator[tuple[int, int]]:
        """Slow, but right whatever normalising does to a word's letters."""
        stems = tuple(word.stem for word in words)
        for at, word in enumerate(words):
            if self._prefix and self._prefix.isalnum():
                yield from [(word.start, word.end)] * word.spelling.startswith(self._prefix)
                continue
            for reading in self._readings:
                if reading and word.stem == reading[0] and stems[at : at + len(reading)] == reading:
                    yield word.start, words[at + len(reading) - 1].end

    def _end(self, text: str, at: int) -> int:
        if self._prefix:
            last = at + len(self.start) - 1
            return word.end() if (word := WORD.match(text, last)) else last + 1
        for stems in self._readings:
            end = at
            for stem in stems:
                if not (word := WORD.search(text, end, end + 100)) or self._language[word[0]][0] != stem:
                    break
                end = word.end()
            else:
                return end
        return 0


class Snippets:
    """For one query, as one language reads it."""

    def __init__(self, clauses: Sequence[Clause], language: Language) -> None:
        self._needles = [_Needle(clause, language) for clause in clauses if clause.part.role != "excluded"]
        self._language = language
        self._is_quick = language.code == "en" and all(needle.start.isascii() for needle in self._needles)

    def best(self, packed: Sequence[memoryview], description: str | None, *, is_paged: bool) -> Snippet:
        found = self._best_passage(packed, is_paged, is_quick=True) if self._is_quick else None
        if found := found or self._best_passage(packed, is_paged, is_quick=False) or self._search(packed):
            return self._cut(*found)
        return self._cut(description or (decompress(packed[0]).decode() if packed else ""), 0, 1)

    def _best_passage(
        self, packed: Sequence[memoryview], is_paged: bool, *, is_quick: bool
    ) -> tuple[str, int, int] | None:
        """With the place and page. A PDF is read to its end if need be, because its link leads to that page."""
        most, chosen, page, patience = 0, None, 1, _PATIENCE
        firsts, passages = dict[_Needle, tuple[bytes, str, int, int]](), Counter[_Needle]()
        for data in map(decompress, packed if self._needles else ()):
            if is_quick:  # Read as Latin-1, its ASCII words are at the same places as in the bytes.
                text, view = data.decode("latin-1"), data.translate(_ASCII_VIEW).decode("latin-1")
            elif self._is_quick and not _has_accents(data):
                text, view = data.decode(), ""
            else:
                view = (text := data.decode()).translate(_VIEW)
            score, at = self._best_place(text, view)
            if score > most:
                most, chosen = score, (data, text, at, page + text.count("\f", 0, at) if is_paged else 1)
            for needle in self._needles if is_paged and score else ():
                if span := needle.find(text, view, 0):
                    firsts.setdefault(needle, (data, text, span[0], page + text.count("\f", 0, span[0])))
                    passages[needle] += 1
            patience -= bool(most) and not is_paged
            if most >= 2 * len(self._needles) or not patience:
                break
            page += text.count("\f") if is_paged else 0
        if not chosen:
            return None
        if len(firsts) > 1 and most < 4:  # No two words stand together, so the rarest decides.
            chosen = firsts[min(passages, key=passages.__getitem__)]
        data, text, at, page = chosen
        if is_quick:
            before = data[max(at - 5 * _LEAD, 0) : at].decode(errors="ignore")
            text, at = before + data[at : at + 5 * _WIDTH].decode(errors="ignore"), len(before)
        return text, at, page

    def _search(self, packed: Sequence[memoryview]) -> tuple[str, int, int] | None:
        """For a word that does not begin as its stem does, or that the view has cut apart."""
        page = 1
        for text in (decompress(each).decode() for each in packed[:_SEARCHED]):
            if not (self._is_quick and text.isascii()) and (spans := self._exact_spans(text)):
                return text, (at := min(spans)[0]), page + text.count("\f", 0, at)
            page += text.count("\f")
        return None

    def _exact_spans(self, text: str) -> list[tuple[int, int]]:
        words = []
        for found in _WRITTEN.finditer(text):
            stems, spellings = self._language[found[0]]
            words += [_Word(stem, spellings, *found.span()) for stem in stems.split()]
        return [span for needle in self._needles for span in needle.among(words)]

    def _spans(self, text: str) -> list[tuple[int, int]]:
        if not self._is_quick or (not text.isascii() and _has_accents(text.encode())):
            return self._exact_spans(text)
        spans, view = [], text.encode("ascii", "replace").translate(_ASCII_VIEW).decode()
        for needle in self._needles:
            at = view.find(needle.start)
            while at >= 0 and (span := needle.find(text, view, at)):
                spans.append(span)
                at = view.find(needle.start, span[1])
        return spans

    def _best_place(self, text: str, view: str) -> tuple[int, int]:
        """Its score and start. Each clause counts two, and a long line one, because a menu explains less than prose."""
        places = {needle: span[0] for needle in self._needles if (span := needle.find(text, view, 0))}
        most, best, top = 0, 0, 2 * len(places) + 1
        for leaps_left in reversed(range(_LEAPS if places else 0)):
            starts = sorted(places.values())
            for first, at in enumerate(starts):
                score = 2 * (bisect(starts, at + _REACH) - first)
                if score >= most and (score := score + _is_prose(text, at)) > most:
                    most, best = score, at
            if most == top or not leaps_left:
                break
            # No place before this has them all.
            onward = max(starts[-1] - _REACH, starts[0] + 1)
            for needle, at in list(places.items()):
                if at < onward:
                    if span := needle.find(text, view, onward):
                        places[needle] = span[0]
                    else:
                        del places[needle]
            if 2 * len(places) + 1 <= most or not places:
                break
        return most, best

    def _cut(self, passage: str, at: int, page: int) -> Snippet:
        least = max(at - _LEAD, 0)
        before = passage[least:at]
        opening = max(before.rfind("\n"), before.rfind("\f"), before.rfind("。"), before.rfind(". ")) + 1
        is_whole = opening or not least
        start = least + (opening if is_whole else before.find(" ") + 1)
        words = (passage[start : start + _WIDTH]).split()
        if (is_cut := start + _WIDTH < len(passage)) and len(words) > 1 and len(words[-1]) < _LEAD:
            words.pop()
        opener, text = "" if is_whole else "… ", " ".join(words) + " "
        spans = [(len(opener) + first, len(opener) + last) for first, last in self._spans(text)]
        highlights: list[tuple[int, int]] = []
        for first, last in sorted(spans):
            if highlights and first <= highlights[-1][1]:
                highlights[-1] = (highlights[-1][0], max(last, highlights[-1][1]))
            else:
                highlights.append((first, last))
        return Snippet(f"{opener}{text}…" if is_cut else opener + text[:-1], highlights, page)


def _follows(text: str, at: int) -> bool:
    """A word may follow an unspaced script with no space."""
    return bool(UNSPACED.match(text, at - 1))


def _is_prose(text: str, at: int) -> bool:
    end = text.find("\n", at)
    return (len(text) if end < 0 else end) - text.rfind("\n", 0, at) > _PROSE


def _has_accents(data: bytes) -> bool:
    """Latin letters beyond ASCII, accents, soft hyphens and ligatures begin with one of these bytes in UTF-8."""
    return b"\xc2\xad" in data or any(map(data.__contains__, b"\xc3\xc4\xc5\xc6\xc8\xcc\xe1\xef"))
