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

from crawler.features.search.index.clauses import Clause, Variant
from crawler.features.search.index.languages import Language
from crawler.features.search.index.vocabulary import Word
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
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))  # Without them, UTF-8 has one byte for each character.


def skeleton_of(text: str) -> str:
    return text.translate(_SKELETON)


def ascii_skeleton_of(data: bytes) -> str:
    """A skeleton with only the ASCII words of UTF-8 text.

    It is ten times as quick to make as the full one, and the same where there are no other letters.
    """
    return data.translate(_ASCII_SKELETON, _CONTINUATION_BYTES).decode()


class AnalysedWord(NamedTuple):
    """A word of a text, with its stem and its place."""

    stem: str
    written: str
    start: int
    end: int


def analyse_words(text: str, language: Language) -> list[AnalysedWord]:
    """Cut a whole text into words and stem them all, for `ClauseMatcher.find_among`."""
    words = []
    for match in _WRITTEN_WORD.finditer(text):
        start, end = match.span()
        for stem in language[match[0]].split():
            words.append(AnalysedWord(stem, match[0], start, end))
    return words


class ClauseMatcher:
    """Finds one clause in a text, in any of its variants."""

    def __init__(self, clause: Clause, language: Language) -> None:
        self.rarity = clause.rarity
        prefix = clause.part.prefix
        variants = (_as_variant(clause),) if prefix else clause.variants
        self._matchers = [_VariantMatcher(variant, prefix, language) for variant in variants]
        self.needles = list({matcher.needle: None for matcher in self._matchers})  # A match begins with one.
        self.is_ascii = "".join(self.needles).isascii()
        # The first match from a place on. It may miss a word whose letters are not one for one with its stem's.
        self.find = self._matchers[0].find if len(self._matchers) == 1 else self._find_any

    def find_among(self, words: Sequence[AnalysedWord]) -> Iterator[Span]:
        """Every match. This is the slow way, but it is right whatever normalising does to a word's letters."""
        for matcher in self._matchers:
            yield from matcher.find_among(words)

    def _find_any(self, text: str, skeleton: str, at: int = 0) -> Span | None:
        spans = (matcher.find(text, skeleton, at) for matcher in self._matchers)
        return min(filter(None, spans), key=lambda span: (span[0], -span[1]), default=None)


class _VariantMatcher:
    def __init__(self, variant: Variant, prefix: str | None, language: Language) -> None:
        self.needle = _needle(variant, prefix, language)  # What every match begins with, in a skeleton.
        self._language = language
        self._prefix = prefix
        self._stems = [word.stems for word in variant.words]  # Those that each word may have.
        self._is_unspaced = bool(UNSPACED.match(variant.words[0].plain))
        self._dashes = variant.name[: len(variant.name) - len(variant.name.lstrip("-"))]  # Of a flag.
        self._simple_stems = () if prefix or self._dashes else _simple_stems(variant)
        self._next_needle = "" if prefix else _second_needle(variant, language)

    def find(self, text: str, skeleton: str, at: int = 0) -> Span | None:
        needle = self.needle
        for _ in range(_MOST_FALSE_STARTS):
            at = skeleton.find(needle, at)
            if at < 0:
                return None
            if self._next_needle:  # Looking for it is far cheaper than reading the words after each first one.
                next_at = skeleton.find(self._next_needle, at + 1)
                if next_at < 0:
                    return None
                if next_at - at > 2 * _NEXT_WORD_WITHIN:
                    at = next_at - 2 * _NEXT_WORD_WITHIN
                    continue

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
                    if self._language[word] in self._simple_stems:
                        return at, end
                else:
                    end = self._match_end(text, at)
                    if end and text.endswith(self._dashes, 0, at):
                        return at - len(self._dashes), end
            at += 1
        return None

    def find_among(self, words: Sequence[AnalysedWord]) -> Iterator[Span]:
        if self._prefix and self._prefix.isalnum():
            for word in words:
                if folded(lowered(word.written)).startswith(self._prefix):
                    yield word.start, word.end
            return

        for first in range(len(words) - len(self._stems) + 1):
            if words[first].stem in self._stems[0]:
                row = words[first : first + len(self._stems)]
                if all(word.stem in stems for word, stems in zip(row, self._stems, strict=True)):
                    yield row[0].start, row[-1].end

    def _match_end(self, text: str, at: int) -> int:
        """Where the match that begins at the needle ends, or 0 if there is none."""
        if self._prefix:
            last_letter = at + len(self.needle) - 1
            word = WORD.match(text, last_letter)
            return word.end() if word else last_letter + 1

        end = at
        for stems in self._stems:
            word = WORD.search(text, end, end + _NEXT_WORD_WITHIN)
            if not word or self._language[word[0]] not in stems:
                return 0
            end = word.end()
        return end


def _as_variant(clause: Clause) -> Variant:
    """A prefix's own words, whether or not it has completions."""
    return Variant(tuple(Word(folded(word), (folded(word),), ()) for word in clause.part.words), name="")


def _needle(variant: Variant, prefix: str | None, language: Language) -> str:
    if prefix:
        return skeleton_of(prefix).strip()
    characters = "".join(word.plain for word in variant.words)
    if UNSPACED.fullmatch(characters):
        return skeleton_of(characters).strip()

    first = variant.words[0]
    # A form such as gewerkt, of werken, would leave too little in common. It is found the slow way.
    alike = [form.term for form in first.forms if form.term[0] == first.plain[0]]
    needle = _common_prefix(first.plain, alike or first.stems) or first.plain[:1]
    needle = needle.rstrip("+#")  # Those of C++ and C# are spaces in a skeleton.
    if len(needle) > 3 and needle[-1] in "ie":  # A stemmer may have changed the last letter, as in happi.
        needle = needle[:-1]

    if language.code != "en":
        for pair in _LIGATURE_PAIRS:
            if pair in needle:
                needle = needle[: needle.index(pair) + 1]
    return needle


def _second_needle(variant: Variant, language: Language) -> str:
    """That of a phrase's second word, if either skeleton would show it, and all its forms begin alike."""
    if len(variant.words) == 1 or language.code != "en" or not variant.words[1].plain.isascii():
        return ""
    return _needle(Variant(variant.words[1:2], name=""), None, language)


def _common_prefix(word: str, others: Sequence[str]) -> str:
    prefix = word
    for other in others:
        while not other.startswith(prefix):
            prefix = prefix[:-1]
    return prefix


def _simple_stems(variant: Variant) -> tuple[str, ...]:
    """Its stems, if it is one word which ends at a skeleton's next space, as C, C++ and C# may not."""
    if len(variant.words) > 1:
        return ()
    return tuple(stem for stem in variant.words[0].stems if stem[1:].isalnum())
