"""Read a PDF's title and text with PDFium."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing

from pypdfium2 import PdfDocument, PdfiumError
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

from crawler.core.records import Pdf

# In characters.
MAX_TEXT = 10_000_000
_MAX_TITLE = 2000

_PAGES_AT_A_TIME = 200  # PDFium keeps what it has parsed until the document is closed.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe]")  # The last marks a hyphen at a line's end.


def read_pdf(body: bytes) -> Pdf:
    """The PDF's title and text, in which a form feed parts the pages, or else the reason why it has none."""
    try:
        with closing(PdfDocument(body)) as document:
            page_count = len(document)
            title = _title_of(document)
        page_texts = list(_page_texts(body, page_count))
    except PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            return Pdf(fault=("pdf_locked", "it needs a password"))
        return Pdf(fault=("pdf_broken", "it is damaged, or not a PDF"))

    pages_read = sum(page_text is not None for page_text in page_texts)
    if not pages_read:
        return Pdf(fault=("pdf_broken", "none of its pages can be read"))
    text = "\f".join(page_text or "" for page_text in page_texts).rstrip()
    return Pdf(title=title, text=text[:MAX_TEXT], partial=pages_read < page_count or len(text) > MAX_TEXT)


def _title_of(document: PdfDocument) -> str | None:
    try:
        title = document.get_metadata_value("Title")[:_MAX_TITLE]
    except UnicodeError:
        return None
    return " ".join(_UNPRINTABLE.sub("", title).split()) or None


def _page_texts(body: bytes, page_count: int) -> Iterator[str | None]:
    """The text of each page, or None if that page cannot be read, until there is MAX_TEXT in all."""
    size = 0
    for first in range(0, page_count, _PAGES_AT_A_TIME):
        with closing(PdfDocument(body)) as document:
            for number in range(first, min(first + _PAGES_AT_A_TIME, page_count)):
                text = _text_of_page(document, number)
                yield text
                size += len(text or "") + len("\f")
                if size >= MAX_TEXT:
                    return


def _text_of_page(document: PdfDocument, number: int) -> str | None:
    try:
        with closing(document[number]) as page, closing(page.get_textpage()) as text_page:
            text = text_page.get_text_range()
    except PdfiumError:
        return None
    text = _UNPRINTABLE.sub("", text.replace("\r\n", "\n"))
    return unicodedata.normalize("NFC", text).strip()
