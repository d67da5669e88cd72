"""Warnings, notes and other callouts as quotes, marked as GitHub's alerts are."""

import re
from collections.abc import Container

from turbohtml import Element, Text

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.markdown.converter import emphasize
from crawler.extract.layout import HEADING_TAGS, VERBATIM_TAG, line_of

# GitHub's five kinds, by the words that class names use for them.
_KINDS = {
    "note": "NOTE",
    "info": "NOTE",
    "tip": "TIP",
    "hint": "TIP",
    "important": "IMPORTANT",
    "warning": "WARNING",
    "attention": "WARNING",
    "caution": "CAUTION",
    "danger": "CAUTION",
}
# DocBook and MkDocs's folded callouts have only their kind as a class.
_KIND_CLASSES = ("note", "tip", "important", "warning", "caution", "danger")
_CLASSES = (
    "admonition",  # Sphinx, MkDocs
    "admonitionblock",  # AsciiDoc
    "alert",  # Bootstrap, Docusaurus
    "callout",
    "custom-block",  # VitePress
    "markdown-alert",  # GitHub
    "notecard",
    "starlight-aside",
    "theme-admonition",
)
_TAGS = ("div", "aside", "section", "blockquote", "p")
_TITLE = ", ".join(
    (*HEADING_TAGS, "summary", ":is(p, div):is([class*=title i], [class*=heading i], [class*=header i])")
)
_MAX_TITLE_CHARACTERS = 200
_WORD = re.compile(r"[a-z]+")


def find_callouts(root: Element, classes: ClassNames, with_sections: Container[Element]) -> list[Element]:
    """Each becomes a <blockquote>. What holds several headings is a part of the page, whatever its class."""
    selector = classes.selector(_CLASSES + _KIND_CLASSES)
    callouts = []
    for element in root.select(selector) if selector else ():
        if _is_callout(element) and element not in with_sections:
            element.tag = "blockquote"
            callouts.append(element)
    return callouts


def _is_callout(element: Element) -> bool:
    if element.matches("pre *, td *, th *, blockquote blockquote *"):
        return False
    if element.tag == "details":
        return any(map(element.has_class, _KINDS))
    return element.tag in _TAGS


def write_callout(callout: Element) -> None:
    if callout.has_class("admonitionblock"):  # Its title and its body are the cells of a table.
        for element in callout.select(":scope > table, :scope > table > * > tr > td"):
            element.tag = "div"
        callout.strip_tags("div > tbody, div > tbody > tr")

    words = _WORD.findall(callout.attr("class") or "")
    kind = next((_KINDS[word] for word in words if word in _KINDS), "")
    title = _title_of(callout)
    if title and kind and line_of(title).upper() == kind:
        title.extract()
    elif title:
        title.tag = "p"
        emphasize(title, "strong")
    if kind:
        callout.insert(0, Element("p", None, [Element(VERBATIM_TAG, None, [Text(f"[!{kind}]")])]))


def _title_of(callout: Element) -> Element | None:
    title = callout.select_one(_TITLE)
    if title is None or title.select_one("blockquote, img"):
        return None
    text = title.text.strip()
    comes_first = callout.text.lstrip().startswith(text)
    return title if comes_first and len(text) <= _MAX_TITLE_CHARACTERS else None
