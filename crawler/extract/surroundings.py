"""Tell whether a link lies in a menu, an advertisement or the like, by the names of the elements around it."""

import re
from typing import NamedTuple

from turbohtml import Element

# Markup is written in English nearly everywhere.
_BOILERPLATE_NAME = re.compile(
    r"(?i)(?<![a-z])(?:ads?|advert\w*|sponsor\w*|paid[-_]?(?:post|content)|promoted|promotions?|outbrain|taboola"
    r"|newsletters?|subscribe|subscriptions?|signup|nav|navbar|navigation|menu|breadcrumbs?|cookies?|consent|social"
    r"|share|pagination|site-footer|masthead|byline|tags)(?![a-z])"
)
# Classes that give a post's subject or the state of the page, and not what the element is.
_INCIDENTAL_NAME = re.compile(
    r"(?i)(?<![a-z])(?:category|tag|topic|has|with|no)-\S+|-(?:open|closed|enabled|disabled|free)\b"
)
_PROMO_NAME = re.compile(r"(?i)(?<![a-z])promos?(?![a-z])")
_MAX_NAMES_LENGTH = 1000

_STORY_BOXES = "article, section, main, li, .post, [class*=card i]"  # A <header> in one of these is not the site's.
_MAIN_CONTENT = "main, [role=main], article + article"


class Surroundings(NamedTuple):
    """What an element lies in."""

    is_boilerplate: bool = False
    is_promo: bool = False  # Something around it is called a promo, which may or may not mean an advertisement.


class SurroundingsCache:
    """The surroundings of one page's elements. Each is judged once, so that the work is in proportion to the page."""

    def __init__(self) -> None:
        self._known: dict[Element, Surroundings] = {}

    def of(self, element: Element) -> Surroundings:
        unjudged = []
        while element not in self._known and element.tag not in ("body", "main"):
            unjudged.append(element)
            parent = element.parent
            if not isinstance(parent, Element):
                break
            element = parent

        surroundings = self._known.get(element, Surroundings())
        for inner in reversed(unjudged):
            surroundings = _judge(inner, outer=surroundings)
            self._known[inner] = surroundings
        return surroundings


def _judge(element: Element, *, outer: Surroundings) -> Surroundings:
    names = f"{element.attr('class') or ''} {element.attr('id') or ''}"[:_MAX_NAMES_LENGTH]
    return Surroundings(
        is_boilerplate=outer.is_boilerplate or _is_boilerplate(element, names),
        is_promo=outer.is_promo or bool(_PROMO_NAME.search(names)),
    )


def _is_boilerplate(element: Element, names: str) -> bool:
    is_site_header = element.tag == "header" and not element.closest(_STORY_BOXES)
    if not is_site_header and not _has_boilerplate_name(names):
        return False
    return not element.select_one(_MAIN_CONTENT)  # It may be wrapped around the stories.


def _has_boilerplate_name(names: str) -> bool:
    if not _BOILERPLATE_NAME.search(names):  # One search settles nearly every element.
        return False
    return any(_BOILERPLATE_NAME.search(name) and not _INCIDENTAL_NAME.search(name) for name in names.split())
