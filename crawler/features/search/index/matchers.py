"""Find where a query's clauses are in a page's text.

Cutting a whole page into words would cost more than the search. So the start of each stem is looked for as a string,
and only the words found that way are stemmed. It is looked for in a "skeleton" of the text: a string of the same
length, without case or accents, and with a space for each character that is in no word.

The loops here run for each word that may match, in every result. So they use plain tuples, and make few calls.
"""

import re
from collections.abc import Iterator, Sequence
from string import ascii_letters, digits
from typing import NamedTuple

from crawler.features.search.index.clauses import Clause
from crawler.features.search.index.languages import Language
from crawler.features.search.index.words import UNSPACED, WORD, folded, lowered

Span = tuple[int, int]  # Where a match begins and ends.

_MOST_FALSE_STARTS = 60  # Words that only begin as a stem does, before the stem is given up.
_NEXT_WORD_WITHIN = 100  # Characters, from one word of a phrase to the end of the next.
_BEFORE_UNSPACED = "\u0e00"  # Every unspaced script comes after this in Unicode.
_LIGATURE_PAIRS = ("ss", "ae", "oe")  # ß, æ and œ are two letters in a stem, but one in a skeleton.
_WRITTEN_WORD = re.compile(f"(?:{WORD.pattern})[\uff9e\uff9f]?")  # A half-width kana's voicing mark belongs to it.


class _SkeletonTable(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first met, as there are over a million."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        plain = " "
        if WORD.match(character):
            plain = folded(lowered(character))[:1] or character
        self[code] = plain
        return plain


_SKELETON = _SkeletonTable()  # One for the process: it only remembers what depends on nothing but the character.


def _ascii_skeleton_table() -> bytes:
    table = bytearray(b" " * 256)
    for byte in (ascii_letters + digits).encode():
        table[byte] = ord(chr(byte).lower())
    return bytes(table)


_ASCII_SKELETON = _ascii_skeleton_table()


def skeleton_of(text: str) -> str:
    return text.translate(_SKELETON)


def ascii_skeleton_of(data: bytes) -> str:
    """A skeleton of bytes, with only their ASCII words.

    It is twenty times as quick to make as the full one, and the same where there are no other letters.
    """
    return data.translate(_ASCII_SKELETON).decode("latin-1")


class AnalysedWord(NamedTuple):
    """A word of a text, with its stem and its place."""

    stem: str
    spelling: str
    start: int
    end: int


def analyse_words(text: str, language: Language) -> list[AnalysedWord]:
    """Cut a whole text into words and stem them all, for `ClauseMatcher.find_among`."""
    words = []
    for match in _WRITTEN_WORD.finditer(text):
        stems, spelling = language[match[0]]
        start, end = match.span()
        for stem in stems.split():
            words.append(AnalysedWord(stem, spelling, start, end))
    return words


class ClauseMatcher:
    """Finds one clause in a text."""

    def __init__(self, clause: Clause, language: Language) -> None:
        self.needle = _needle(clause, language)  # What every match begins with, in a skeleton.
        self._language = language
        self._prefix = clause.part.prefix
        self._variants = clause.variants
        self._is_unspaced = bool(UNSPACED.match(clause.part.words[0]))
        self._simple_stems = _simple_stems(clause)

    def find(self, text: str, skeleton: str, at: int = 0) -> Span | None:
        """The first match from `at` on. It may miss a word whose letters are not one for one with its stem's."""
        needle = self.needle
        for _ in range(_MOST_FALSE_STARTS):
            at = skeleton.find(needle, at)
            if at < 0:
                return None

            is_word_start = (
                at == 0
                or skeleton[at - 1] == " "
                or self._is_unspaced
                # A word may follow an unspaced script with no space.
                or (skeleton[at - 1] > _BEFORE_UNSPACED and UNSPACED.match(text, at - 1))
            )
            if is_word_start:
                end = skeleton.find(" ", at)
                word = text[at:end] if self._simple_stems and end > 0 else None
                if word is not None and word.isascii():  # The common case takes one lookup.
                    if self._language[word][0] in self._simple_stems:
                        return at, end
                else:
                    end = self._match_end(text, at)
                    if end:
                        return at, end
            at += 1
        return None

    def find_among(self, words: Sequence[AnalysedWord]) -> Iterator[Span]:
        """Every match. This is the slow way, but it is right whatever normalising does to a word's letters."""
        if self._prefix and self._prefix.isalnum():
            for word in words:
                if word.spelling.startswith(self._prefix):
                    yield word.start, word.end
            return

        stems = tuple(word.stem for word in words)
        for first, word in enumerate(words):
            for variant in self._variants:
                if variant and word.stem == variant[0] and stems[first : first + len(variant)] == variant:
                    last_word = words[first + len(variant) - 1]
                    yield word.start, last_word.end

    def _match_end(self, text: str, at: int) -> int:
        """Where the match that begins at the needle ends, or 0 if there is none."""
        if self._prefix:
            last_letter = at + len(self.needle) - 1
            word = WORD.match(text, last_letter)
            return word.end() if word else last_letter + 1

        for stems in self._variants:
            end = at
            for stem in stems:
                word = WORD.search(text, end, end + _NEXT_WORD_WITHIN)
                if not word or self._language[word[0]][0] != stem:
                    break
                end = word.end()
            else:
                return end
        return 0


def _needle(clause: Clause, language: Language) -> str:
    part = clause.part
    if part.prefix:
        return skeleton_of(part.prefix).strip()
    characters = "".join(part.words)
    if UNSPACED.fullmatch(characters):
        return skeleton_of(characters).strip()

    word = folded(part.words[0])
    first_stems = [stems[0] for stems in clause.variants]
    needle = _common_prefix(word, first_stems) or word[:1]
    needle = needle.rstrip("+#")  # Those of C++ and C# are spaces in a skeleton.
    if len(needle) > 3 and needle[-1] in "ie":  # A stemmer may have changed the last letter, as in happi.
        needle = needle[:-1]

    if language.code != "en":
        for pair in _LIGATURE_PAIRS:
            if pair in needle:
                needle = needle[: needle.index(pair) + 1]
    return needle


def _common_prefix(word: str, stems: Sequence[str]) -> str:
    prefix = word
    for stem in stems:
        while not stem.startswith(prefix):
            prefix = prefix[:-1]
    return prefix


def _simple_stems(clause: Clause) -> set[str]:
    """The stems of the variants that are one word which ends at a skeleton's next space, as C, C++ and C# may not."""
    if clause.part.prefix:
        return set()
    return {stems[0] for stems in clause.variants if len(stems) == 1 and stems[0][1:].isalnum()}
