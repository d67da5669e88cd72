"""An article's text and byline, by trafilatura, which needs a parse of its own."""

import copy
import logging
import warnings
from functools import cache
from typing import Any

from turbohtml import Document

from crawler.core.extracts import Article
from crawler.extract.tables import span_of

_MOST_TAGS = 100_000  # Its time grows faster than a page does.
_MOST_SPANNED = 20_000  # Cells in a page. It fills in every one.


def article_of(document: Document, url: str) -> Article | None:
    """Given the page as we have read it, so that the two cannot disagree about its encoding."""
    if (markup := _with_small_spans(document).html).count("<") > _MOST_TAGS:
        raise ValueError(f"the page has more than {_MOST_TAGS:,} tags")
    dates = {"extensive_search": False, "original_date": True}  # A guess from a copyright line is worse than none.
    found = _registry().bare_extraction(
        markup,
        url=url,
        with_metadata=True,
        include_comments=False,
        date_extraction_params=dates,
    )
    if not found or not found.text:
        return None
    locale = document.select_one('meta[property="og:locale"], meta[http-equiv="content-language" i]')
    language = (document.root and document.root.attr("lang")) or (locale and locale.attr("content")) or ""
    language = language.strip().replace("_", "-")[:100]
    return Article(title=found.title, author=found.author, date=found.date, language=language or None, text=found.text)


def _with_small_spans(document: Document) -> Document:
    cells = document.select(spanning := "[colspan], [rowspan]")
    if sum((span_of(cell, "colspan") or 1) * (span_of(cell, "rowspan") or 1) for cell in cells) > _MOST_SPANNED:
        for cell in (document := copy.deepcopy(document)).select(spanning):
            cell.attrs.pop("colspan", None)
            cell.attrs.pop("rowspan", None)
    return document


@cache
def _registry() -> Any:
    with warnings.catch_warnings(action="ignore"):  # They are about its downloader, which is not used.
        import trafilatura
    for name in ("trafilatura", "htmldate"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return trafilatura
