"""Work out what a query may mean in one index and one language: its words' forms, completions and synonyms."""

from collections.abc import Sequence
from typing import NamedTuple

from crawler.features.search.index.completions import completions, defined_completions
from crawler.features.search.index.languages import Language
from crawler.features.search.index.synonyms import synonyms_in
from crawler.features.search.index.syntax import ParsedQuery, QueryPart
from crawler.features.search.index.vocabulary import Vocabulary, Word
from crawler.features.search.index.words import UNSPACED, folded, lowered, words_of

# Beside 1 for what was typed.
_COMPLETION_WEIGHT = 0.6
_SYNONYM_WEIGHT = 0.9
_MOST_WORDINGS = 12


class Variant(NamedTuple):
    """Words that stand side by side, and that do for a part of a query."""

    words: tuple[Word, ...]
    name: str  # Its exact spelling. For a phrase this is empty.
    weight: float = 1.0

    @property
    def stems(self) -> list[str]:
        return [word.stems[0] for word in self.words]


class Clause(NamedTuple):
    """A part of a query. Any of its variants matches, and the first is what was typed, unless that is a prefix."""

    part: QueryPart
    variants: tuple[Variant, ...]
    rarity: float  # How much it says.


class Wording(NamedTuple):
    """The stems of a whole query, stop words and all, as a heading or a link might have them."""

    stems: tuple[str, ...]
    weight: float
    completion: Variant | None = None  # What it has for the last part, if that is not what was typed.


class Meaning(NamedTuple):
    """A query as one language reads it."""

    clauses: tuple[Clause, ...]  # Stop words are left out, unless there is nothing else to look for.
    wordings: tuple[Wording, ...]

    @property
    def included(self) -> list[Clause]:
        return [clause for clause in self.clauses if clause.part.role != "excluded"]


def meaning_of(query: ParsedQuery, vocabulary: Vocabulary, language: Language) -> Meaning:
    return _Reader(query, vocabulary, language).read()


class _Reader:
    def __init__(self, query: ParsedQuery, vocabulary: Vocabulary, language: Language) -> None:
        self._query = query
        self._vocabulary = vocabulary
        self._language = language
        self._included = [part for part in query.parts if part.role != "excluded"]
        self._variants = {part: self._variants_of(part) for part in query.parts}

    def read(self) -> Meaning:
        wordings = self._typed_wordings() + self._add_synonyms()

        parts = [part for part in self._query.parts if not self._says_nothing(part)]
        if all(part.role == "excluded" for part in parts):
            parts = self._query.parts
        clauses = [Clause(part, tuple(self._variants[part]), self._rarity(part)) for part in parts]
        return Meaning(tuple(clauses), tuple(wordings[:_MOST_WORDINGS]))

    def _variants_of(self, part: QueryPart) -> list[Variant]:
        if part.prefix:
            return [self._variant(text, 1.0) for text in completions(part.prefix, None, self._vocabulary)]

        words = tuple(self._vocabulary.word(word, self._language) for word in part.words)
        name = part.name or (words[0].plain if len(words) == 1 else "")
        variants = [Variant(words, name)]
        found = []
        if part == self._query.unfinished:
            found = self._completions_of(part, name)
        elif part.role == "optional" and name and not self._pages_with(variants[0]):
            found = defined_completions(name, self._vocabulary)  # Half a name may have another word's stem.
        variants += [self._variant(text, _COMPLETION_WEIGHT) for text in found if text != name]
        return variants

    def _completions_of(self, part: QueryPart, name: str) -> list[str]:
        """A name is completed as a whole. Of other words, as in write-ah, only the last is."""
        earlier = [word for other in self._included if other != part for word in other.words]
        own_start = [] if name else part.words[:-1]
        if own_start and _is_letter(part.words[-1]):  # Too many words begin so.
            return [" ".join(own_start)]
        earlier += own_start
        previous = self._vocabulary.word(earlier[-1], self._language) if earlier else None
        found = completions(name or folded(part.words[-1]), previous, self._vocabulary)
        # A class's members all have its name, which is what is wanted once that has been typed.
        return [" ".join([*own_start, text]) for text in found if not text.startswith(f"{name}.")]

    def _variant(self, text: str, weight: float) -> Variant:
        text = lowered(text)
        words = tuple(self._vocabulary.word(word, self._language) for word in words_of(text))
        return Variant(words, "" if " " in text else folded(text), weight)

    def _typed_wordings(self) -> list[Wording]:
        """One for each variant of the last part."""
        if not self._included:
            return []
        *earlier, last = self._included
        start = self._stems(earlier)
        wordings: dict[tuple[str, ...], Wording] = {}
        for variant in self._variants[last]:
            stems = start + tuple(variant.stems)
            wordings.setdefault(stems, Wording(stems, variant.weight, variant if wordings else None))
        return list(wordings.values())

    def _add_synonyms(self) -> list[Wording]:
        """Let each synonym do for every part that it stands for, and give the wordings that have one."""
        parts = self._included
        wordings = []
        for places, synonym in synonyms_in(parts, self._vocabulary.index.version.synonyms, self._language):
            variant = self._variant(synonym, _SYNONYM_WEIGHT / len(places))
            for place in places:
                self._variants[parts[place]].append(variant)
            stems = self._stems(parts[: places.start]) + tuple(variant.stems) + self._stems(parts[places.stop :])
            wordings.append(Wording(stems, _SYNONYM_WEIGHT))
        return wordings

    def _stems(self, parts: Sequence[QueryPart]) -> tuple[str, ...]:
        return tuple(self._language[word] for part in parts for word in part.words)

    def _says_nothing(self, part: QueryPart) -> bool:
        """Whether it is a stop word, or the first letter of a word that is being typed."""
        if part.role != "optional" or len(part.words) > 1 or part.prefix or part.name:
            return False
        (word,) = part.words
        is_first_letter = part == self._query.unfinished and _is_letter(word)
        has_synonym = part != self._query.unfinished and len(self._variants[part]) > 1
        return is_first_letter or (self._language.is_stop_word(word) and not has_synonym)

    def _rarity(self, part: QueryPart) -> float:
        """That of its commonest variant."""
        pages = 0
        for variant in self._variants[part]:
            with_rarest_word = min(word.forms[0].pages if word.forms else 0 for word in variant.words)
            with_name = self._pages_with(variant) if variant.name != variant.words[0].plain else 0
            pages = max(pages, with_name or with_rarest_word)
        return self._vocabulary.rarity(pages)

    def _pages_with(self, variant: Variant) -> int:
        """Those that spell it just so."""
        for form in variant.words[0].forms:
            if form.term == variant.name:
                return form.pages
        return self._vocabulary.searcher.doc_freq("spellings", variant.name)


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.isalpha() and not UNSPACED.match(word)
