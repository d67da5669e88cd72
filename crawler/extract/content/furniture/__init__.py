"""Remove what is plainly no content, such as menus and the site's footer.

A box becomes a suspect by its tag, role, name, title or place, and goes only if the rule for its kind agrees. What
holds a <main> or the page's own heading never goes. Last, a page that has lost its whole point gets that back.
"""

from typing import NamedTuple

from turbohtml import Element, Text

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.furniture.boxes import Box, Frame, has_text, is_as_long_as, size_of
from crawler.extract.content.furniture.names import Suspect, suspects_named
from crawler.extract.content.furniture.rules import RULES
from crawler.extract.content.furniture.suspects import find_suspects

_MAX_SUSPECTS = 2000
_MAX_NESTING = 8  # Each suspect is read whole, so the words in a deep nest of them would be read again and again.
_MAX_LOGO = 40  # Characters.

_LISTS = {Suspect.NAVIGATION, Suspect.MENU, Suspect.CONTENTS, Suspect.BRANCH}
_SIDE_LISTS = {Suspect.SIDEBAR, Suspect.RELATED}
_NEVER_CONTENT = {Suspect.CONTROLS, Suspect.HEADER, Suspect.FOOTER}
_WALLS = {Suspect.CONSENT, Suspect.POPUP, Suspect.NEWSLETTER, Suspect.FORM, Suspect.BRANCH}


class _Removal(NamedTuple):
    box: Box
    suspect: Suspect
    gap: Text  # It marks the place, and keeps the words on each side apart.


def remove_furniture(body: Element, classes: ClassNames) -> None:
    frame = Frame(body)
    removals = _remove_suspects(frame, classes)
    # Without a <main>, a list may well be the site's menu, so it must outweigh the rest by far.
    _restore(_lists_that_outweigh_the_rest(frame, removals, _LISTS, times=1 if frame.mains else 3))
    _restore(_lists_that_outweigh_the_rest(frame, removals, _SIDE_LISTS, times=15))
    if _is_bare(frame):
        _restore([removal for removal in removals if removal.suspect in _WALLS])
        if not has_text(body):
            _restore(removals)


def _remove_suspects(frame: Frame, classes: ClassNames) -> list[_Removal]:
    removals = []
    judged: set[Element] = set()
    for element, suspects in find_suspects(frame, classes):
        is_removed = element.closest("body") is None
        if is_removed or element in frame.spine or not has_text(element):
            continue
        judged.add(element)
        if len(judged) > _MAX_SUSPECTS:
            break
        box = Box(element, frame)
        if len(box.path & judged) > _MAX_NESTING:
            continue
        for suspect in suspects:
            if RULES[suspect](box):
                gap = Text(" ")
                element.replace_with(gap)
                frame.pruned |= box.path
                removals.append(_Removal(box, suspect, gap))
                break
    return removals


def _restore(removals: list[_Removal]) -> None:
    for removal in removals:
        if removal.gap.parent is not None:
            removal.gap.replace_with(removal.box.element)


def _lists_that_outweigh_the_rest(
    frame: Frame, removals: list[_Removal], kinds: set[Suspect], *, times: int
) -> list[_Removal]:
    """Under the heading of an index, a category or a sitemap, the links are the content."""
    lists = [removal for removal in removals if removal.suspect in kinds and _may_be_content(removal.box)]
    if not lists or frame.has_more_content_than(sum(removal.box.size for removal in lists) / times):
        return []
    return lists


def _may_be_content(box: Box) -> bool:
    is_in_content = box.is_in_main if box.frame.mains else box.frame.heading is not None
    if not is_in_content or box.is_before_heading or box.element.tag == "aside":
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
