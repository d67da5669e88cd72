"""Find the links on a front page that may lead to stories, each judged alone. `headlines` chooses among them."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from turbohtml import Document, Element, Node

from crawler.extract.surroundings import SurroundingsCache
from crawler.extract.titles import HEADINGS, size_of, title_of
from crawler.rules.normaliser import Normaliser
from crawler.rules.urls import domain_of, is_file, is_web, origin_of, resolve

_LINKS = 'a[href]:not([href^="#"], [rel~=sponsored], [rel~=author], [rel~=tag])'
_NAVIGATION = "nav, footer, template, [hidden], [role=navigation], [role=menu], [role=contentinfo], [role=dialog]"
_TITLE_CLASSES = "[class*=headline i], [class*=title i]"

_LISTING_PATH = re.compile(
    r"(?i)/(?:(?:tags?|topics?|authors?|profiles?|users?|sponsored|newsletters?|account|cdn-cgi)/"
    r"|category/[^/]+/?$|page/\d+/?$"
    r"|(?:subscribe|subscriptions?|newsletters?|log-?in|sign-?(?:in|up)|register|privacy(?:-policy)?|terms|search)"
    r"/?(?:$|\?))"
)
_STORY_PATH = re.compile(r"\d{4}|[^/-]-[^/-]+-[^/-]")  # It has a year, an id, or a slug of three words.
# Thai, Lao, Burmese, Khmer, kana and Han, which put no spaces between words.
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")

# In letters.
_SHORTEST_TITLE = 8
_LONG_TITLE = 20
_LONGEST_TITLE = 400
_PROSE_MARGIN = 20  # A paragraph is prose if it has this much more than twice its link's text.

_WORDS_OF_LONG_TITLE = 4  # One fewer will do if the address looks like a story's.

# Limits on the work for one page.
_MAX_ELEMENTS = 5000
_MAX_CHARACTERS = 5_000_000
_MAX_URL_LENGTH = 2000
_MAX_CLASS_LENGTH = 200
_MAX_LINKS_IN_BOX = 4
_MAX_HEADINGS_IN_LINK = 3

_normalise = Normaliser()


class TitleSource(IntEnum):
    """Where a title comes from. Of two titles for one story, the one from the higher source is used."""

    CARD = 0  # A heading beside the link.
    LINK = 1  # The link's text.
    HEADING = 2  # A heading in or around the link.


class _Box(NamedTuple):
    """The element that a link stands in."""

    tag_and_class: str
    has_title_class: bool


class LinkStyle(NamedTuple):
    """How a link is marked up. The links of one list have the same style."""

    source: TitleSource
    link_class: str | None
    parent: _Box


class StoryLink(NamedTuple):
    """A link that may lead to a story."""

    title: str
    url: str
    source: TitleSource
    style: LinkStyle
    is_sure: bool  # Its title and address are enough, whatever the links beside it are.
    is_promo: bool
    is_external: bool


class _Target(NamedTuple):
    url: str
    has_story_path: bool
    is_external: bool


class StoryLinkFinder:
    """Finds one page's story links. What it learns of an element is kept, so the work is in proportion to the page."""

    def __init__(self, document: Document, url: str, base: str) -> None:
        self._document = document
        self._characters_left = _MAX_CHARACTERS
        self._surroundings = SurroundingsCache()
        self._paragraph_lengths: dict[Element, int] = {}
        self._box_of = cache(_box_of)
        self._target_of = cache(partial(_target_of, base=base, page_url=url, domain=domain_of(origin_of(url))))

    def find(self) -> Iterator[StoryLink]:
        headings = self._document.select(HEADINGS)[:_MAX_ELEMENTS]
        card_headings = self._card_headings(headings)
        title_links = self._title_links(headings)
        for link in self._document.select(_LINKS)[:_MAX_ELEMENTS]:
            if self._characters_left < 0:
                return
            yield from self._examine(link, is_title_link=link in title_links, card_heading=card_headings.get(link))

    def _examine(self, link: Element, *, is_title_link: bool, card_heading: Element | None) -> Iterator[StoryLink]:
        """The link under its own title, and under its card's, where those could be a story's."""
        text = link.text.strip()
        self._characters_left -= len(text)
        if not is_title_link and not card_heading and _is_plainly_no_story(link, text):
            return
        if self._is_in_prose(link, text) or link.closest(_NAVIGATION):
            return

        titles = [self._own_title(link, is_title_link=is_title_link)]
        if card_heading:
            titles.append((title_of(card_heading), TitleSource.CARD))
        for title, source in titles:
            story_link = self._story_link(link, title, source)
            if story_link:
                yield story_link

    def _title_links(self, headings: list[Element]) -> set[Element]:
        """The links around a heading or an element with a title's class, and the first few links inside one."""
        links: set[Element] = set()
        for title in headings + self._document.select(_TITLE_CLASSES)[:_MAX_ELEMENTS]:
            enclosing = title.closest("a")
            if enclosing:
                links.add(enclosing)
            links.update(islice(title.iter_elements("a"), _MAX_LINKS_IN_BOX))
        return links

    def _card_headings(self, headings: list[Element]) -> dict[Element, Element]:
        """The heading beside each card's link. A card is a box that has one heading and leads to one place."""
        unlinked = [heading for heading in headings if heading.tag != "h1" and not _is_linked(heading)]
        if not unlinked:
            return {}
        headings_in_box: Counter[Element] = Counter()
        for heading in headings:
            headings_in_box.update(_boxes_around(heading))

        card_headings = {}
        for heading in unlinked:
            link = _card_link(heading, headings_in_box)
            if link:
                card_headings[link] = heading
                self._characters_left -= len(heading.text)
            if self._characters_left < 0:
                break
        return card_headings

    def _is_in_prose(self, link: Element, text: str) -> bool:
        paragraph = link.closest("p")
        if paragraph is None:
            return False
        if paragraph not in self._paragraph_lengths:
            length = len(paragraph.text.strip())
            self._characters_left -= length
            is_list = paragraph.select_one("br") is not None
            self._paragraph_lengths[paragraph] = 0 if is_list else length
        is_small_part = self._paragraph_lengths[paragraph] > 2 * len(text) + _PROSE_MARGIN
        return is_small_part and not link.matches(_TITLE_CLASSES)

    def _own_title(self, link: Element, *, is_title_link: bool) -> tuple[str, TitleSource]:
        if is_title_link:
            title, source = self._marked_title(link)
        else:
            title = title_of(link)
            source = TitleSource.LINK
        if not title:
            title = " ".join((link.attr("aria-label") or "").split())
        return title, source

    def _marked_title(self, link: Element) -> tuple[str, TitleSource]:
        """The title of a link that is in or around a heading, or an element with a title's class."""
        headings = link.select(HEADINGS)[:_MAX_HEADINGS_IN_LINK]
        if headings:  # The shorter ones name a section.
            return max(map(title_of, headings), key=len), TitleSource.HEADING

        title_element = link.select_one(_TITLE_CLASSES)
        title = title_of(title_element) if title_element else ""
        if title:
            return title, TitleSource.HEADING

        if self._box_of(link.parent).has_title_class or link.matches(_TITLE_CLASSES) or link.closest(HEADINGS):
            return title_of(link), TitleSource.HEADING
        return title_of(link), TitleSource.LINK

    def _story_link(self, link: Element, title: str, source: TitleSource) -> StoryLink | None:
        """None if the title, the address or the surroundings rule a story out."""
        if len(title) > _LONGEST_TITLE or size_of(title) < _SHORTEST_TITLE:
            return None
        target = self._target_of(_href_of(link))
        if not target:
            return None

        is_heading = source != TitleSource.LINK
        is_long = size_of(title) >= _LONG_TITLE and (is_heading or _has_enough_words(title, target))
        if not (is_long or is_heading or target.has_story_path):
            return None
        surroundings = self._surroundings.of(link)
        if surroundings.is_boilerplate:
            return None

        return StoryLink(
            title=title,
            url=target.url,
            source=source,
            style=LinkStyle(source, link.attr("class"), self._box_of(link.parent)),
            is_sure=is_long or (is_heading and target.has_story_path),
            is_promo=surroundings.is_promo,
            is_external=target.is_external,
        )


def _href_of(link: Element) -> str:
    """Without its fragment."""
    return (link.attr("href") or "").partition("#")[0]


def _is_plainly_no_story(link: Element, text: str) -> bool:
    """A quick test that passes over most of a page's links."""
    if not text or not text.isascii():  # An empty link may have a label, and other scripts are measured otherwise.
        return False
    if len(text) >= _LONG_TITLE and len(text.split(maxsplit=_WORDS_OF_LONG_TITLE)) >= _WORDS_OF_LONG_TITLE:
        return False
    return len(text) < _SHORTEST_TITLE or not _STORY_PATH.search(_href_of(link))


def _has_enough_words(title: str, target: _Target) -> bool:
    words = title.count(" ") + 1
    needed = _WORDS_OF_LONG_TITLE - 1 if target.has_story_path else _WORDS_OF_LONG_TITLE
    return words >= needed or bool(_UNSPACED_SCRIPT.search(title))


def _is_linked(heading: Element) -> bool:
    return bool(heading.select_one("a[href]") or heading.closest("a"))


def _boxes_around(heading: Element) -> list[Element]:
    """Its parent and its grandparent."""
    return [node for node in islice(heading.ancestors, 2) if isinstance(node, Element)]


def _card_link(heading: Element, headings_in_box: Counter[Element]) -> Element | None:
    """The first link of the card that the heading belongs to, if it belongs to one."""
    for box in _boxes_around(heading):
        if headings_in_box[box] != 1:
            continue
        links = list(islice(box.iter_elements("a"), _MAX_LINKS_IN_BOX))
        if len(set(map(_href_of, links))) == 1:
            return links[0]
    return None


def _target_of(href: str, *, base: str, page_url: str, domain: str) -> _Target | None:
    """Where a link leads, or None if there can be no story there."""
    url = resolve(base, href)
    if not url or len(url) > _MAX_URL_LENGTH or not is_web(url):
        return None
    url = _normalise(url)
    if url == page_url:
        return None

    origin = origin_of(url)
    path = url[len(origin) :]
    is_external = domain_of(origin) != domain
    if not is_external and (path == "/" or is_file(url) or _LISTING_PATH.search(path)):
        return None
    return _Target(url, has_story_path=bool(_STORY_PATH.search(path)), is_external=is_external)


def _box_of(node: Node | None) -> _Box:
    if not isinstance(node, Element):
        return _Box("", has_title_class=False)
    classes = (node.attr("class") or "")[:_MAX_CLASS_LENGTH]
    return _Box(f"{node.tag}.{classes}", has_title_class=node.matches(_TITLE_CLASSES))
