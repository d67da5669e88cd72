"""Stemming and stop words for each language, and detecting a page's language."""

import re
from collections import Counter
from functools import cache, lru_cache
from itertools import chain

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from crawler.features.search.index.words import UNSPACED, folded, lowered, words_of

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
_UNSTEMMED = "und"  # The code that every other language shares.

# tantivy's list of English stop words is too short for questions.
_QUESTION_WORDS = """
    am been can could did do does from had has have how i me my s should were what when where which who why
    would you your"""

_LANGUAGE_CODE = re.compile(r"(?!und|mul|zxx)[a-z]{2,3}")  # Those three name no language (RFC 5646, section 4.1).
# These have no list of stop words, but a script of their own.
_SCRIPTS = {
    "el": re.compile("[α-ω]"),
    "ar": re.compile("[\u0621-\u064a]"),
    "ta": re.compile("[\u0b85-\u0bcd]"),
}
_SAMPLE_LENGTH = 800  # Characters at a page's start from which its language is detected.
_FEWEST_STOP_WORDS = 3  # Different ones, for a sample to be taken as other than English.
_LEAD_OVER_ENGLISH = 1.5  # It also needs this many times as many as English has.
_LONGEST_STOP_WORD = 8

_MOST_CACHED_TOKENS = 100_000
_LONGEST_CACHED_TOKEN = 49


class Language(dict[str, str]):
    """Stems words in one language. As a mapping, it takes whatever stands between spaces to its stems.

    Pages repeat their words, so a dict that fills itself costs a fraction of what stemming each word would.
    """

    def __init__(self, code: str) -> None:
        self.code = code
        self._stemmer = _stemmer(code)
        self.is_stemmed = self._stemmer is not None
        self._stop_word_filter = _stop_word_filter(code)

    def stem(self, word: str) -> str:
        """The stem of a lowered word, without accents."""
        if self.code == "en":  # Other stemmers need the accents to find a suffix, so there they come off afterwards.
            word = folded(word)
        stems = self._stemmer.analyze(word) if self._stemmer else ()
        stem = folded(stems[0]) if stems else ""
        return stem or folded(word)

    def is_stop_word(self, word: str) -> bool:
        return not self._stop_word_filter.analyze(word)

    def stems(self, text: str) -> str:
        """The stems of a text, in order and joined by single spaces."""
        return " ".join(filter(None, map(self.__getitem__, text.split())))

    def __missing__(self, token: str) -> str:
        words = words_of(lowered(token))
        stems = " ".join([word if UNSPACED.match(word) else self.stem(word) for word in words])
        if len(token) <= _LONGEST_CACHED_TOKEN:
            if len(self) >= _MOST_CACHED_TOKENS:
                self._evict_half()
            self[token] = stems
        return stems

    def _evict_half(self) -> None:
        """The newest tokens go, because common words are met first."""
        for _ in range(_MOST_CACHED_TOKENS // 2):
            self.popitem()


@cache
def language(code: str) -> Language:
    """The process's one `Language` for a code, so that all crawls and searches share its cache."""
    return Language(code)


def language_of(declared: str | None, text: str) -> Language:
    """A page's language: the one that it declares, or else the one that its text begins in."""
    code = _primary_subtag(declared or "")
    if not _LANGUAGE_CODE.fullmatch(code):
        return language(_detect(text[:_SAMPLE_LENGTH].lower()))
    code = _TREATED_AS.get(code, code)
    return language(code if code in _STEMMED else _UNSTEMMED)


def _primary_subtag(declared: str) -> str:
    """Such as "de", of "DE-at, en"."""
    first_tag = declared.partition(",")[0].replace("_", "-")
    return first_tag.partition("-")[0].strip().lower()


def _detect(sample: str) -> str:
    """The code of a sample's language, by its script or else its stop words. The default is English."""
    for code, letters in _SCRIPTS.items():
        if len(letters.findall(sample)) > len(sample) / 3:
            return code

    words = set(sample.split())
    votes = Counter(chain.from_iterable(map(_languages_with_stop_word, words)))
    best = max(_WITH_STOP_WORDS, key=votes.__getitem__)
    votes_needed = max(_FEWEST_STOP_WORDS, _LEAD_OVER_ENGLISH * votes["en"])
    return best if votes[best] >= votes_needed else "en"


@lru_cache(maxsize=20_000)
def _languages_with_stop_word(word: str) -> tuple[str, ...]:
    """Single letters are left out, because code and lists are full of them."""
    if not (1 < len(word) <= _LONGEST_STOP_WORD and word.isalpha()):
        return ()
    return tuple(code for code in _WITH_STOP_WORDS if language(code).is_stop_word(word))


def _stemmer(code: str) -> TextAnalyzer | None:
    if code not in _STEMMED:
        return None
    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer(_STEMMED[code])).build()


def _stop_word_filter(code: str) -> TextAnalyzer:
    builder = TextAnalyzerBuilder(Tokenizer.raw())
    if code in _WITH_STOP_WORDS:
        builder = builder.filter(Filter.stopword(_WITH_STOP_WORDS[code]))
    if code == "en":
        builder = builder.filter(Filter.custom_stopword(_QUESTION_WORDS.split()))
    return builder.build()
