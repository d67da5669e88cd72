"""A stored page's content as blocks of Markdown, for the Markdown corpus and for chunks."""

from contextlib import suppress
from typing import NamedTuple

from msgspec import json

from crawler.core.blocks import Block
from crawler.core.options import Options
from crawler.engine.pages.bodies import stored_body
from crawler.extract import html
from crawler.extract.stored_text import blocks_of_markdown, blocks_of_pdf, blocks_of_text
from crawler.models.pages import PageVersion
from crawler.rules.site_templates import SiteTemplate
from crawler.store.base import Store


class StoredBlocks(NamedTuple):
    """A page's blocks."""

    blocks: list[Block]
    lacks_body: bool = False  # It is HTML whose body is lost or was not kept, so they were made from its text.


def stored_blocks(store: Store, options: Options, url: str, page: PageVersion, template: SiteTemplate) -> StoredBlocks:
    """Read the page's body again, or else make do with what the database has of it. Only HTML loses the template."""
    page_type = page.read_meta().type
    if page_type == "pdf":
        return StoredBlocks(blocks_of_pdf(page.read_text()))
    if page_type == "text":
        return StoredBlocks(blocks_of_text(page.read_text()))

    # A body that is not kept may linger for a moment, and the blocks must not depend on when they are read.
    stored = stored_body(store, options, page) if options.keep_bodies else None
    if stored:
        with suppress(html.TooComplexError):  # An earlier release may have had other limits.
            ignore = options.ignore_selector
            blocks = html.read_blocks(stored.body, stored.charset, url, content=options.content, ignore=ignore)
            return StoredBlocks(template.own_blocks(blocks))
    return StoredBlocks(template.own_blocks(_without_body(page)), lacks_body=stored is None)


def _without_body(page: PageVersion) -> list[Block]:
    content = page.read_content()
    if not content:
        return []
    markdown = json.decode(content.extracted).get("markdown") if content.extracted else None
    if markdown:
        return blocks_of_markdown(markdown, content.text, content.spans)
    return blocks_of_text(content.text, content.spans)
