"""The words that an index has, and which of them are forms of one word.

A page's words are not stemmed, which would cost a quarter of the time that indexing takes. Instead a query's word is
looked for in each form that has its stem. Those begin alike, so they are found in a small range of the dictionary.
"""

import math
import re
from typing import NamedTuple

from tantivy import Searcher

from crawler.features.search.index.languages import Language
from crawler.features.search.index.searchable import SearchableIndex
from crawler.features.search.index.words import UNSPACED, WORD, folded

_MOST_COMPARED = 5000  # The commonest of the words that begin alike.
_LONGEST_ENDING = 24  # Characters.
_MOST_REMEMBERED = 20_000

# How stemmers change more than a word's ending.
_CHANGED_LETTERS = {"fr": 2, "ta": 2, "nl": 3}  # At a stem's end. In other languages it is one, as in happi.
_ARABIC_PREFIXES = ("", "ال", "وال", "بال", "كال", "فال", "لل", "و", "ف", "ب", "ل", "س", "وس", "فس")
_DUTCH_LONG_VOWEL = re.compile(r"([aeou])\1(?=[^aeiou]+$)")  # Bomen has the stem boom.
_LONGEST_DUTCH_PARTICLE = 6  # That stands before the "ge" of a participle, as in aangezet.
_GERMAN_UMLAUT = re.compile("[aou]")  # It may be written with an e, as in Mueller.


class Form(NamedTuple):
    """A word as the index has it."""

    term: str
    pages: int  # Removed ones count until a merge.


class Word(NamedTuple):
    """A word of a query, as one language reads it, in one index."""

    plain: str  # As it was typed, without case or accents.
    stems: tuple[str, ...]  # It has several if accents, which it may lack, would alter its stem.
    forms: tuple[Form, ...]  # The commonest first.


_remembered: dict[tuple[object, str, str], Word] = {}  # By the index's token, the language and the word.


class Vocabulary:
    """Looks up words in an index, which it holds open."""

    def __init__(self, index: SearchableIndex) -> None:
        self.index = index
        self.searcher: Searcher = index.searcher()
        self._pages = self.searcher.num_docs
        # The first format has stems in `body`, every word in `spellings`, and terms such as "cafes=cafe" for accents.
        self.word_field = "spellings" if self.index.is_first_format else "body"  # The one that has words as written.

    def word(self, word: str, language: Language) -> Word:
        key = (self.index.token, language.code, word)
        found = _remembered.get(key)
        if not found:
            found = self._look_up(word, language)
            if len(_remembered) >= _MOST_REMEMBERED:
                _remembered.clear()
            _remembered[key] = found
        return found

    def has(self, field: str, term: str) -> bool:
        """Whether any page has a term."""
        return self.index.has_term(self.searcher, field, term)

    def field_of(self, text: str) -> str:
        """The field that has a word or a name as one term."""
        return self.word_field if WORD.fullmatch(text) else "spellings"

    def has_spelling(self, text: str) -> bool:
        """Whether any page has a word or a name just so, but for case and accents."""
        return self.has(self.field_of(text), text)

    def has_any_form(self, word: Word) -> bool:
        return any(form.pages > self.index.removed_pages or self.has("body", form.term) for form in word.forms)

    def defines(self, name: str) -> bool:
        """Whether a page has a heading or a term for a name."""
        return self.has("tags", f"name:{name}")

    def rarity(self, pages: int) -> float:
        """BM25's weight for a term that so many pages have."""
        others = max(self._pages - pages, 0)
        return math.log(1 + (others + 0.5) / (pages + 0.5))

    def accented(self, plain: str) -> list[Form]:
        """The ways in which pages spell a word with accents, the commonest first."""
        return [] if self.index.is_first_format else self._after_equals_sign(plain)

    def _after_equals_sign(self, plain: str) -> list[Form]:
        terms = self.searcher.terms_with_prefix("spellings", f"{plain}=")
        return [Form(term.partition("=")[2], pages) for term, pages in terms]

    def _look_up(self, word: str, language: Language) -> Word:
        plain = folded(word)
        stems = [language[word]]
        if language.code != "en":  # Only English is stemmed without its accents.
            stems.append(language[plain])
            for form in self._after_equals_sign(plain):
                stems.append(form.term if self.index.is_first_format else language[form.term])
        stems = list(dict.fromkeys(stems))

        terms = stems if self.index.is_first_format else [plain]
        pages_by_term = {term: self.searcher.doc_freq("body", term) for term in terms}
        has_other_forms = language.is_stemmed and len(plain) > 1 and not UNSPACED.match(plain)
        if has_other_forms and not self.index.is_first_format:
            for prefix in _prefixes(plain, stems, language):
                pages_by_term |= self._with_stems(prefix, stems, language)
        forms = [Form(term, pages) for term, pages in pages_by_term.items() if pages]
        forms.sort(key=lambda form: (-form.pages, form.term))
        return Word(plain, tuple(stems), tuple(forms))

    def _with_stems(self, prefix: str, stems: list[str], language: Language) -> dict[str, int]:
        """The words that begin with a prefix and have one of these stems."""
        by_accents = set()
        if language.code != "en":
            for term, _ in self.searcher.terms_with_prefix("spellings", prefix, limit=_MOST_COMPARED):
                plain, _, accented = term.partition("=")
                if accented and language[accented] in stems:
                    by_accents.add(plain)

        longest = len(prefix) + _LONGEST_ENDING
        pages_by_term = {}
        for term, pages in self.searcher.terms_with_prefix("body", prefix, limit=_MOST_COMPARED):
            if len(term) <= longest and (term in stems or term in by_accents or language[term] in stems):
                pages_by_term[term] = pages
        return pages_by_term


def _prefixes(plain: str, stems: list[str], language: Language) -> set[str]:
    """What the forms of a word begin with."""
    prefixes = {_unchanged_start(stem, _CHANGED_LETTERS.get(language.code, 1)) for stem in stems if stem}
    if language.code == "ar":
        return {start + prefix for start in _ARABIC_PREFIXES for prefix in prefixes}
    if language.code == "nl":
        prefixes |= _dutch_prefixes(prefixes, stems)
    elif language.code == "de":
        prefixes |= _german_prefixes(prefixes)
    if not plain.startswith(tuple(prefixes)):
        prefixes.add(plain[:-1])
    return prefixes


def _unchanged_start(stem: str, changed_letters: int) -> str:
    """A short stem loses fewer letters, or too many words would begin so."""
    if len(stem) <= 3:
        return stem[:2]
    return stem[: max(len(stem) - changed_letters, 3)]


def _dutch_prefixes(prefixes: set[str], stems: list[str]) -> set[str]:
    """Those with a long vowel written single, and those of participles."""
    found = {_DUTCH_LONG_VOWEL.sub(r"\1", stem)[:-1] for stem in stems if _DUTCH_LONG_VOWEL.search(stem)}
    for prefix in prefixes | found:
        for at in range(min(len(prefix), _LONGEST_DUTCH_PARTICLE + 1)):
            found.add(f"{prefix[:at]}ge{prefix[at:]}")
    return found


def _german_prefixes(prefixes: set[str]) -> set[str]:
    found = set()
    for prefix in prefixes:
        for vowel in _GERMAN_UMLAUT.finditer(prefix[:-1]):
            found.add(f"{prefix[: vowel.end()]}e{prefix[vowel.end() :]}")
    return found
