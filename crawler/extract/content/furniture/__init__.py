"""Remove what is plainly no content, such as menus and the site's footer.

A box becomes a suspect by its tag, role, name, title or place, and goes only if the rule for its kind agrees. What
holds a <main> or the page's own heading never goes. Last, a page that has lost its whole point gets that back.

    names.py     The kinds of furniture, and the tags, roles, names and titles that suggest each.
    suspects.py  Find the suspects.
    copies.py    Find those that only repeat another box.
    rules.py     Judge them.
    evidence.py  The signs of content that speak for them.
    boxes.py     The measures that they are judged by.
"""

from typing import NamedTuple

from turbohtml import Element

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.furniture.boxes import Box, Frame, is_as_long_as, size_of
from crawler.extract.content.furniture.names import Suspect, suspects_named
from crawler.extract.content.furniture.rules import is_furniture
from crawler.extract.content.furniture.suspects import find_suspects
from crawler.extract.content.nodes import has_text

_MAX_SUSPECTS = 2000
_MAX_NESTING = 8  # Each suspect is read whole, so the words in a deep nest of them would be read again and again.
_MAX_LOGO = 40  # Characters.

_MENUS = {Suspect.NAVIGATION, Suspect.MENU, Suspect.CONTENTS, Suspect.BRANCH}
_ANY_LISTS = _MENUS | {Suspect.RELATED, Suspect.SIDEBAR}
_NEVER_CONTENT = {Suspect.CONTROLS, Suspect.BUTTONS, Suspect.HEADER, Suspect.FOOTER}
_WALLS = {Suspect.CONSENT, Suspect.POPUP, Suspect.NEWSLETTER, Suspect.FORM, Suspect.BRANCH}


class _Removal(NamedTuple):
    box: Box
    suspect: Suspect


def remove_furniture(body: Element, classes: ClassNames) -> None:
    frame = Frame(body)
    removals = _remove_suspects(frame, classes)
    lists = [removal for removal in removals if removal.suspect in _ANY_LISTS and _may_be_content(removal.box)]
    if lists:
        # Without a <main>, a list may well be the site's menu, so it must outweigh the rest by far.
        _restore(_outweighing_the_rest(frame, lists, _MENUS, times=1 if frame.mains else 3))
        _restore(_outweighing_the_rest(frame, lists, {Suspect.RELATED}, times=6))
        _restore(_outweighing_the_rest(frame, lists, {Suspect.SIDEBAR}, times=15))
    if _is_bare(frame):
        _restore([removal for removal in removals if removal.suspect in _WALLS])
        if not has_text(body):
            _restore(removals)


def _remove_suspects(frame: Frame, classes: ClassNames) -> list[_Removal]:
    removals: list[_Removal] = []
    spared: set[Element] = set()
    for element, suspects in find_suspects(frame, classes):
        is_removed = element.closest("body") is None
        if is_removed or element in frame.spine or not has_text(element):
            continue
        if len(spared) + len(removals) > _MAX_SUSPECTS:
            break
        if len(spared) > _MAX_NESTING and len(spared.intersection(element.ancestors)) > _MAX_NESTING:
            continue
        box = Box(element, frame)
        for suspect in suspects:
            if is_furniture(box, suspect):
                box.remove()
                removals.append(_Removal(box, suspect))
                break
        else:
            spared.add(element)
    return removals


def _restore(removals: list[_Removal]) -> None:
    for removal in removals:
        removal.box.restore()


def _outweighing_the_rest(frame: Frame, removals: list[_Removal], kinds: set[Suspect], *, times: int) -> list[_Removal]:
    """Under the heading of an index, a category or a sitemap, the links are the content."""
    lists = [removal for removal in removals if removal.suspect in kinds]
    if not lists or frame.has_more_content_than(sum(removal.box.size for removal in lists) / times):
        return []
    return lists


def _may_be_content(box: Box) -> bool:
    frame = box.frame
    if box.element.tag == "aside" or not (box.is_in_main if frame.mains else frame.heading) or box.is_before_heading:
        return False
    names = " ".join(box.element.attr(name) or "" for name in ("class", "id", "aria-label"))
    if not _NEVER_CONTENT.isdisjoint(suspects_named(names)):
        return False
    return len(box.element.select("a[href]:not([href^='#'])")) >= 3


def _is_bare(frame: Frame) -> bool:
    """Whether no more is left than a heading and a logo, as when a wall that asks for consent has been removed."""
    heading = size_of(frame.heading) if frame.heading else 0
    if is_as_long_as(frame.body, heading + _MAX_LOGO):
        return False
    return not any(map(has_text, frame.body.select("p, li, td, dd, pre")))
