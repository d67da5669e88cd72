"""Cut a page's text into the words that are indexed. They are those of `words.words_of`, without accents.

This is done for all of every page, so no Python code runs for an ordinary word.
"""

import re
from functools import lru_cache
from string import ascii_letters, digits
from typing import NamedTuple

from crawler.features.search.index.words import FLAG, UNSPACED, WORD, folded, lowered, names_of, ordinary

_BEYOND_ASCII = re.compile(r"([^\0-\x7f][^\0-\x7f]*)")  # With + in place of *, `re` would not skip ahead to one.
_MAYBE_ACCENTED = re.compile("[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u06ff\u1e00-\u1fff]")
_JOINERS = b"._:-"
# From a joiner to the end of its token. `re` finds one character many times as quickly as any of several.
_JOINTS = [re.compile(re.escape(bytes([joiner])) + rb"[^ .:][^ ]*") for joiner in _JOINERS]
_SIGNS = re.compile(rb"[+#][+#]*")
_SYMBOL_WORD = re.compile(rb"(?<![a-z0-9\x80-\xff])[a-z](?:\+\+|#)(?![a-z])")
_LONGEST_CACHED = 60  # Characters. No longer run of them is taken for a name or for a word with accents.


def _table(kept: bytes) -> bytes:
    """Lowers ASCII letters, and turns the rest of ASCII into spaces, but for digits and what is `kept`."""
    words = (ascii_letters + digits).encode() + bytes(range(128, 256)) + kept
    return bytes(byte if byte in words else ord(" ") for byte in range(256)).lower()


_TO_WORDS_AND_SIGNS = _table(_JOINERS + b"+#")
_TO_WORDS = _table(b"+#")


class PageWords(NamedTuple):
    """What the fields `body` and `spellings` get from a text."""

    words: str  # In order, with spaces between them.
    spellings: set[str]


def page_words(text: str) -> PageWords:
    spellings = set()
    if not text.isascii():
        spellings = _accented_spellings(text)
        pieces = _BEYOND_ASCII.split(text)
        pieces[1::2] = map(_plain_run, pieces[1::2])
        text = "".join(pieces)

    data = text.encode().translate(_TO_WORDS_AND_SIGNS)
    if b"+" in data or b"#" in data:
        data = _SIGNS.sub(_signs_of_word, data)
    for token in _joined_tokens(data):
        spellings.update(_names_in(token))
    return PageWords(data.translate(_TO_WORDS).decode(), spellings)


def _plain_run(run: str) -> str:
    if len(run) > _LONGEST_CACHED:
        return _plain_short_run.__wrapped__(run)
    return _plain_short_run(run)


@lru_cache(maxsize=50_000)
def _plain_short_run(run: str) -> str:
    """Its ends are left as they are if they are letters, because the word may go on in ASCII."""
    plain = folded(lowered(run))
    pieces = []
    position = 0
    for word in WORD.finditer(plain):
        if word.start() > position:
            pieces.append(" ")
        pieces.append(f" {word[0]} " if UNSPACED.match(word[0]) else word[0])
        position = word.end()
    if position < len(plain):
        pieces.append(" ")
    return "".join(pieces)


def _signs_of_word(signs: re.Match[bytes]) -> bytes:
    """Only those of a word such as C++ or C# stay."""
    word = _SYMBOL_WORD.match(signs.string, max(signs.start() - 1, 0))
    if word:
        return word[0][1:] + b" "
    return b" "


def _joined_tokens(data: bytes) -> set[bytes]:
    tokens = set()
    for pattern in _JOINTS:
        for joint in pattern.finditer(data):
            start = data.rfind(b" ", 0, joint.start()) + 1
            tokens.add(data[start : joint.end()])
    return {token for token in tokens if len(token) <= _LONGEST_CACHED}


@lru_cache(maxsize=50_000)
def _names_in(token: bytes) -> tuple[str, ...]:
    text = token.decode()
    flag = FLAG.match(text)
    if flag:
        return (flag[0],)
    return tuple(names_of(text))


def _accented_spellings(text: str) -> set[str]:
    spellings: set[str] = set()
    if _MAYBE_ACCENTED.search(text):
        for token in set(text.split()):
            if not token.isascii() and len(token) <= _LONGEST_CACHED:
                spellings.update(_accented_in(token))
    return spellings


@lru_cache(maxsize=50_000)
def _accented_in(token: str) -> tuple[str, ...]:
    """A term such as "cafe=café" for each word that has accents."""
    spellings = []
    for written in WORD.findall(ordinary(token).lower()):
        plain = folded(lowered(written))
        if plain and plain != written:
            spellings.append(f"{plain}={written}")
    return tuple(spellings)
