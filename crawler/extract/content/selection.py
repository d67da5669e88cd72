"""Cut a page down to the parts that the user's selector matches."""

from turbohtml import Document, Element, Text

from crawler.extract import selectors
from crawler.extract.content.nodes import MEMBER_TAGS

_MARK = "data-crawler-content"


def keep_matches(document: Document, body: Element, selector: str) -> None:
    """The matches keep their ancestors, which may give them their anchors, or make them code or a table."""
    for match in selectors.matches(document, selector):
        if isinstance(match, Element) and match.tag in ("html", "body"):
            return
        if isinstance(match, str) or not match.closest("body"):  # Such as an attribute, or the title.
            body.append(Element("p", {_MARK: ""}, [Text(selectors.text_of(match))]))
        elif not match.closest(f"[{_MARK}]"):
            _mark(match)
    body.prune(f"[{_MARK}]")


def _mark(element: Element) -> None:
    if element.tag not in MEMBER_TAGS:  # What stood between two matches goes, and their words must not run together.
        element = element.wrap(Element("div"))
    element.attrs[_MARK] = ""
