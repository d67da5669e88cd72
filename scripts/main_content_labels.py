"""Which of a page's passages are in the main content that someone has copied from it."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate, chain, pairwise

_MIN_RUN = 3  # Fewer words in a row match by chance.
_MAX_PLACES = 30  # That are tried for the same few words.
_REACH = 8  # Passages from a sure match, within which a short one is believed.


def words_in(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def labels_of(passages: list[list[str]], wanted: list[str]) -> list[float]:
    """The share of each passage's words that are wanted.

    A wanted word is matched once, and the longest runs go first. So a heading in the article takes its words, and
    leaves none for its copy in the table of contents.
    """
    words = list(chain.from_iterable(passages))
    matched = [False] * len(words)
    taken = [False] * len(wanted)
    for length, start, wanted_start in sorted(_common_runs(words, wanted), key=lambda run: -run[0]):
        for step in range(length):
            if not matched[start + step] and not taken[wanted_start + step]:
                matched[start + step] = taken[wanted_start + step] = True

    bounds = pairwise(accumulate(map(len, passages), initial=0))
    labels = [sum(matched[start:end]) / max(end - start, 1) for start, end in bounds]
    left = Counter(word for word, is_taken in zip(wanted, taken, strict=True) if not is_taken)
    _match_short_passages(passages, labels, left)
    return labels


def _common_runs(words: list[str], wanted: list[str]) -> Iterator[tuple[int, int, int]]:
    """The length of each run of words that both have, and its start in each."""
    places = defaultdict(list)
    for place in range(len(wanted) - _MIN_RUN + 1):
        places[tuple(wanted[place : place + _MIN_RUN])].append(place)

    for start in range(len(words)):
        for place in places.get(tuple(words[start : start + _MIN_RUN]), [])[:_MAX_PLACES]:
            if start and place and words[start - 1] == wanted[place - 1]:
                continue  # The run began earlier.
            length = _MIN_RUN
            longest = min(len(words) - start, len(wanted) - place)
            while length < longest and words[start + length] == wanted[place + length]:
                length += 1
            yield length, start, place


def _match_short_passages(passages: list[list[str]], labels: list[float], left: Counter[str]) -> None:
    """Give the words that are left to passages such as a price or a name, the nearest to a sure match first."""
    sure = [number for number, label in enumerate(labels) if label > 0.5]

    def distance(number: int) -> int:
        after = bisect(sure, number)
        return min((abs(number - other) for other in sure[max(after - 1, 0) : after + 1]), default=0)

    for number in sorted(range(len(passages)), key=distance):
        words = Counter(passages[number])
        if words and not labels[number] and distance(number) <= _REACH and all(left[w] >= n for w, n in words.items()):
            left.subtract(words)
            labels[number] = 1.0
