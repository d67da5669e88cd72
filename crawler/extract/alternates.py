"""A page's versions in other languages, as `hreflang` names them in its markup and in its Link headers."""

import re
from collections.abc import Iterable, Iterator

from turbohtml import Document

from crawler.extract.head import is_the_pages_own

Alternate = tuple[str, str]  # An address as it is written, and its language.

_MAX_ALTERNATES = 500
_MAX_LANGUAGE = 100
_PAGE_TYPES = ("", "text/html", "application/xhtml+xml")  # A feed or a PDF may have a language too.

# RFC 8288, section 3.
_HEADER_LINK = re.compile(r'<(?P<href>[^<>]*+)>(?P<parameters>(?>"[^"]*+"|[^,"])*+)')
_PARAMETER = re.compile(r';\s*+(?P<name>[\w*-]++)\s*+=\s*+(?P<value>"[^"]*+"|[^;\s]*+)')


def alternates_of(document: Document) -> list[Alternate]:
    alternates = []
    for link in document.select("link[hreflang][href][rel~=alternate i]")[:_MAX_ALTERNATES]:
        if is_the_pages_own(link) and (link.attr("type") or "").lower() in _PAGE_TYPES:
            alternates.append(_alternate(link.attr("href"), link.attr("hreflang")))
    return alternates


def alternates_in_headers(values: Iterable[str]) -> Iterator[Alternate]:
    """Those in the values of a response's Link headers."""
    for link in _HEADER_LINK.finditer(", ".join(values)):
        parameters = {name.lower(): value.strip('"') for name, value in _PARAMETER.findall(link["parameters"])}
        is_alternate = "alternate" in parameters.get("rel", "").lower().split()
        if is_alternate and "hreflang" in parameters and parameters.get("type", "").lower() in _PAGE_TYPES:
            yield _alternate(link["href"], parameters["hreflang"])


def _alternate(href: str | None, language: str | None) -> Alternate:
    return href or "", (language or "").strip()[:_MAX_LANGUAGE]
