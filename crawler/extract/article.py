"""An article's text and byline, by trafilatura, which needs a parse of its own."""

import copy
import logging
import warnings
from functools import cache
from types import ModuleType

from turbohtml import Document

from crawler.core.extracts import Article
from crawler.extract.tables import SPANNING_CELLS, remove_spans, span_of

_MAX_TAGS = 100_000  # trafilatura's time grows faster than a page does.
_MAX_SPANNED_CELLS = 20_000  # In a page. trafilatura fills in every one.
_MAX_LANGUAGE_LENGTH = 100
_LOCALE = 'meta[property="og:locale"], meta[http-equiv="content-language" i]'


def article_of(document: Document, url: str) -> Article | None:
    """The page's article, or None if it has no text.

    trafilatura is given our tree and not the bytes, so that the two cannot disagree about the encoding.
    """
    markup = _without_huge_spans(document).html
    if markup.count("<") > _MAX_TAGS:
        raise ValueError(f"the page has more than {_MAX_TAGS:,} tags")

    article = _trafilatura().bare_extraction(
        markup,
        url=url,
        with_metadata=True,
        include_comments=False,
        # A date that is guessed from a copyright line is worse than none.
        date_extraction_params={"extensive_search": False, "original_date": True},
    )
    if not article or not article.text:
        return None
    return Article(
        title=article.title,
        author=article.author,
        date=article.date,
        language=_language_of(document),
        text=article.text,
    )


def _language_of(document: Document) -> str | None:
    language = document.root.attr("lang") if document.root else None
    if not language:
        locale = document.select_one(_LOCALE)
        language = locale.attr("content") if locale else None
    if not language:
        return None
    return language.strip().replace("_", "-")[:_MAX_LANGUAGE_LENGTH] or None


def _without_huge_spans(document: Document) -> Document:
    """The document itself, or a copy with no spans if its tables' cells cover too many others."""
    spanned = 0
    for cell in document.select(SPANNING_CELLS):
        spanned += (span_of(cell, "colspan") or 1) * (span_of(cell, "rowspan") or 1)
    if spanned <= _MAX_SPANNED_CELLS:
        return document

    document = copy.deepcopy(document)
    remove_spans(document.select(SPANNING_CELLS))
    return document


@cache
def _trafilatura() -> ModuleType:
    """It is slow to import, and few crawls need it."""
    with warnings.catch_warnings(action="ignore"):  # They are about its downloader, which is not used.
        import trafilatura
    for name in ("trafilatura", "htmldate"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return trafilatura
