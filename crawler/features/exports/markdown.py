"""A Markdown file for each page, in folders that follow the site's own."""

from collections.abc import Iterable
from functools import lru_cache

from crawler.api.selection import StoredPage
from crawler.core.blocks import markdown_of
from crawler.core.options import Options
from crawler.engine.lost_bodies import Losses
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.site_templates import template_of
from crawler.engine.pages.stored_blocks import stored_blocks
from crawler.features.exports.file_names import markdown_names
from crawler.features.exports.folders import MARKDOWN_MANIFEST, Destination, whole_folder
from crawler.models.database import Database
from crawler.output.lines import json_of, without_controls
from crawler.rules.site_templates import SiteTemplate
from crawler.store.base import Store


def write_markdown(
    pages: Iterable[StoredPage],
    destination: Destination,
    database: Database,
    store: Store,
    options: Options,
    losses: Losses,
) -> int:
    """Write a file for each live page that has any text, less its site's template, and return their number.

    A page whose stored body is lost is written as plain text, and added to `losses`.
    """
    extraction = ExtractionConfig(options)

    @lru_cache(maxsize=1)  # The pages come site by site.
    def template_by_site(site_id: int) -> SiteTemplate:
        return database.read(template_of, site_id, store)

    count = 0
    with whole_folder(destination, MARKDOWN_MANIFEST) as folder:
        for stored in pages:
            url = stored.row.url
            if not stored.record["live"] or not stored.row.is_site_page or not extraction.keeps(url):
                continue
            text = _markdown_of(stored, template_by_site(stored.row.url_id.site), store, options, losses)
            if text:
                folder.create(markdown_names(url), _document(stored, text))
                count += 1
    return count


def _document(stored: StoredPage, text: str) -> bytes:
    """The text under its front matter. That is YAML, which reads JSON strings as they are."""
    front_matter = {
        b"url": stored.row.url,
        b"title": stored.record["title"],
        b"description": stored.record["description"],
        b"changed_at": stored.record["changed_at"],
    }
    lines = [b"%s: %s\n" % (name, json_of(value)) for name, value in front_matter.items() if value]
    return b"---\n%s---\n\n%s\n" % (b"".join(lines), without_controls(text).encode())


def _markdown_of(stored: StoredPage, template: SiteTemplate, store: Store, options: Options, losses: Losses) -> str:
    page = stored.page
    if not page:
        return ""
    url = stored.row.url
    blocks, lacks_body = stored_blocks(store, options, url, page, template)
    if lacks_body and stored.record["markdown"] is None:  # With that, the blocks are as good as the body's.
        losses.add(url, page.segment, is_current=page.until is None)
    return markdown_of(blocks)
