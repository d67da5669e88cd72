"""Tell an endless URL space from a big site, by whether a pattern of URLs still yields new content.

A page is stale when every line of its text has been seen before, digits and echoes of its own URL aside. Stale pages
raise their pattern's score and fresh ones lower it. Past the limit, URLs of that pattern are parked, but only those
found on stale pages: whatever a fresh page links to is always fetched.
"""

import re
from collections import Counter
from urllib.parse import unquote_plus

from crawler.rules.urls import origin_of, path_and_query

_LIMIT = 300.0
_SITE_LIMIT = 2000.0  # For traps that never use the same pattern twice.
CREDIT = 10.0  # What a fresh page takes off its pattern's score.
_REMEMBERED = 400_000
_LONG_LINEAGE = 20
_LONG_TEXT, _PROSE = 2000, 120  # Characters.
_WORD, _NUMBERED = re.compile(r"[^\W\d_]{3,}"), re.compile(r"\d|'")
_DIGITS = b"0123456789"


def pattern_of(url: str) -> str:
    """Such as https://example.org/events/*/** or https://example.org/search?*."""
    origin = origin_of(url)
    path, mark, _ = url[len(origin) + 1 :].partition("?")
    parts = path.split("/", 2)
    kept = ["*" if _NUMBERED.search(part) or len(part) > 40 else part for part in parts[:2]]
    if len(parts) > 2:
        kept.append("**")
    elif not mark:
        kept[-1] = "*"
    return f"{origin}/{'/'.join(kept)}{mark and '?*'}"


def site_pattern(url: str) -> str:
    return origin_of(url) + "/**"


def limit_for(pattern: str) -> float:
    return _SITE_LIMIT if pattern == site_pattern(pattern) else _LIMIT


def repeats_itself(url: str) -> bool:
    """Whether a path segment or query pair comes four times, as relative links on a catch-all page make it."""
    parts = re.split(r"[/?&]", path_and_query(url))
    return any(count >= 4 and len(part) > 1 and not part.isdigit() for part, count in Counter(parts).items())


def weight(url: str, barren: int, catch_all: bool) -> float:
    """What one stale page adds to its pattern's score.

    Records that differ only in their figures look stale. They are told from traps by having one small number in the
    URL, by lying few stale pages from a fresh one, and by a site that knows how to say 404.
    """
    rest = path_and_query(url)
    numbers = re.findall(r"\d+", rest)
    numbered = len(numbers) == 1 and len(numbers[0]) <= 7 and "&" not in rest
    return 0.01 if numbered and barren < _LONG_LINEAGE and not catch_all else 1.0


def _prose_in(text: str) -> str | None:
    """The longest line near the middle, or failing that anywhere."""
    middle = len(text) // 2
    line = max(text[middle - _LONG_TEXT // 2 : middle + _LONG_TEXT // 2].split("\n")[1:-1], key=len, default="")
    if len(line) <= _PROSE:
        line = max(text.split("\n", 2000), key=len)
    return line if len(line) > _PROSE else None


class Novelty:
    """A bounded memory of the lines that one process has seen in a crawl. Forgetting only delays a verdict."""

    def __init__(self) -> None:
        self._lines: set[int] = set()

    def is_fresh(self, url: str, text: str, fingerprint: bytes) -> bool:
        """A page with a new line of prose needs no closer look. The rest is noted if that line recurs."""
        origin = origin_of(url)
        if len(self._lines) > _REMEMBERED:
            self._lines.clear()
        # Longest first, so that no word is cut out of another.
        words = sorted(set(_WORD.findall(unquote_plus(url[len(origin) :]))), key=len, reverse=True)
        echoes, whole = [word.encode().lower() for word in words[:40]], hash((origin, fingerprint))
        is_copy = whole in self._lines
        self._lines.add(whole)
        if len(text) > _LONG_TEXT and not is_copy and (line := _prose_in(text)) and self._note(origin, line, echoes):
            return True
        return self._note(origin, text, echoes) and not is_copy

    def _note(self, origin: str, text: str, echoes: list[bytes]) -> bool:
        """Gives whether any line is new."""
        body, salt = text.encode().lower(), hash(origin)
        bare = plain = {hash(line) ^ salt for line in body.translate(None, _DIGITS).split(b"\n", 2000)}
        if echoes := [word for word in echoes if word in body]:
            for word in echoes:
                body = body.replace(word, b"")
            bare = {hash(line) ^ salt for line in body.translate(None, _DIGITS + b" /-_?&=,+%").split(b"\n", 2000)}
        fresh = not (plain <= self._lines or bare <= self._lines)
        self._lines |= plain
        self._lines |= bare
        return fresh
