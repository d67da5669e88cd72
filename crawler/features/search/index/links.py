"""The words of the links that point at a page, or at a place in it.

A link is a tag of the page that has it, so no page is indexed again because others have begun to link to it, and
pages can be indexed in any order. A search reads those tags from the dictionary. They hold hashes, because the cost
of a term grows with its length.
"""

from collections import Counter
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from tantivy import Searcher

from crawler.core.records import Link
from crawler.features.search.index.languages import Language

_PREFIX = "link:"
_HASH_LENGTH = 8
_LONGEST_TEXT = 80  # Characters.
_MOST_WORDS = 4  # Longer texts are seldom typed.
_MOST_WORDS_FOR_PAGE = 2  # In a link with no fragment, more as a rule repeat the title, which counts anyway.
_MOST_TAGS_READ = 20
_FOLDER_PAGE = "index.html"


class LinkTarget(NamedTuple):
    """A place that links with some words point at."""

    page: str  # Its `url_hash`.
    anchor: str  # Its `anchor_hash`.


def link_tags(url: str, links: list[Link], language: Language) -> set[str]:
    tags = set()
    for link in links:
        is_short = link.text.count(" ") < (_MOST_WORDS if link.fragment else _MOST_WORDS_FOR_PAGE)
        if is_short and len(link.text) <= _LONGEST_TEXT and link.url != url and link.kind.startswith("internal"):
            stems = language.stems(link.text)
            if stems:
                tags.add(_prefix_for(stems) + url_hash(link.url) + anchor_hash(unquote(link.fragment)))
    return tags


def link_targets(searcher: Searcher, stems: str) -> Counter[LinkTarget]:
    """The number of pages that link to each place with just these words. Removed pages count until a merge."""
    targets: Counter[LinkTarget] = Counter()
    prefix = _prefix_for(stems)
    for tag, pages in searcher.terms_with_prefix("tags", prefix, limit=_MOST_TAGS_READ):
        hashes = tag.removeprefix(prefix)
        targets[LinkTarget(hashes[:_HASH_LENGTH], hashes[_HASH_LENGTH:])] = pages
    return targets


def url_hash(url: str) -> str:
    """Links often name a folder's page otherwise than its own URL does."""
    return _hash(url.removesuffix(_FOLDER_PAGE).rstrip("/"))


def anchor_hash(anchor: str) -> str:
    return _hash(anchor) if anchor else ""


def _prefix_for(stems: str) -> str:
    return _PREFIX + _hash(stems)


def _hash(text: str) -> str:
    return crc32(text.encode()).to_bytes(4).hex()
