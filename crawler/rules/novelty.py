"""Whether a page has content that the crawl has not seen: words, figures or data that do not merely echo its URL."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from crawler.core.records import DataMarks, Link, SeedPage
from crawler.rules import echoes
from crawler.rules.traps import pattern_of
from crawler.rules.urls import origin_of

_REMEMBERED = 400_000
_MOST_LINES = 2000
_MOST_SEED_LINES = 30
_LONG_TEXT = 2000  # Characters.
_PROSE = 120
_DIGITS = b"0123456789"
_REQUEST_ID = re.compile(rb"[0-9a-z]{16,}|[0-9a-f-]{8,}")
_WORD = re.compile(r"[^\W\d_]+")


class Worth(Enum):
    CONTENT = auto()
    DOUBTFUL = auto()  # Something on it is new, but a trap could have made that.
    STALE = auto()


class Sighting(NamedTuple):
    """A page, as far as the trap rule is concerned."""

    url: str
    at: float
    text: str
    fingerprint: bytes
    links: Sequence[Link]
    data_marks: Callable[[], DataMarks | None]  # Costs a second parse, so it is called only for a stale text.


def figure_lines(text: str) -> frozenset[int]:
    """Marks of a seed's lines that hold figures and come once. On other pages they are a counter or a clock."""
    lines = text.split("\n", _MOST_LINES)
    shapes = Counter(_shape(line) for line in lines if len(line) < _PROSE and echoes.without_digits(line) != line)
    return frozenset([shape for shape, count in shapes.items() if count == 1][-_MOST_SEED_LINES:])


def data_mark(url: str, numbers: set[int], data: str) -> int:
    """The same for two pages whose data differ only by their URLs' words and `numbers`. 0 if there is none."""
    if not data:
        return 0
    text = echoes.without_noise(data.lower().replace(url.lower(), ""))
    words = set(_WORD.findall(text)).difference(echoes.echoed_words(url))
    figures = echoes.figures_in(text, numbers)
    return zlib.crc32(repr((sorted(words), figures)).encode()) + 1


class Novelty:
    """A bounded memory of what one process has seen in a crawl. Forgetting only delays a verdict."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def of_page(self, page: Sighting, seed: SeedPage | None) -> Worth:
        self._bound_memory()
        origin = origin_of(page.url)
        is_copy = not self._note(origin, [page.fingerprint])
        if self._has_new_words(page, is_copy=is_copy):
            return Worth.CONTENT
        if echoes.is_far_in_time(page.url, page.at):
            return Worth.STALE
        worth = Worth.STALE if is_copy else self._of_figures(page, seed)
        if worth is Worth.CONTENT:
            return worth
        marks = page.data_marks() or DataMarks()
        if marks.data and self._note(origin, [("data", marks.data)]):
            return Worth.CONTENT
        if self._note(origin, marks.images):
            return Worth.CONTENT
        return Worth.DOUBTFUL if marks.has_own_image else worth

    def of_filtered_list(self, page: Sighting) -> Worth:
        """Each set of filters has a summary and counts of its own. Only a new item or new prose is content."""
        self._bound_memory()
        origin = origin_of(page.url)
        path = page.url.partition("?")[0]
        numbers = echoes.echoed_numbers(page.url, ())
        has_figures = not echoes.is_far_in_time(page.url, page.at)
        labels: list[Hashable] = []
        for link in page.links:
            is_item = has_figures and not link.url.startswith(path)
            labels.append((_shape(link.text), echoes.figures_in(link.text, numbers) if is_item else ()))
        has_new_item = self._note(origin, labels)

        known_words = set(_WORD.findall(" ".join(link.text for link in page.links).lower()))
        known_words.update(echoes.echoed_words(page.url))
        new_text = 0
        for line in page.text.lower().split("\n", _MOST_LINES):
            rest = " ".join(word for word in _WORD.findall(line) if word not in known_words)
            if self._note(origin, [rest]):
                new_text += len(rest)
        return Worth.CONTENT if has_new_item or new_text > _PROSE else Worth.STALE

    def _has_new_words(self, page: Sighting, *, is_copy: bool) -> bool:
        """A page with a new line of prose needs no closer look. The rest is noted if that line recurs."""
        origin = origin_of(page.url)
        words = [word.encode() for word in echoes.echoed_words(page.url)]
        if len(page.text) > _LONG_TEXT and not is_copy:
            line = _prose_in(page.text)
            if line and self._note_lines(origin, line, words):
                return True
        return self._note_lines(origin, page.text, words) and not is_copy

    def _of_figures(self, page: Sighting, seed: SeedPage | None) -> Worth:
        origin = origin_of(page.url)
        numbers = echoes.echoed_numbers(page.url, (link.url for link in page.links))
        of_seed = seed.figure_lines if seed else frozenset()
        words = set(echoes.echoed_words(page.url))
        own: list[Hashable] = []
        shared: list[Hashable] = []  # With the seed.
        for line in page.text.split("\n", _MOST_LINES):
            figures = echoes.figures_in(line, numbers)
            if figures:
                label = frozenset(_WORD.findall(echoes.without_noise(line).lower())) - words
                (shared if _shape(line) in of_seed else own).append((label, figures))
        if self._note(origin, own):
            return Worth.CONTENT
        # A seed of the page's own kind has the lines of a record too, and a record has more than one that changes.
        if seed and pattern_of(seed.url) == pattern_of(page.url):
            changed = sum(self._note(origin, [line]) for line in shared)
            if changed:
                return Worth.CONTENT if changed > 1 else Worth.DOUBTFUL
        return Worth.DOUBTFUL if own and self._note(origin, [tuple(own)]) else Worth.STALE

    def _note(self, origin: str, things: Iterable[Hashable]) -> bool:
        """Gives whether any is new."""
        marks = {hash((origin, each)) for each in things}
        is_new = not marks <= self._seen
        self._seen |= marks
        return is_new

    def _note_lines(self, origin: str, text: str, echoed: list[bytes]) -> bool:
        """Gives whether any line is new, both as it is and less the echoes. Every page comes here, hence the bytes."""
        body = _REQUEST_ID.sub(b"", text.encode().lower())
        salt = hash(origin)
        plain = {hash(line) ^ salt for line in body.translate(None, _DIGITS).split(b"\n", _MOST_LINES)}
        bare = plain
        if present := [word for word in echoed if word in body]:
            for word in present:
                body = body.replace(word, b"")
            stripped = body.translate(None, _DIGITS + b" /-_?&=,+%")
            bare = {hash(line) ^ salt for line in stripped.split(b"\n", _MOST_LINES)}
        is_new = not (plain <= self._seen or bare <= self._seen)
        self._seen |= plain
        self._seen |= bare
        return is_new

    def _bound_memory(self) -> None:
        if len(self._seen) > _REMEMBERED:
            self._seen.clear()


def _shape(line: str) -> int:
    """The same in every process, since a seed's are stored."""
    return zlib.crc32(echoes.without_digits(echoes.without_noise(line)).encode())


def _prose_in(text: str) -> str | None:
    """The longest line near the middle, or failing that anywhere."""
    middle = len(text) // 2
    line = max(text[middle - _LONG_TEXT // 2 : middle + _LONG_TEXT // 2].split("\n")[1:-1], key=len, default="")
    if len(line) <= _PROSE:
        line = max(text.split("\n", _MOST_LINES), key=len)
    return line if len(line) > _PROSE else None
