"""A front page's stories. They are told by their place, length and address, and not by the words of any language."""

import copy
import re
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from turbohtml import Document, Element

from crawler.core.extracts import Headline
from crawler.extract.selectors import line_of
from crawler.rules.urls import Normaliser, domain_of, is_file, is_web, origin_of, resolve

FEW = 5
HEADINGS = "h1, h2, h3, h4, h5, h6, [role=heading]"
_MOST_LINKS, _MOST_CHARACTERS, _LONGEST_URL = 5000, 5_000_000, 2000
_LINKS = 'a[href]:not([href^="#"], [rel~=sponsored], [rel~=author], [rel~=tag])'
_FURNITURE = "nav, footer, template, [hidden], [role=navigation], [role=menu], [role=contentinfo], [role=dialog]"
_TITLES = "[class*=headline i], [class*=title i]"
_ASIDES = "time, svg, [class*=visually i], .sr-only, .screen-reader-text"
# Markup is written in English nearly everywhere.
_SIDESHOW = re.compile(
    r"(?i)(?<![a-z])(?:ads?|advert\w*|sponsor\w*|paid[-_]?(?:post|content)|promoted|promotions?|outbrain|taboola"
    r"|newsletters?|subscribe|subscriptions?|signup|nav|navbar|navigation|menu|breadcrumbs?|cookies?|consent|social"
    r"|share|pagination|site-footer|masthead|byline|tags)(?![a-z])"
)
# Classes that give a post's subject or the state of the page, and not what the element is.
_INCIDENTAL = re.compile(
    r"(?i)(?<![a-z])(?:category|tag|topic|has|with|no)-\S+|-(?:open|closed|enabled|disabled|free)\b"
)
_PROMO = re.compile(r"(?i)(?<![a-z])promos?(?![a-z])")
_LISTING = re.compile(
    r"(?i)/(?:(?:tags?|topics?|authors?|profiles?|users?|sponsored|newsletters?|account|cdn-cgi)/"
    r"|category/[^/]+/?$|page/\d+/?$"
    r"|(?:subscribe|subscriptions?|newsletters?|log-?in|sign-?(?:in|up)|register|privacy(?:-policy)?|terms|search)/?(?:$|\?))"
)
_STORY = re.compile(r"\d{4}|[^/-]-[^/-]+-[^/-]")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_DENSE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")  # One of these says as much as two or three letters.
_normalise = Normaliser()


class _Source(IntEnum):
    """Where a title comes from. The higher is believed."""

    CARD = 0
    LINK = 1
    HEADING = 2


class _Candidate(NamedTuple):
    title: str
    url: str
    source: _Source
    look: object  # The same for the links of one list.
    is_sure: bool
    is_promo: bool
    is_outside: bool


def headlines_of(document: Document, url: str, base: str) -> list[Headline]:
    found = list(_Front(document, url, base).candidates())
    uses = Counter(title for title, _ in {(each.title, each.url) for each in found})
    found = [each for each in found if uses[each.title] <= 2]  # Any other is a label, such as "Read the whole story".
    # A short title is believed in a list of long ones.
    alike, sure = Counter(each.look for each in found), Counter(each.look for each in found if each.is_sure)
    found = [each for each in found if each.is_sure or sure[each.look] >= max(2, alike[each.look] / 3)]
    # Some papers call every story a promo, and an aggregator's stories are all elsewhere.
    for trait in ("is_promo", "is_outside"):
        if 2 * sum(getattr(each, trait) for each in found) < len(found) + 1:
            found = [each for each in found if not getattr(each, trait)]
    best: dict[str, _Candidate] = {}
    for each in found:
        if each.url not in best or each.source > best[each.url].source:
            best[each.url] = each
    titles: dict[str, Headline] = {}
    for each in best.values():
        titles.setdefault(each.title.casefold(), Headline(title=each.title, url=each.url))
    return list(titles.values())


def size_of(text: str) -> int:
    """About as many letters as it would take in English."""
    return len(text) + (0 if text.isascii() else 3 * len(_DENSE.findall(text)) // 2)


def title_of(element: Element) -> str:
    """Less its date, its icons and what is only for screen readers, unless that is all of it."""
    title = line_of(copy.deepcopy(element).remove(_ASIDES)) if element.select_one(_ASIDES) else ""
    return (title or line_of(element)).replace("\xad", "")


class _Front:
    """What is learnt of an element is kept, so that the work is in proportion to the page."""

    def __init__(self, document: Document, url: str, base: str) -> None:
        self._document = document
        self._verdicts: dict[Element, tuple[bool, bool]] = {}
        self._paragraphs: dict[Element, int] = {}
        self._look, self._place = cache(_look_of), cache(partial(_place_of, url, domain_of(origin_of(url)), base))
        self._room = _MOST_CHARACTERS

    def candidates(self) -> Iterator[_Candidate]:
        headings = self._document.select(HEADINGS)[:_MOST_LINKS]
        cards, titled = self._cards(headings), self._titled(headings)
        for anchor in self._document.select(_LINKS)[:_MOST_LINKS]:
            if self._room < 0:
                return
            self._room -= len(text := anchor.text.strip())
            is_titled, card = anchor in titled, cards.get(anchor)
            if not (is_titled or card) and _is_scant(anchor, text):
                continue
            if self._is_in_prose(anchor, text) or anchor.closest(_FURNITURE):
                continue
            title, source = self._title(anchor) if is_titled else (title_of(anchor), _Source.LINK)
            if found := self._candidate(anchor, title or " ".join((anchor.attr("aria-label") or "").split()), source):
                yield found
            if card and (found := self._candidate(anchor, title_of(card), _Source.CARD)):
                yield found

    def _titled(self, headings: list[Element]) -> set[Element | None]:
        """The links in or around a heading or a title, and some more."""
        marked = headings + self._document.select(_TITLES)[:_MOST_LINKS]
        return {link for each in marked for link in (each.closest("a"), *islice(each.iter_elements("a"), 4))}

    def _title(self, anchor: Element) -> tuple[str, _Source]:
        if inner := anchor.select(HEADINGS):  # The shorter ones name a section.
            return max(map(title_of, inner[:3]), key=len), _Source.HEADING
        if (named := anchor.select_one(_TITLES)) and (title := title_of(named)):
            return title, _Source.HEADING
        is_heading = self._look(anchor.parent)[1] or anchor.matches(_TITLES) or anchor.closest(HEADINGS)
        return title_of(anchor), _Source.HEADING if is_heading else _Source.LINK

    def _candidate(self, anchor: Element, title: str, source: _Source) -> _Candidate | None:
        if len(title) > 400 or (size := size_of(title)) < 8:
            return None
        if not (place := self._place((anchor.attr("href") or "").partition("#")[0])):
            return None
        (target, is_story, is_outside), is_heading = place, source != _Source.LINK
        is_long = size >= 20 and (is_heading or title.count(" ") >= 3 - is_story or bool(_UNSPACED.search(title)))
        if not (is_long or is_story or is_heading):
            return None
        is_sideshow, is_promo = self._surroundings(anchor)
        look = source, anchor.attr("class"), self._look(anchor.parent)
        is_sure = is_long or (is_heading and is_story)
        return None if is_sideshow else _Candidate(title, target, source, look, is_sure, is_promo, is_outside)

    def _cards(self, headings: list[Element]) -> dict[Element, Element]:
        """By link, the heading beside it, where a box has one heading and leads to one place."""
        bare = [each for each in headings if not (each.tag == "h1" or each.select_one("a[href]") or each.closest("a"))]
        if not bare:
            return {}
        boxes = {each: [box for box in islice(each.ancestors, 2) if isinstance(box, Element)] for each in headings}
        counts, cards = Counter(box for some in boxes.values() for box in some), dict[Element, Element]()
        for heading in bare:
            for box in boxes[heading]:
                links = list(islice(box.iter_elements("a"), 4)) if counts[box] == 1 else []
                if links and len({(link.attr("href") or "").partition("#")[0] for link in links}) == 1:
                    self._room -= len(heading.text)
                    cards[links[0]] = heading
                    break
            if self._room < 0:
                break
        return cards

    def _is_in_prose(self, anchor: Element, text: str) -> bool:
        if (paragraph := anchor.closest("p")) is None:
            return False
        if (size := self._paragraphs.get(paragraph)) is None:
            self._room -= (size := len(paragraph.text.strip()))
            size = self._paragraphs[paragraph] = 0 if paragraph.select_one("br") else size
        return size > 2 * len(text) + 20 and not anchor.matches(_TITLES)

    def _surroundings(self, anchor: Element) -> tuple[bool, bool]:
        """Whether it lies in a menu or an advertisement, and whether in something called a promo."""
        chain, element = list[Element](), anchor
        while element not in self._verdicts and element.tag not in ("body", "main"):
            chain.append(element)
            if not isinstance(parent := element.parent, Element):
                break
            element = parent
        is_sideshow, is_promo = self._verdicts.get(element, (False, False))
        for element in reversed(chain):
            names = f"{element.attr('class') or ''} {element.attr('id') or ''}"[:1000]
            if not is_sideshow and _is_sideshow(element, names):  # Unless it is wrapped around the stories.
                is_sideshow = not element.select_one("main, [role=main], article + article")
            is_promo = is_promo or bool(_PROMO.search(names))
            self._verdicts[element] = is_sideshow, is_promo
        return is_sideshow, is_promo


def _is_sideshow(element: Element, names: str) -> bool:
    if element.tag == "header" and not element.closest("article, section, main, li, .post, [class*=card i]"):
        return True
    return bool(_SIDESHOW.search(names)) and any(
        _SIDESHOW.search(name) and not _INCIDENTAL.search(name) for name in names.split()
    )


def _is_scant(anchor: Element, text: str) -> bool:
    """A quick way to pass over most of the links that are no story's. An empty one may have a label."""
    if not (text and text.isascii()) or (len(text) >= 20 and len(text.split(maxsplit=3)) > 3):
        return False
    return len(text) < 8 or not _STORY.search((anchor.attr("href") or "").partition("#")[0])


def _place_of(url: str, home: str, base: str, href: str) -> tuple[str, bool, bool] | None:
    """Where a link leads, whether that looks like a story, and whether it is outside. None if it can be no story."""
    target = resolve(base, href)
    if not target or len(target) > _LONGEST_URL or not is_web(target) or (target := _normalise(target)) == url:
        return None
    path, is_outside = target[len(origin := origin_of(target)) :], domain_of(origin) != home
    if not is_outside and (path == "/" or is_file(target) or _LISTING.search(path)):
        return None
    return target, bool(_STORY.search(path)), is_outside


def _look_of(node: object) -> tuple[str, bool]:
    """Its tag and class, and whether those make it a title."""
    if not isinstance(node, Element):
        return "", False
    return f"{node.tag}.{(node.attr('class') or '')[:200]}", node.matches(_TITLES)
