"""Work out what a page's last body would give if it were read today, when only its text has been kept.

That text cannot be compared with today's, because the two were read otherwise. So the new body is first read as the
old one was, which shows the edits, and those are then undone in today's text.

Other options can simply be applied again. An earlier release's reader is gone, but what it would give can be bounded.
It gave only words that the body had, so a line that the new body cannot spell has been removed. And it treated like
places alike, so new words have been added if they stand in a kind of place that it is known to have read. What is new
in any other place may always have been there, and is taken for no edit.
"""

from collections import Counter, defaultdict
from functools import cached_property

from crawler.core.readings import ReadingMark
from crawler.extract import html
from crawler.extract.all_words import AllWords, Line, squeezed
from crawler.rules.text_merge import Match, align, undo_edits

_WHOLE_PAGE_MODES = ("auto", "page")  # Any other --content may choose one of two like places.
_MIN_SHARED = 0.4  # Of their words, between a line and what it has been edited into.
_MOST_PAIRS = 250_000  # Of lines, that are compared to find that.
_LOOK_AHEAD = 100  # Lines.


def earlier_text(old_text: str, old_reading: ReadingMark, body: bytes, charset: str | None, *, text: str) -> str:
    """`text` is what the new `body` gives today. It comes back as it is unless the page has been edited."""
    if old_text == text:
        return text
    if old_reading.is_of_this_release:
        as_then = html.read_html(body, charset, ignore=old_reading.ignore, content=old_reading.content).text
    else:
        words = AllWords(html.parse(body, charset))
        as_then = _OldReading(old_text, words, text, is_whole_page=old_reading.content in _WHOLE_PAGE_MODES).text()
    return undo_edits(text, before=old_text, after=as_then)


class _OldReading:
    """An old text, brought up to date with the edits that a new body proves."""

    def __init__(self, old_text: str, words: AllWords, new_text: str, *, is_whole_page: bool) -> None:
        self._words = words
        self._is_whole_page = is_whole_page
        self._lines = [line for line in old_text.split("\n") if line.strip()]
        self._keys = [squeezed(line) for line in self._lines]
        self._counts = Counter(self._keys)
        self._old_letters = "".join(self._keys)
        self._new_letters = squeezed(new_text)

        # A reading may add words of its own, such as "Yes" for a tick, so today's text counts as the body's too.
        in_body = Counter(line.key for line in words.lines)
        self._surplus = self._counts - (in_body | Counter(map(squeezed, new_text.split("\n"))))
        self._is_read: dict[int, bool] = {}

    def text(self) -> str:
        lines = []
        for match in align(self._keys, [line.key for line in self._words.lines]):
            if match.is_equal:
                lines += [self._lines[number] for number in match.left]
            else:
                lines += self._edited(match)
        return "\n".join(lines)

    def _edited(self, match: Match) -> list[str]:
        """What takes the place of some old lines that the body does not have as they are."""
        candidates = [self._words.lines[number] for number in match.right]
        gone = [number for number in match.left if self._is_gone(self._keys[number])]
        added = {number for number, line in enumerate(candidates) if self._is_new(line)}
        added |= self._successors(gone, candidates, added, is_at_start=match.left.start == 0)

        # The lines that stay go where the body has their beginnings.
        placed = [(number, candidates[number].text) for number in added]
        position = 0
        for number in sorted(set(match.left).difference(gone)):
            key = self._keys[number]
            position = _find(key, candidates, start=position)
            if position not in added or key not in candidates[position].key:
                placed.append((position, self._lines[number]))
        return [text for _, text in sorted(placed, key=lambda pair: pair[0])]

    def _is_gone(self, key: str) -> bool:
        if not self._surplus[key] or self._words.count_sources(key) >= self._counts[key]:
            return False
        self._counts[key] -= 1
        self._surplus[key] -= 1
        return True

    def _is_new(self, line: Line) -> bool:
        """Whether it has words that the old reading would have given more often than it did."""
        for piece in line.pieces:
            if not self._was_read(piece.place):
                continue
            places = self._places_by_key[piece.key]
            expected = sum(count for place, count in places.items() if self._was_read(place))
            if expected > self._old_letters.count(piece.key):
                places[piece.place] -= 1
                return True
        return False

    def _was_read(self, place: int) -> bool:
        """Whether the old text has a line that can only have come from such a place."""
        if place not in self._is_read:
            keys = [key for key in self._keys_by_place[place] if self._counts[key]]
            is_proven = any(self._words.count_sources(key) <= self._counts[key] for key in keys)
            self._is_read[place] = self._is_whole_page and is_proven
        return self._is_read[place]

    def _successors(self, gone: list[int], candidates: list[Line], added: set[int], *, is_at_start: bool) -> set[int]:
        """Those of the candidates that the lines which are gone have most likely become."""
        if len(gone) * len(candidates) > _MOST_PAIRS:
            return {number for number, line in enumerate(candidates) if line.key in self._new_letters}
        if not gone:
            return set()

        unknown = {
            number: set(line.text.split())
            for number, line in enumerate(candidates)
            if number in added or self._may_be_new(line)
        }
        successors = set()
        unmatched = []
        for number in gone:
            words = set(self._lines[number].split())
            shares = {other: len(words & theirs) / len(words | theirs) for other, theirs in unknown.items()}
            best = max(shares, key=shares.__getitem__, default=None)
            if best is not None and shares[best] >= _MIN_SHARED:
                successors.add(best)
            else:
                unmatched.append(self._keys[number])

        # The others have been rewritten, if there is anything in their place. Before the first line comes a header.
        free = [number for number in unknown if number not in added and number not in successors]
        free = [number for number in free if self._may_replace(candidates[number], unmatched)]
        if is_at_start:
            free.reverse()
        wanted = len(unmatched) - len(added - successors)
        return successors.union(free[: max(wanted, 0)])

    def _may_be_new(self, line: Line) -> bool:
        before = self._old_letters.count(line.key)
        return not before or self._new_letters.count(line.key) > before

    def _may_replace(self, line: Line, gone: list[str]) -> bool:
        """One that today's reading leaves out is more likely a footer, unless it is a token in the place of a token."""
        is_token = " " not in line.text and not line.key.isalpha() and len(line.key) in map(len, gone)
        return is_token or line.key in self._new_letters

    @cached_property
    def _places_by_key(self) -> dict[str, Counter[int]]:
        places: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for line in self._words.lines:
            for piece in line.pieces:
                places[piece.key][piece.place] += 1
        return places

    @cached_property
    def _keys_by_place(self) -> dict[int, list[str]]:
        keys = defaultdict(list)
        for line in self._words.lines:
            for place in {piece.place for piece in line.pieces}:
                keys[place].append(line.key)
        return keys


def _find(key: str, lines: list[Line], *, start: int) -> int:
    """The first of the lines from `start` on that has a piece with which `key` begins, or else `start`."""
    for number, line in enumerate(lines[start : start + _LOOK_AHEAD], start):
        if any(key.startswith(piece.key) for piece in line.pieces):
            return number
    return start
