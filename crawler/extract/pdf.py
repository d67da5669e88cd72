"""A PDF's title and text. A form feed ends each page."""

import re
import unicodedata
from contextlib import closing, suppress

from pypdfium2 import PdfDocument, PdfiumError
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

from crawler.core.records import Pdf

MAX_TEXT = 10_000_000  # Characters.
_AT_A_TIME = 200  # Pages. PDFium keeps what it has parsed until the document is closed.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe]")  # The last marks a hyphen at a line's end.


def read_pdf(body: bytes) -> Pdf:
    texts: list[str | None] = []
    try:
        with closing(PdfDocument(body)) as document:
            count, title = len(document), _title(document)
        size = 0
        while len(texts) < count and size < MAX_TEXT:
            with closing(PdfDocument(body)) as document:
                for number in range(len(texts), min(len(texts) + _AT_A_TIME, count)):
                    if size < MAX_TEXT:
                        texts.append(text := _text(document, number))
                        size += len(text or "") + 1
    except PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            return Pdf(fault=("pdf_locked", "it needs a password"))
        return Pdf(fault=("pdf_broken", "it is damaged, or not a PDF"))
    if all(text is None for text in texts):
        return Pdf(fault=("pdf_broken", "none of its pages can be read"))
    text = "\f".join(text or "" for text in texts).rstrip()
    return Pdf(title, text[:MAX_TEXT], partial=None in texts or len(texts) < count or len(text) > MAX_TEXT)


def _title(document: PdfDocument) -> str | None:
    with suppress(UnicodeError):
        return " ".join(_UNPRINTABLE.sub("", document.get_metadata_value("Title")[:2000]).split()) or None
    return None


def _text(document: PdfDocument, number: int) -> str | None:
    try:
        with closing(document[number]) as page, closing(page.get_textpage()) as words:
            text = words.get_text_range()
    except PdfiumError:
        return None
    return unicodedata.normalize("NFC", _UNPRINTABLE.sub("", text.replace("\r\n", "\n"))).strip()
