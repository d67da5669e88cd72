"""What a page says about itself in <title>, <meta>, <link> and <base>, wherever in the page those stand."""

from turbohtml import Document, Element, Namespace

from crawler.core.options import AGENT_TOKEN
from crawler.extract.anchors import Anchor, labelled_anchor

_ADDRESS_ATTRIBUTES = {"area": "href", "iframe": "src", "frame": "src", "link": "href"}
# Some listings have no way onward but a <link>.
_OTHER_LINKS = ("area", "iframe", "frame", "link[rel~=next i], link[rel~=prev i]")
_FEED_TYPES = ("application/rss+xml", "application/atom+xml")
_MAX_FEEDS = 10


class Head:
    """A page's metadata, as it is written. Of two titles, bases, descriptions or canonical links, the first counts.

    It also has the links that are not <a> elements, up to `max_anchors` of them.
    """

    def __init__(self, document: Document, *, agent: str, max_anchors: int) -> None:
        self.title: str | None = None
        self.description: str | None = None
        self.robots: list[str] = []  # The content of each robots meta tag that is meant for us.

        # A document's selector for one tag needs no walk, so many of those are cheaper than one for all.
        if title := _first(document, "title"):
            self.title = title.text
        self.language = document.root.attr("lang") if document.root else None
        self.base = _href_of(_first(document, "base[href]"))
        self.canonical = _canonical_of(document)
        self.feeds = _feeds_of(document)
        self.anchors = _other_anchors(document, max_anchors)
        # Only then is it worth searching the tree for a refresh.
        self.may_refresh = _first(document, "meta[http-equiv*=refresh i]") is not None
        self._read_named_metas(document, robots_names=("robots", AGENT_TOKEN, agent))

    def _read_named_metas(self, document: Document, *, robots_names: tuple[str, ...]) -> None:
        for meta in document.select("meta[name]"):
            name = (meta.attr("name") or "").strip().lower()
            if name in robots_names and is_the_pages_own(meta):
                self.robots.append(meta.attr("content") or "")
            elif name == "description" and self.description is None and is_the_pages_own(meta):
                self.description = meta.attr("content") or ""


def _first(document: Document, selector: str) -> Element | None:
    return next(filter(is_the_pages_own, document.select(selector)), None)


def is_the_pages_own(element: Element) -> bool:
    """The <title> of an SVG icon, for one, is not."""
    return element.namespace is Namespace.HTML and not element.closest("template")


def _href_of(element: Element | None) -> str | None:
    return element.attr("href") if element else None


def _is_feed(link: Element) -> bool:
    return link.attr("type") in _FEED_TYPES


def _canonical_of(document: Document) -> str | None:
    for link in document.select("link[rel~=canonical i]"):
        if link.attr("href") and is_the_pages_own(link) and not _is_feed(link):
            return link.attr("href")
    return None


def _feeds_of(document: Document) -> list[str]:
    feeds = filter(_is_feed, document.select("link[type$=xml]"))
    return list(filter(None, map(_href_of, feeds)))[:_MAX_FEEDS]


def _leads_onward(link: Element) -> bool:
    return is_the_pages_own(link) and not _is_feed(link) and not link.matches("[rel~=canonical i]")


def _other_anchors(document: Document, most: int) -> list[Anchor]:
    kinds = ", ".join(filter(document.select_one, _OTHER_LINKS))  # Few pages have two kinds, which take a walk.
    if not kinds:
        return []
    anchors: list[Anchor] = []
    for element in document.select(kinds):
        if len(anchors) >= most:
            break
        if element.tag == "link" and not _leads_onward(element):
            continue
        if href := element.attr(_ADDRESS_ATTRIBUTES[element.tag]):
            anchors.append(labelled_anchor(href, element))
    return anchors
