"""What most of a site's pages repeat."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from crawler.core.blocks import Block
from crawler.rules.urls import digest

_FEWEST_PAGES = 5


class SiteTemplate(NamedTuple):
    """The lines of text that most of a site's pages have."""

    lines: frozenset[str] = frozenset()

    @property
    def mark(self) -> str:
        """A hash by which it is known again."""
        return digest("\n".join(sorted(self.lines))).hex()

    def own_blocks(self, blocks: Sequence[Block]) -> list[Block]:
        """A page's blocks without the template's."""
        return [block for block in blocks if block.role == "heading" or not self.lines >= _lines_of(block.text)]


def learn(texts: Sequence[str]) -> SiteTemplate:
    """The template that a sample of a site's pages shows."""
    if len(texts) < _FEWEST_PAGES:
        return SiteTemplate()
    counts = Counter(line for text in texts for line in _lines_of(text))
    return SiteTemplate(frozenset(line for line, count in counts.items() if count > len(texts) / 2))


def _lines_of(text: str) -> set[str]:
    return {" ".join(line.split()) for line in text.splitlines() if line.strip()}
