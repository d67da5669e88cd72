"""Run the extractors that `--extract` chose on one parse of a page."""

from collections.abc import Callable, Collection
from typing import Any

from turbohtml import Document, Element

from crawler.core.blocks import markdown_of
from crawler.extract.article import article_of
from crawler.extract.auto_kind import is_article
from crawler.extract.content.markdown.blocks import blocks_of
from crawler.extract.headlines import headlines_of
from crawler.extract.structured import structured_of
from crawler.extract.tables import tables_of

_MAX_FAULT_LENGTH = 300


class Extractors:
    """The chosen extractors for one page, and their results. One that fails costs only its own result."""

    def __init__(self, kinds: Collection[str]) -> None:
        self.results: dict[str, Any] = {}  # By kind. None if that extractor failed.
        self.fault: str | None = None
        self._kinds = kinds
        self._base = ""

    def wants(self, kind: str) -> bool:
        return kind in self._kinds

    def run_on_page(self, document: Document, *, url: str, base: str) -> None:
        """Run those that read the whole page. The kind `auto` gives the article or the headlines, whichever suits."""
        self._base = base

        if self.wants("structured"):
            self._run("structured", structured_of, document, base)
        if self.wants("tables"):
            self._run("tables", tables_of, document)
        if self.wants("headlines") or self.wants("auto"):
            self._run("headlines", headlines_of, document, url, base)

        auto_chose_article = self.wants("auto") and is_article(document, url, self.results["headlines"] or [])
        if auto_chose_article and not self.wants("headlines"):
            del self.results["headlines"]
        if auto_chose_article or self.wants("article"):
            self._run("article", article_of, document, url)

    def run_on_content(self, content: Element) -> None:
        """Run the one that reads only the content. Call it last, as it rewrites the tree."""
        if self.wants("markdown"):
            self._run("markdown", _markdown, content, self._base)

    def _run(self, kind: str, extractor: Callable[..., object], *arguments: object) -> None:
        try:
            self.results[kind] = extractor(*arguments)
        except Exception as error:
            self.results[kind] = None
            self.fault = f"the {kind} extractor raised {type(error).__name__}: {error}"[:_MAX_FAULT_LENGTH]


def _markdown(content: Element, base: str) -> str:
    return markdown_of(blocks_of(content, base))
