"""Run the chosen extractors on one parse. One that fails costs only its own result."""

from collections.abc import Callable, Collection
from typing import Any

from turbohtml import Document, Element

from crawler.extract.article import article_of
from crawler.extract.auto_kind import is_article
from crawler.extract.headlines import headlines_of
from crawler.extract.markdown import markdown_of
from crawler.extract.structured import structured_of
from crawler.extract.tables import tables_of
from crawler.rules.urls import MAX_URL


class Extraction:
    def __init__(self, document: Document, kinds: Collection[str], url: str, base: str) -> None:
        self.found: dict[str, Any] = {}
        self.fault: str | None = None
        base = base if len(base) <= MAX_URL else url  # Every link would repeat it, and none could be fetched.
        self._kinds, self._base = set(kinds), base
        if "auto" in kinds:
            self._kinds.add("headlines")
        self._run("structured", structured_of, document, base)
        self._run("tables", tables_of, document)
        self._run("headlines", headlines_of, document, url, base)
        if "auto" in kinds and is_article(document, url, self.found["headlines"] or []):
            self._kinds.add("article")
            if "headlines" not in kinds:
                del self.found["headlines"]
        self._run("article", article_of, document, url)

    def wants(self, kind: str) -> bool:
        return kind in self._kinds

    def add_markdown(self, content: Element) -> None:
        """Once the page has been cut down to its main content, and everything else has been read."""
        self._run("markdown", markdown_of, content, self._base)

    def _run(self, kind: str, extractor: Callable[..., Any], *arguments: Any) -> None:
        if not self.wants(kind):
            return
        try:
            self.found[kind] = extractor(*arguments)
        except Exception as error:
            self.found[kind] = None
            self.fault = f"the {kind} extractor raised {type(error).__name__}: {error}"[:300]
