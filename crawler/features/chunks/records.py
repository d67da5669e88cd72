"""The records in which users get chunks and their changes."""

from typing import Literal

from typing_extensions import TypedDict


class Chunk(TypedDict):
    """A section of a page, or a part of a long one."""

    id: str
    url: str  # With the section's anchor, if it has one.
    title: str | None
    headings: list[str]  # The path from the top of the page.
    text: str  # Markdown.
    hash: str  # It covers all the fields but the id.


class ChunkUpsert(Chunk):
    """A chunk that is new or has changed."""

    cursor: str
    kind: Literal["upsert"]


class ChunkDelete(TypedDict):
    """A chunk that is gone."""

    cursor: str
    kind: Literal["delete"]
    id: str
    url: str  # Its page's.


ChunkChange = ChunkUpsert | ChunkDelete
