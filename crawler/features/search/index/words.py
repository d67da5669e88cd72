"""Cut text into words, the same way for pages, queries and highlights."""

import re
import unicodedata

_LONGEST_NAME = 100  # Characters. The rest is cut off.

# \w leaves out combining marks, which would cut Indic, Hebrew and Arabic words apart.
_ACCENTS = "\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670"
_MARKS = _ACCENTS + "\u0900-\u0963\u0966-\u0dff"
# Scripts with no spaces between words, and Korean, whose particles join them. Each character is a word of its own.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3\u3005\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003134f"
)

_SYMBOL_WORD = r"[A-Za-z](?:\+\+|#)(?![A-Za-z])"  # As in C++ or C#.
_ORDINARY_WORD = rf"(?>[^\W_{_UNSPACED}]++|[{_MARKS}\u00ad\u200c\u200d]++)++"  # Soft hyphens and joiners are in it.
_SPACED_WORD = rf"(?:{_SYMBOL_WORD}|{_ORDINARY_WORD})"

WORD = re.compile(rf"{_SPACED_WORD}|[{_UNSPACED}]")
UNSPACED = re.compile(rf"[{_UNSPACED}]+")
# Words that punctuation joins, as in write-ahead or os.path.join, or a run of an unspaced script.
COMPOUND = re.compile(rf"_{{0,4}}{_SPACED_WORD}(?>[._:/@-]{{1,3}}{_SPACED_WORD})*+_{{0,4}}|[{_UNSPACED}]+")
# Words that underscores, dots or double colons join, as in pg_dump or std::vector.
_NAME = re.compile(rf"_{{0,4}}{_SPACED_WORD}(?>(?:\.?_{{1,4}}\.?|\.|::){_SPACED_WORD})*+_{{0,4}}")
_DOT_NAME = re.compile(r"(?<![^\s(/*])\.[a-z][a-z0-9]*+(?!\.?\w)")  # As in .NET or .htaccess.
FLAG = re.compile(r"--?[a-z][a-z0-9]*+(?>[_-][a-z0-9]++)*+", re.IGNORECASE | re.ASCII)  # As in -m or --dry-run.
_ACCENT = re.compile(f"[{_ACCENTS}]")

# Normalising a run of combining marks takes quadratic time. No real text has over 30 (UAX #15, section 13).
_MOST_MARKS = 30
_MAYBE_MARK = r"[^\w\0-\x7f]|[\uff9e\uff9f]"
_TOO_MANY_MARKS = re.compile(rf"((?:{_MAYBE_MARK}){{{_MOST_MARKS}}})(?>{_MAYBE_MARK})++")

# Normalising would turn ™ into TM and join it to the word before, so such signs become spaces.
# Soft hyphens and joiners are dropped.
_WITHOUT_SIGNS = str.maketrans("™℠\ufdfa\ufdfb", "    ", "\u00ad\u200c\u200d")
# Letters that Unicode does not decompose into a plain letter and an accent.
_TO_PLAIN_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i", "ħ": "h"}
)


def lowered(text: str) -> str:
    """The text in lower case, with ligatures, full-width letters and the like in their ordinary form (NFKC)."""
    if text.isascii():
        return text.lower()
    return ordinary(text).casefold()


def ordinary(text: str) -> str:
    """The text with ligatures, full-width letters and the like in their ordinary form (NFKC)."""
    text = text.translate(_WITHOUT_SIGNS)
    if len(text) > _MOST_MARKS:
        text = _TOO_MANY_MARKS.sub(r"\1 ", text)
    return unicodedata.normalize("NFKC", text)


def folded(text: str) -> str:
    """Lowered text without its accents."""
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFD", text)
    unaccented = _ACCENT.sub("", decomposed)
    return unicodedata.normalize("NFC", unaccented).translate(_TO_PLAIN_LETTERS)


def words_of(text: str) -> list[str]:
    """The words in lowered text. Accents that stand alone are not words."""
    return [word for word in WORD.findall(text) if folded(word)]


def names_of(text: str) -> list[str]:
    """The identifiers in lowered text, such as pg_dump or object.__init__, whole and in their parts."""
    names = [name for name in _NAME.findall(text) if not WORD.fullmatch(name)]
    if "." in text or ":" in text:
        qualified_names = [name for name in names if "." in name or ":" in name]
        for name in qualified_names:
            parts = name.replace("::", ".").split(".")
            names += [part for part in parts if "_" in part]
        names += _DOT_NAME.findall(text)
    return [folded(name)[:_LONGEST_NAME] for name in names]
