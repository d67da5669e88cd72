"""Cut a page's blocks into chunks, and name them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawler.core.blocks import Block
from crawler.features.chunks.packing import markdown_of, pack
from crawler.features.chunks.pieces import pieces_of
from crawler.features.chunks.records import Chunk
from crawler.features.chunks.sections import Section, sections_of
from crawler.output.lines import without_controls
from crawler.rules.urls import as_fragment, digest

_NAMING_CHARACTERS = 32


class _Draft(NamedTuple):
    section: Section
    text: str
    name: str  # It is made of what most edits leave alone, so it may not be unique.


def chunks_of(url: str, title: str | None, blocks: Sequence[Block], size: int) -> list[Chunk]:
    """A page's chunks, in order. None has more than `size` characters of text."""
    blocks = [_without_controls(block) for block in blocks]
    drafts = [draft for section in sections_of(blocks) for draft in _drafts(section, size)]
    chunks = []
    for draft, name in zip(drafts, _unique_names(drafts), strict=True):
        anchor = as_fragment(draft.section.anchor)
        address = f"{url}#{anchor}" if anchor else url
        headings = list(draft.section.headings)
        chunks.append(
            Chunk(
                id=_hash(url, name),
                url=address,
                title=title,
                headings=headings,
                text=draft.text,
                hash=_hash(address, title, headings, draft.text),
            )
        )
    return chunks


def _without_controls(block: Block) -> Block:
    return block._replace(text=without_controls(block.text), markdown=without_controls(block.markdown))


def _drafts(section: Section, size: int) -> Iterator[_Draft]:
    """A section's first chunk is named by its headings, and each later one by its first words too."""
    is_first = not section.is_sequel
    for pieces in pack(pieces_of(section, size), size):
        text = markdown_of(pieces)
        if text.strip() and text != section.title:
            first_words = "" if is_first else pieces[0].text[:_NAMING_CHARACTERS]
            yield _Draft(section, text, name=_hash(section.headings, first_words))
            is_first = False


def _unique_names(drafts: list[_Draft]) -> Iterator[str]:
    """Namesakes are told apart by their text. Numbers would shift when one is added above, so only copies get those."""
    namesakes = Counter(draft.name for draft in drafts)
    copies: Counter[str] = Counter()
    for draft in drafts:
        name = draft.name if namesakes[draft.name] == 1 else _hash(draft.name, draft.text)
        copies[name] += 1
        yield f"{name} {copies[name]}"


def _hash(*values: object) -> str:
    return digest(json.dumps(values)).hex()
