"""Find the lines of a page's text that are links to other pages of its site."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate

from crawler.core.records import Link

Words = tuple[str, ...]

_LONGEST_ENTRY = 500  # Characters of a line that holds links.
_LEAST_LINK_SHARE = 0.4  # Of such a line's letters.
_MOST_LINES_PER_LINK = 6
_WORD = re.compile(r"\w+")


def words_of(line: str) -> Words:
    return tuple(_WORD.findall(line))


def link_lines(lines: Sequence[str], links: Iterable[Link]) -> dict[int, frozenset[str]]:
    """Where each line leads that is mainly links, by its number. A link around several lines is the first one's."""
    titles = _Titles(links)
    words_by_line = [words_of(line) for line in lines]
    found = {}
    for number, words in enumerate(words_by_line):
        urls = titles.urls_around(words_by_line[number : number + _MOST_LINES_PER_LINK])
        if not urls and len(lines[number]) <= _LONGEST_ENTRY:
            urls = titles.urls_in(words)
        if urls:
            found[number] = urls
    return found


class _Titles:
    """The words of a page's links. It is asked about the lines in their order."""

    def __init__(self, links: Iterable[Link]) -> None:
        self._urls: defaultdict[Words, list[str]] = defaultdict(list)
        for link in links:
            if link.kind == "internal":
                self._urls[words_of(link.text)].append(link.url)
        self._lengths = sorted({len(words) for words in self._urls if words}, reverse=True)
        self._uses: Counter[Words] = Counter()

    def urls_around(self, lines: Sequence[Words]) -> frozenset[str]:
        """Where a link leads that holds the first of these lines and some of the next."""
        _, *joined = accumulate(lines)
        title = next((words for words in joined if words in self._urls and words != lines[0]), ())
        return self._take([title] if title and lines[0] else [])

    def urls_in(self, words: Words) -> frozenset[str]:
        titles = []
        place = 0
        while place < len(words):
            title = self._title_at(words, place)
            if title:
                titles.append(title)
            place += len(title) or 1
        linked_size = sum(len(word) for title in titles for word in title)
        return self._take(titles if linked_size >= _LEAST_LINK_SHARE * sum(map(len, words)) else [])

    def _title_at(self, words: Words, place: int) -> Words:
        candidates = (words[place : place + length] for length in self._lengths)
        return next((title for title in candidates if title in self._urls), ())

    def _take(self, titles: list[Words]) -> frozenset[str]:
        """The second "Read more" leads where the second link with those words does."""
        urls = frozenset(self._urls[title][self._uses[title] % len(self._urls[title])] for title in titles)
        self._uses.update(titles)
        return urls
