"""Bring two versions of a page to one reading, when an upgrade or a new option has come between them."""

from functools import cached_property

from crawler.api.lookup import OpenCrawl
from crawler.core.errors import UsageError
from crawler.core.options import Options
from crawler.core.readings import reading_mark
from crawler.engine.context import find_store
from crawler.engine.pages.bodies import StoredBody, stored_body
from crawler.engine.pages.earlier_versions import is_read_otherwise, with_text
from crawler.extract import html
from crawler.extract.earlier_text import earlier_text
from crawler.models.pages import PageVersion
from crawler.store.base import Store


class Rereader:
    """Reads one crawl's old versions as it reads pages now. What is stored stays as it is."""

    def __init__(self, found: OpenCrawl) -> None:
        self._found = found
        self._options = Options.model_validate(found.crawl.options)
        self._reading = reading_mark(self._options.content, self._options.ignore_selector)

    def in_one_reading(self, old: PageVersion, new: PageVersion) -> tuple[PageVersion, PageVersion]:
        """The two with texts that differ only by edits, if either still has its body. Call it outside a transaction."""
        if not is_read_otherwise(old, new.read_meta().reading) or not is_read_otherwise(new, old.read_meta().reading):
            return old, new
        if old.changed_at == new.changed_at:  # Only errors came between them.
            return with_text(old, new.read_meta().reading, new.read_text()), new

        old_body = self._body_of(old)
        new_body = self._body_of(new)
        return self._as_read_now(old, old_body, new_body), self._as_read_now(new, new_body, old_body)

    def _as_read_now(self, page: PageVersion, own: StoredBody | None, other: StoredBody | None) -> PageVersion:
        body = own or other
        if not body or not is_read_otherwise(page, self._reading):
            return page
        text = html.read_html(*body, ignore=self._reading.ignore, content=self._reading.content).text
        if not own:
            text = earlier_text(page.read_text(), page.read_meta().reading, *body, text=text)
        return with_text(page, self._reading, text)

    def _body_of(self, page: PageVersion) -> StoredBody | None:
        return stored_body(self._store, self._options, page) if self._store else None

    @cached_property
    def _store(self) -> Store | None:
        try:
            return find_store(self._found.settings, self._found.database)
        except UsageError:  # This machine does not see the workers' store.
            return None
