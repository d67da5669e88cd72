"""The text or the links of the parts of a page that a selector matches."""

from collections.abc import Iterable

from turbohtml import Document, Element

from crawler.extract import selectors


def text_in(document: Document, selector: str, *, ignore: Iterable[str]) -> str:
    """The text of each matching part, on a new line. What `ignore` matches is removed from the document first."""
    texts = [selectors.text_of(part) for part in _parts(document, selector, ignore)]
    return "\n".join(text for text in texts if text)


def hrefs_in(document: Document, selector: str, *, ignore: Iterable[str]) -> list[str]:
    """The links in the matching parts, as they are written. A match that is text is taken to be an address."""
    hrefs = []
    for part in _parts(document, selector, ignore):
        if isinstance(part, str):
            hrefs.append(part)
            continue
        for element in (part, *part.select("a, area")):
            href = element.attr("href")
            if href:
                hrefs.append(href)
    return hrefs


def _parts(document: Document, selector: str, ignore: Iterable[str]) -> Iterable[Element | str]:
    for unwanted in ignore:
        document.remove(unwanted)
    return selectors.matches(document, selector)
