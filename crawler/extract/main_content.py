"""A page's text: all that is readable in <main>, or else in <body>, less scripts, navigation and footers."""

import copy
from itertools import islice
from typing import NamedTuple

from turbohtml import Document, Element, Text

from crawler.extract.layout import HEADING_TAGS, PLAIN_TEXT

_MAIN = "main, [role=main]"
_BOILERPLATE = (
    "script, style, template, svg, iframe, noframes, noembed, select, datalist, nav, footer, "
    "[role=navigation], [role=contentinfo], #footer, .footer, .site-footer, .navheader, .navfooter"
)
# Unless these get a space on each side, the words around them run together.
_SEPARATING_TAGS = ("button", "textarea", "noscript", "ol", "nav", "footer", "select", "iframe")
_MAX_MAINS = 20
_MAX_HEADINGS = 500
_MAX_HEADING_LENGTH = 200


class MainContent(NamedTuple):
    """The part of a page that a reader came for."""

    text: str
    headings: list[str]
    element: Element | None  # What the text was taken from. None if the page has no body, as a frameset has not.


def take_main_content(document: Document, *, keep_lists: bool) -> MainContent:
    """Cut the document down to its main content, in place, and read that.

    The numbers of an ordered list are not the page's words, so the text leaves them out. With `keep_lists` the
    result's element still has them, at the cost of a copy.
    """
    for root in _possible_roots(document):
        has_lists = _remove_boilerplate(root)
        element = root
        if has_lists:
            if keep_lists:
                element = copy.deepcopy(root)
            root.strip_tags("ol")

        text = root.to_text(PLAIN_TEXT).strip()
        if text:
            return MainContent(text, _headings_in(root), element)
        if root.tag == "body":
            return MainContent(text="", headings=[], element=element)
    return MainContent(text="", headings=[], element=None)


def _possible_roots(document: Document) -> list[Element]:
    """The outermost <main>, and then the body. A page that has several side by side is read whole."""
    roots = []
    mains = [main for main in document.select(_MAIN)[:_MAX_MAINS] if not main.closest("[hidden], template")]
    if mains and _first_holds_the_others(mains):
        roots.append(mains[0])
    body = document.select_one("body")
    if body:
        roots.append(body)
    return roots


def _first_holds_the_others(mains: list[Element]) -> bool:
    others = len(mains) - 1
    return others == 0 or len(mains[0].select(_MAIN)) >= others


def _remove_boilerplate(root: Element) -> bool:
    """Returns whether the root had an ordered list, which is learnt on the way."""
    has_lists = False
    for element in list(root.iter_elements(_SEPARATING_TAGS)):
        has_lists = has_lists or element.tag == "ol"
        element.insert_before(Text(" "))
        element.insert_after(Text(" "))
    root.remove(_BOILERPLATE)
    return has_lists


def _headings_in(root: Element) -> list[str]:
    headings = islice(root.iter_elements(HEADING_TAGS), _MAX_HEADINGS)
    return [heading.text.strip()[:_MAX_HEADING_LENGTH] for heading in headings]
