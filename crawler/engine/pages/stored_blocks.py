"""A stored page's content as blocks of Markdown, for the Markdown corpus and for chunks."""

import re
from typing import NamedTuple

from crawler.core.blocks import Block
from crawler.core.options import Options
from crawler.engine.pages.bodies import stored_body
from crawler.extract import html
from crawler.models.pages import PageVersion
from crawler.store.base import Store

_MARKUP_CHARACTER = re.compile(r"([\\<\[`])")  # These could begin an escape, HTML, a link or code.


class StoredBlocks(NamedTuple):
    """A page's blocks, with its site's template still in them."""

    blocks: list[Block]
    lacks_body: bool = False  # It is HTML whose body is lost or was not kept, so they were made from its text.


def stored_blocks(store: Store, options: Options, url: str, page: PageVersion) -> StoredBlocks:
    """Read the page's body again, or else make do with its text."""
    if page.read_meta().type != "html":
        return StoredBlocks(_from_text(page))
    stored = stored_body(store, options, page)
    if stored is None:
        return StoredBlocks(_from_text(page), lacks_body=True)
    blocks = html.read_blocks(stored.body, stored.charset, url, content=options.content, ignore=options.ignore_selector)
    return StoredBlocks(blocks)


def _from_text(page: PageVersion) -> list[Block]:
    paragraphs = [paragraph for paragraph in page.read_text().split("\n\n") if paragraph.strip()]
    return [Block("paragraph", text, _MARKUP_CHARACTER.sub(r"\\\1", text)) for text in paragraphs]
