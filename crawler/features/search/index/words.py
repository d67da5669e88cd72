"""Cut text into words, the same way for pages, queries and highlights."""

import re
import unicodedata

_LONGEST = 60
# \w leaves out combining marks, which would cut Indic, Hebrew and Arabic words apart.
_ACCENTS = "\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670"
_MARKS = _ACCENTS + "\u0900-\u0963\u0966-\u0dff"
# Scripts with no spaces between words, and Korean, whose particles join them. Each character is a word of its own.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3\u3005\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003134f"
)
_SPACED = rf"(?:[A-Za-z](?:\+\+|#)(?![A-Za-z])|(?>[^\W_{_UNSPACED}]++|[{_MARKS}\u00ad\u200c\u200d]++)++)"

WORD = re.compile(rf"{_SPACED}|[{_UNSPACED}]")
UNSPACED = re.compile(rf"[{_UNSPACED}]+")
# Words that punctuation joins, as in write-ahead or os.path.join, or a run of an unspaced script.
COMPOUND = re.compile(rf"_{{0,4}}{_SPACED}(?>[._:/@-]{{1,3}}{_SPACED})*+_{{0,4}}|[{_UNSPACED}]+")
_NAME = re.compile(rf"_{{0,4}}{_SPACED}(?>(?:\.?_{{1,4}}\.?|\.|::){_SPACED})*+_{{0,4}}")
_ACCENT = re.compile(f"[{_ACCENTS}]")
_DOTTED = re.compile(r"(?<![^\s(/*])\.[a-z][a-z0-9]*+(?!\.?\w)")  # As in .NET or .htaccess.
# Normalising a run of combining marks takes quadratic time. No real text has over 30 (UAX #15, section 13).
_PILE = re.compile(r"((?:[^\w\0-\x7f]|[\uff9e\uff9f]){30})(?>[^\w\0-\x7f]|[\uff9e\uff9f])++")
# Signs that would be spelled out, and run into the word before.
_UNSEEN = str.maketrans("™℠\ufdfa\ufdfb", "    ", "\u00ad\u200c\u200d")
_PLAIN = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i", "ħ": "h"})


def lowered(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = text.translate(_UNSEEN)
    return unicodedata.normalize("NFKC", _PILE.sub(r"\1 ", text) if len(text) > 30 else text).casefold()


def folded(text: str) -> str:
    """Lowered text without its accents."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text))).translate(_PLAIN)


def words_of(text: str) -> list[str]:
    """Of lowered text."""
    return [word[:_LONGEST] for word in WORD.findall(text) if folded(word)]


def names_of(text: str) -> list[str]:
    """The programmers' names in lowered text, such as pg_dump or object.__init__, whole and in their parts."""
    names = [name for name in _NAME.findall(text) if not WORD.fullmatch(name)]
    if "." in text or ":" in text:
        qualified = (name.replace("::", ".").split(".") for name in names if "." in name or ":" in name)
        names += [part for parts in qualified for part in parts if "_" in part] + _DOTTED.findall(text)
    return [folded(name)[:_LONGEST] for name in names]
