"""Stemming and stop words for each language, and telling a page's language."""

import re
from collections import Counter
from functools import cache, lru_cache
from itertools import chain
from operator import itemgetter

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from crawler.features.search.index.words import UNSPACED, folded, lowered, names_of, words_of

# English comes first, to win a tie.
_WITH_STOP_WORDS = {
    "en": "english",
    "es": "spanish",
    "de": "german",
    "fr": "french",
    "pt": "portuguese",
    "it": "italian",
    "ru": "russian",
    "nl": "dutch",
    "sv": "swedish",
    "da": "danish",
    "no": "norwegian",
    "fi": "finnish",
    "hu": "hungarian",
}
_STEMMED = _WITH_STOP_WORDS | {"ar": "arabic", "el": "greek", "ro": "romanian", "ta": "tamil", "tr": "turkish"}
# The spaced words on a Chinese, Japanese or Korean page are mostly English.
_TREATED_AS = {"nb": "no", "nn": "no", "zh": "en", "ja": "en", "ko": "en"}
UNSTEMMED = "und"
# tantivy's English list is too short for questions.
_ASKING = "am been can could did do does from had has have how i me my s should were what when where which who why"
_ASKING += " would you your"
# These have no list of stop words, but a script of their own.
_SCRIPTS = {"el": re.compile("[α-ω]"), "ar": re.compile("[\u0621-\u064a]"), "ta": re.compile("[\u0b85-\u0bcd]")}
_CODE = re.compile(r"(?!und|mul|zxx)[a-z]{2,3}")  # Those three name no language (RFC 5646, section 4.1).
_CACHED = 100_000
_SAMPLE, _EVIDENCE = 800, 3


def _analyzer(*filters: Filter) -> TextAnalyzer:
    builder = TextAnalyzerBuilder(Tokenizer.raw())
    for each in filters:
        builder = builder.filter(each)
    return builder.build()


class Language(dict[str, tuple[str, str]]):
    """Maps a piece of text between spaces to its stems and its spellings, each joined by spaces.

    Pages repeat their words, so that this lookup costs a fraction of what stemming each word would.
    """

    def __init__(self, code: str) -> None:
        self.code = code
        self._stemmer = _analyzer(Filter.stemmer(_STEMMED[code])) if code in _STEMMED else None
        stop_words = [Filter.stopword(_WITH_STOP_WORDS[code])] if code in _WITH_STOP_WORDS else []
        self._sieve = _analyzer(*stop_words, Filter.custom_stopword(_ASKING.split() if code == "en" else []))

    def stem(self, word: str) -> str:
        """Other stemmers need the accents to find a suffix, so those come off afterwards."""
        word = folded(word) if self.code == "en" else word
        stems = self._stemmer.analyze(word) if self._stemmer else ()
        return (folded(stems[0]) if stems else "") or folded(word)

    def is_stop_word(self, word: str) -> bool:
        return not self._sieve.analyze(word)

    def analyse(self, text: str) -> tuple[str, set[str]]:
        found = list(map(self.__getitem__, text.split()))
        return " ".join(map(itemgetter(0), found)), set(map(itemgetter(1), found))

    def stems(self, text: str) -> str:
        return " ".join([self[piece][0] for piece in text.split()])

    def __missing__(self, piece: str) -> tuple[str, str]:
        text = lowered(piece)
        if text.isascii() and text.isalnum() and len(text) < 30:
            stem = self.stem(text)
            found = text if stem == text else stem, text
        else:
            found = self._analyse_piece(text)
        if len(piece) < 50:
            if len(self) >= _CACHED:
                for _ in range(_CACHED // 2):  # The newest go, because common words are met first.
                    self.popitem()
            self[piece] = found
        return found

    def _analyse_piece(self, text: str) -> tuple[str, str]:
        stems, spellings = [], names_of(text)
        for word in words_of(text):
            if UNSPACED.match(word):
                stems.append(word)
                continue
            stems.append(stem := self.stem(word))
            spellings.append(plain := folded(word))
            if plain != word and self.stem(plain) != stem:  # So that it is found when typed without its accents.
                spellings.append(f"{plain}={stem}")
        return " ".join(stems), " ".join(spellings)


@cache
def language(code: str) -> Language:
    return Language(code)


def language_of(declared: str | None, text: str) -> Language:
    """As the page declares. Otherwise by the script or the stop words at its start, and English by default."""
    code = (declared or "").lower().replace("_", "-").partition("-")[0].partition(",")[0].strip()
    if _CODE.fullmatch(code):
        code = _TREATED_AS.get(code, code)
        return language(code if code in _STEMMED else UNSTEMMED)
    sample = text[:_SAMPLE].lower()
    for code, letters in _SCRIPTS.items():
        if 3 * len(letters.findall(sample)) > len(sample):
            return language(code)
    votes = Counter(chain.from_iterable(map(_stop_word_in, set(sample.split()))))
    best = max(_WITH_STOP_WORDS, key=votes.__getitem__)
    return language(best if votes[best] >= max(_EVIDENCE, 1.5 * votes["en"]) else "en")


@lru_cache(20_000)
def _stop_word_in(word: str) -> tuple[str, ...]:
    """Single letters are left out, because code and lists are full of them."""
    if not (1 < len(word) < 9 and word.isalpha()):
        return ()
    return tuple(code for code in _WITH_STOP_WORDS if language(code).is_stop_word(word))
