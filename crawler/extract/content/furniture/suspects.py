"""Find the parts of a page that may be furniture, at little cost for the parts that are not."""

import re
from collections.abc import Iterator
from itertools import islice

from turbohtml import Element

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.furniture.boxes import Frame
from crawler.extract.content.furniture.names import (
    BY_ROLE,
    BY_TAG,
    CONTENTS_TITLE,
    RELATED_TITLE,
    Suspect,
    suspects_named,
    suspicious_names,
)

Suspects = Iterator[tuple[Element, tuple[Suspect, ...]]]

_BOX_TAGS = ("div", "section", "ul", "ol", "aside", "form", "footer", "table", "details")
# The names of links, paragraphs and the like are too many to read, so only these are looked for.
_INLINE_CLASSES = ("advertisement", "breadcrumb", "breadcrumbs", "copyright", "pagination", "pager", "edit-link")
_EDIT_CLASSES = ("edit-page", "edit-this-page", "theme-edit-this-page")
_LAST_TITLES = 12
_MAX_TITLE_DEPTH = 5


def find_suspects(frame: Frame, classes: ClassNames) -> Suspects:
    """The surest come first, so that there is less to search for the rest once they are removed."""
    for element in frame.landmarks:
        if element.tag in BY_TAG:
            yield element, (BY_TAG[element.tag],)
    for element in frame.with_roles:
        role = element.attr("role") or ""
        if role in BY_ROLE:
            yield element, (BY_ROLE[role],)
    yield from _by_name(frame.body)
    selector = classes.selector(_INLINE_CLASSES + _EDIT_CLASSES)
    if selector:
        for element in frame.body.select(selector):
            yield element, suspects_named(element.attr("class") or "")
    if frame.heading:  # Without one, "Recent posts" may be what the page is.
        yield from _by_title(frame)
    for element in frame.after_long_story():
        yield element, (Suspect.TAIL,)
    for element in frame.branches():
        yield element, (Suspect.BRANCH,)


def _by_name(body: Element) -> Suspects:
    boxes = list(body.iter_elements(_BOX_TAGS))
    classes = [box.attr("class") for box in boxes]
    ids = [box.attr("id") for box in boxes]
    suspicious = suspicious_names(classes + ids)
    if not suspicious:
        return
    for box, names in zip(boxes, classes, strict=True):
        if names in suspicious:
            yield box, suspicious[names]
    for box, name in zip(boxes, ids, strict=True):
        if name in suspicious and not _is_section_anchor(box):
            yield box, suspicious[name]


def _is_section_anchor(element: Element) -> bool:
    """Whether an id only repeats the element's heading, as in a manual's section about cookies or navigation."""
    for child in islice(element, 10):
        if isinstance(child, Element) and child.matches("h1, h2, h3, h4, h5, h6"):
            return _letters(element.attr("id") or "").endswith(_letters(child.text))
    return False


def _letters(text: str) -> str:
    return re.sub(r"[^a-z]", "", text[:100].lower())


def _by_title(frame: Frame) -> Suspects:
    for heading in list(frame.body.iter_elements(("h2", "h3", "h4", "h5")))[-_LAST_TITLES:]:
        title = heading.text
        if RELATED_TITLE.match(title):
            suspect = Suspect.RELATED
        elif CONTENTS_TITLE.match(title):
            suspect = Suspect.CONTENTS
        else:
            continue
        box = _box_titled(heading, frame)
        if box:
            yield box, (suspect,)


def _box_titled(heading: Element, frame: Frame) -> Element | None:
    """The smallest element that begins with the heading and has links."""
    start = next(heading.stripped_strings)
    for box in islice(heading.ancestors, _MAX_TITLE_DEPTH):
        if box in frame.spine or not isinstance(box, Element) or next(box.stripped_strings) != start:
            break
        if len(box.select("a[href]")) >= 2:
            return box
    return None
