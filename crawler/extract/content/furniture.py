"""Remove what is plainly no content, such as menus and the site's footer.

A box becomes a suspect by its tag, role, name, title or place, and goes only if its kind's rule then agrees. What
holds a <main> or the page's own heading never goes. Last, a page that has lost its point gets that back.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from turbohtml import Element, Text

from crawler.extract.content.boxes import Box, Frame, has_text, size_of
from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.furniture_names import MAX_NAMES_LENGTH, Suspect, suspects_named
from crawler.extract.content.furniture_rules import RULES

_BY_TAG = {
    "nav": Suspect.NAVIGATION,
    "header": Suspect.HEADER,
    "footer": Suspect.FOOTER,
    "aside": Suspect.SIDEBAR,
    "dialog": Suspect.POPUP,
    "form": Suspect.FORM,
}
_BY_ROLE = {
    "navigation": Suspect.NAVIGATION,
    "menubar": Suspect.NAVIGATION,
    "menu": Suspect.MENU,
    "search": Suspect.FORM,
    "banner": Suspect.HEADER,
    "contentinfo": Suspect.FOOTER,
    "complementary": Suspect.SIDEBAR,
    "dialog": Suspect.POPUP,
    "alertdialog": Suspect.POPUP,
}
_NAMED_TAGS = ("div", "section", "ul", "ol", "aside", "form", "footer", "table")
_TITLE = re.compile(
    r"(?i)\s*(?:(?:related|similar|recommended|suggested|popular|recent|trending|more)"
    r" (?:posts|articles|stories|news|content|products|items|threads|topics|reads|for you)"
    r"|related\W*$|you (?:may|might) also|read next|more from|on this page|in this article)"
)

_MAX_SUSPECTS = 2000
_MAX_NESTING = 8  # Of suspects. Each is read whole, so the words in a deep nest would be read again and again.
_LISTS = (Suspect.NAVIGATION, Suspect.MENU, Suspect.LINKS, Suspect.BRANCH)
_WALLS = (Suspect.CONSENT, Suspect.POPUP, Suspect.NEWSLETTER, Suspect.FORM, Suspect.BRANCH)
LOG = None


class _Removal(NamedTuple):
    box: Box
    suspect: Suspect
    gap: Text  # It keeps the words on each side apart, and marks the place.


def remove_furniture(body: Element, classes: ClassNames) -> None:
    landmarks = list(body.iter_elements(("main", "h1", *_BY_TAG)))
    with_roles = body.select("[role]")
    mains = [each for each in landmarks if each.tag == "main"]
    mains += [each for each in with_roles if each.attr("role") == "main"]
    frame = Frame(body, mains, headings=[each for each in landmarks if each.tag == "h1"])

    remover = _Remover(frame)
    for element in landmarks:
        if element.tag in _BY_TAG:
            remover.judge(element, [_BY_TAG[element.tag]])
    for element in with_roles:
        role = element.attr("role") or ""
        if role in _BY_ROLE:
            remover.judge(element, [_BY_ROLE[role]])
    for element, suspects in _named(body):
        remover.judge(element, suspects)
    for element in _titled(frame):
        remover.judge(element, [Suspect.RELATED])
    for element in frame.branches():
        remover.judge(element, [Suspect.BRANCH])

    remover.restore(_lists_that_are_the_content(frame, remover.removals))
    if _is_bare(frame):
        remover.restore([removal for removal in remover.removals if removal.suspect in _WALLS])
    if not has_text(body):
        remover.restore(remover.removals)
    if LOG is not None:
        LOG.extend((r.suspect.name, r.box.element, r.box) for r in remover.removals if r.gap.parent)
    return frame


def _named(body: Element) -> Iterator[tuple[Element, tuple[Suspect, ...]]]:
    for element in list(body.iter_elements(_NAMED_TAGS)):
        names = element.attr("class")
        suspects = suspects_named(names[:MAX_NAMES_LENGTH]) if names else ()
        name = element.attr("id")
        if name:
            by_id = suspects_named(name[:MAX_NAMES_LENGTH])
            if by_id and not _is_section_anchor(element):
                suspects += by_id
        if suspects:
            yield element, suspects


def _is_section_anchor(element: Element) -> bool:
    """Whether its id only repeats its heading, as in a manual's section about cookies or navigation."""
    heading = element.select_one("h1, h2, h3, h4, h5, h6")
    if not heading or heading.parent != element:
        return False
    return _letters(element.attr("id") or "").endswith(_letters(heading.text))


def _letters(text: str) -> str:
    return re.sub(r"[^a-z]", "", text[:MAX_NAMES_LENGTH].lower())


def _titled(frame: Frame) -> Iterator[Element]:
    for heading in list(frame.body.iter_elements(("h2", "h3", "h4", "h5")))[-30:]:
        if not _TITLE.match(heading.text):
            continue
        title = heading.text.strip()
        for box in heading.ancestors:
            if box in frame.spine or next(box.stripped_strings, "")[:5] != title[:5]:
                break
            if len(box.select("a[href]")) >= 2:
                yield box
                break


class _Remover:
    """Removes suspects from one page, in a way that can be undone."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._judged: set[Element] = set()
        self.removals: list[_Removal] = []

    def judge(self, element: Element, suspects: Iterable[Suspect]) -> None:
        if element in self._frame.spine or len(self._judged) >= _MAX_SUSPECTS:
            return
        if not element.closest("body") or not has_text(element):
            return
        box = Box(element, self._frame)
        self._judged.add(element)
        if len(box.path & self._judged) > _MAX_NESTING:
            return
        for suspect in suspects:
            if RULES[suspect](box):
                gap = Text(" ")
                element.replace_with(gap)
                self.removals.append(_Removal(box, suspect, gap))
                return

    def restore(self, removals: list[_Removal]) -> None:
        for removal in removals:
            if removal.gap.parent:
                removal.gap.replace_with(removal.box.element)


def _lists_that_are_the_content(frame: Frame, removals: list[_Removal]) -> list[_Removal]:
    """The lists of links under the heading of an index or a sitemap, which say more than the rest of it."""
    lists = [removal for removal in removals if removal.suspect in _LISTS and _may_be_content(removal.box)]
    size = sum(removal.box.size for removal in lists)
    if not size or frame.is_content_longer_than(size if frame.mains else size // 3):
        return []
    return lists


def _may_be_content(box: Box) -> bool:
    if not (box.is_in_main if box.frame.mains else box.frame.heading) or box.is_before_heading:
        return False
    element = box.element
    suspects = suspects_named(
        f"{element.attr('class')} {element.attr('id')} {element.attr('aria-label')}"[:MAX_NAMES_LENGTH]
    )
    if any(suspect not in (*_LISTS, Suspect.CONTENTS) for suspect in suspects):
        return False
    return len(element.select("a[href]:not([href^='#'])")) >= 3


def _is_bare(frame: Frame) -> bool:
    """Whether no more is left than a heading or a logo."""
    if has_text(frame.body, 200):
        return False
    heading = size_of(frame.heading) if frame.heading else 0
    if size_of(frame.body) - heading >= 40:
        return False
    return not any(map(has_text, frame.body.select("p, li, td, dd, pre")))
