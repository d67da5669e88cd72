"""Decide whether a page has content that the crawl has not seen.

/calendar/2031/02 says "No events in February 2031", and so does every month after it. Each text is different, so
fingerprints cannot tell that the crawl is getting nowhere.

A page has content if it has a new line of words, new figures, new data or a new picture, once noise and the echoes of
its own URL are left out (see `echoes`). They are tried in that order, the cheapest first. What is new is judged for
each origin apart. The trap rule (see `traps`) adds up the verdicts.
"""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from crawler.core.records import DataMarks, Link, SeedPage
from crawler.rules import echoes
from crawler.rules.traps import pattern_of
from crawler.rules.urls import origin_of, without_query

_MAX_REMEMBERED = 400_000  # Hashes.
_MAX_LINES = 2000  # The remainder of a text counts as one more.
_MAX_SEED_LINES = 30
_LONG_TEXT = 2000  # Characters.
_PROSE_LENGTH = 120  # A line with more characters is prose, and no label or menu item.

_DIGITS = b"0123456789"
_DIGITS_AND_SEPARATORS = _DIGITS + b" /-_?&=,+%"  # What is left of an echoed URL once its words are gone.
_REQUEST_ID = re.compile(rb"[0-9a-z]{16,}|[0-9a-f-]{8,}")
_WORD = re.compile(r"[^\W\d_]+")


class Worth(Enum):
    """What a page adds to its crawl."""

    CONTENT = auto()
    DOUBTFUL = auto()  # Something on it is new, but a trap could have made that.
    STALE = auto()


class Sighting(NamedTuple):
    """A page, as far as the trap rule is concerned."""

    url: str
    at: float  # When it was fetched.
    text: str
    fingerprint: bytes
    links: Sequence[Link]
    data_marks: Callable[[], DataMarks | None]  # Costs a second parse, so it is called only for a stale text.


class _FigureLines(NamedTuple):
    """A page's lines that hold figures, each reduced to its words and its figures."""

    own: list[Hashable]
    shared_with_seed: list[Hashable]  # The seed's page has them too, but for their figures.


def figure_lines(text: str) -> frozenset[int]:
    """The shapes of a seed's lines that hold figures and come once. On other pages they are a counter or a clock."""
    shapes: Counter[int] = Counter()
    for line in text.split("\n", _MAX_LINES):
        if len(line) < _PROSE_LENGTH and echoes.without_digits(line) != line:
            shapes[_shape(line)] += 1
    unique = [shape for shape, count in shapes.items() if count == 1]
    return frozenset(unique[-_MAX_SEED_LINES:])


def data_mark(url: str, numbers: set[int], data: str) -> int:
    """A hash of a page's data that ignores noise, its URL's words and the echoed `numbers`. 0 if it has no data."""
    if not data:
        return 0
    text = data.lower().replace(url.lower(), "")
    text = echoes.without_noise(text)
    words = set(_WORD.findall(text)).difference(echoes.echoed_words(url))
    figures = echoes.figures_in(text, numbers)
    summary = repr((sorted(words), figures))
    return zlib.crc32(summary.encode()) + 1


class Novelty:
    """Judges pages by a bounded memory of what one process has seen in a crawl. Forgetting only delays a verdict."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def judge_page(self, page: Sighting, seed: SeedPage | None) -> Worth:
        """Judge a page, and remember what it showed."""
        self._bound_memory()
        origin = origin_of(page.url)
        is_copy = not self._remember(origin, [page.fingerprint])
        if self._has_new_words(origin, page, is_copy=is_copy):
            return Worth.CONTENT
        if echoes.is_far_in_time(page.url, page.at):
            return Worth.STALE

        worth = Worth.STALE if is_copy else self._judge_figures(origin, page, seed)
        if worth is Worth.CONTENT:
            return worth

        marks = page.data_marks() or DataMarks()
        if marks.data and self._remember(origin, [("data", marks.data)]):
            return Worth.CONTENT
        if self._remember(origin, marks.images):
            return Worth.CONTENT
        return Worth.DOUBTFUL if marks.has_own_image else worth

    def judge_filtered_list(self, page: Sighting) -> Worth:
        """Judge a list under a set of filters, and remember what it showed.

        Each set of filters has a summary and counts of its own, so only a new item or new prose is content.
        """
        self._bound_memory()
        origin = origin_of(page.url)
        has_new_item = self._remember(origin, _link_labels(page))
        has_new_prose = self._new_text_length(origin, page) > _PROSE_LENGTH
        return Worth.CONTENT if has_new_item or has_new_prose else Worth.STALE

    def _has_new_words(self, origin: str, page: Sighting, *, is_copy: bool) -> bool:
        echoed = [word.encode() for word in echoes.echoed_words(page.url)]

        # A long page with a new line of prose needs no closer look. Its other lines are read only if that one recurs.
        if len(page.text) > _LONG_TEXT and not is_copy:
            line = _line_of_prose(page.text)
            if line and self._remember_lines(origin, line, echoed):
                return True

        has_new_line = self._remember_lines(origin, page.text, echoed)
        return has_new_line and not is_copy

    def _judge_figures(self, origin: str, page: Sighting, seed: SeedPage | None) -> Worth:
        lines = _figure_lines_of(page, seed)
        if self._remember(origin, lines.own):
            return Worth.CONTENT

        # A seed of the page's own kind has the lines of a record too, and a record has more than one that changes.
        if seed and pattern_of(seed.url) == pattern_of(page.url):
            changed = sum(self._remember(origin, [line]) for line in lines.shared_with_seed)
            if changed > 1:
                return Worth.CONTENT
            if changed == 1:
                return Worth.DOUBTFUL

        if not lines.own:
            return Worth.STALE
        is_new_combination = self._remember(origin, [tuple(lines.own)])
        return Worth.DOUBTFUL if is_new_combination else Worth.STALE

    def _new_text_length(self, origin: str, page: Sighting) -> int:
        """The characters in a page's new lines, less the words of its links and its URL. It remembers the lines."""
        link_text = " ".join(link.text for link in page.links).lower()
        ignored_words = set(_WORD.findall(link_text))
        ignored_words.update(echoes.echoed_words(page.url))

        length = 0
        for line in page.text.lower().split("\n", _MAX_LINES):
            own_text = " ".join(word for word in _WORD.findall(line) if word not in ignored_words)
            if self._remember(origin, [own_text]):
                length += len(own_text)
        return length

    def _remember(self, origin: str, items: Iterable[Hashable]) -> bool:
        """Remember the items, and return whether any was new."""
        hashes = {hash((origin, item)) for item in items}
        is_new = not self._seen.issuperset(hashes)
        self._seen |= hashes
        return is_new

    def _remember_lines(self, origin: str, text: str, echoed: list[bytes]) -> bool:
        """Remember a text's lines, and return whether it has a new one both with and without the `echoed` words.

        Every page comes here, so it works on bytes, and on the whole text at once.
        """
        body = _REQUEST_ID.sub(b"", text.encode().lower())
        with_echoes = _line_hashes(origin, body.translate(None, delete=_DIGITS))

        without_echoes = with_echoes
        present = [word for word in echoed if word in body]
        if present:
            for word in present:
                body = body.replace(word, b"")
            without_echoes = _line_hashes(origin, body.translate(None, delete=_DIGITS_AND_SEPARATORS))

        is_known = self._seen.issuperset(with_echoes) or self._seen.issuperset(without_echoes)
        self._seen |= with_echoes
        self._seen |= without_echoes
        return not is_known

    def _bound_memory(self) -> None:
        if len(self._seen) > _MAX_REMEMBERED:
            self._seen.clear()


def _line_hashes(origin: str, text: bytes) -> set[int]:
    salt = hash(origin)
    return {hash(line) ^ salt for line in text.split(b"\n", _MAX_LINES)}


def _figure_lines_of(page: Sighting, seed: SeedPage | None) -> _FigureLines:
    echoed_numbers = echoes.echoed_numbers(page.url, (link.url for link in page.links))
    echoed_words = set(echoes.echoed_words(page.url))
    seed_shapes = seed.figure_lines if seed else frozenset()

    lines = _FigureLines(own=[], shared_with_seed=[])
    for line in page.text.split("\n", _MAX_LINES):
        figures = echoes.figures_in(line, echoed_numbers)
        if not figures:
            continue
        words = _WORD.findall(echoes.without_noise(line).lower())
        label = frozenset(words) - echoed_words
        if _shape(line) in seed_shapes:
            lines.shared_with_seed.append((label, figures))
        else:
            lines.own.append((label, figures))
    return lines


def _link_labels(page: Sighting) -> list[Hashable]:
    """What a list's links say. The figures in a link to the list itself are a filter's count, and are left out."""
    list_url = without_query(page.url)
    echoed_numbers = echoes.echoed_numbers(page.url, links=())
    has_real_figures = not echoes.is_far_in_time(page.url, page.at)

    labels: list[Hashable] = []
    for link in page.links:
        figures: tuple[str, ...] = ()
        if has_real_figures and not link.url.startswith(list_url):
            figures = echoes.figures_in(link.text, echoed_numbers)
        labels.append((_shape(link.text), figures))
    return labels


def _shape(line: str) -> int:
    """A hash of a line less its noise and digits. It is the same in every process, since a seed's are stored."""
    return zlib.crc32(echoes.without_digits(echoes.without_noise(line)).encode())


def _line_of_prose(text: str) -> str | None:
    """The longest line near the middle of a long text, or failing that anywhere. None if no line is prose."""
    middle = len(text) // 2
    reach = _LONG_TEXT // 2
    whole_lines = text[middle - reach : middle + reach].split("\n")[1:-1]
    line = max(whole_lines, key=len, default="")
    if len(line) <= _PROSE_LENGTH:
        line = max(text.split("\n", _MAX_LINES), key=len)
    return line if len(line) > _PROSE_LENGTH else None
