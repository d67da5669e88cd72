"""What a page says about itself in <title>, <meta>, <link> and <base>, wherever in the page those stand."""

from turbohtml import Document, Element, Namespace

from crawler.core.options import AGENT_TOKEN
from crawler.extract.anchors import Anchor, labelled_anchor

_TAGS = ("area", "iframe", "frame", "base", "meta", "link", "title", "html")
_LINK_ATTRIBUTES = {"area": "href", "iframe": "src", "frame": "src"}
_FEED_TYPES = ("application/rss+xml", "application/atom+xml")
_MAX_FEEDS = 10


class Head:
    """A page's metadata, as it is written. Of two titles, bases, descriptions or canonical links, the first counts.

    The same pass over the tree collects the links that are not <a> elements, up to `max_anchors` of them.
    """

    def __init__(self, document: Document, *, agent: str, max_anchors: int) -> None:
        self.title: str | None = None
        self.description: str | None = None
        self.language: str | None = None
        self.base: str | None = None
        self.canonical: str | None = None
        self.robots: list[str] = []  # The content of each robots meta tag that is meant for us.
        self.feeds: list[str] = []
        self.anchors: list[Anchor] = []
        self.may_refresh = False  # Only then is it worth searching the tree for a refresh.

        self._robots_names = ("robots", AGENT_TOKEN, agent)
        self._max_anchors = max_anchors
        self._read(document)

    def _read(self, document: Document) -> None:
        for element in document.iter_elements(_TAGS):
            tag = element.tag
            if tag in _LINK_ATTRIBUTES:
                self._add_anchor(element.attr(_LINK_ATTRIBUTES[tag]), element)
            elif tag == "link" and element.attr("type") in _FEED_TYPES:
                self._add_feed(element.attr("href"))
            elif element.namespace is not Namespace.HTML or element.closest("template"):
                continue  # Such as the <title> of an SVG icon.
            elif tag == "meta":
                self._read_meta(element)
            elif tag == "link":
                self._read_link(element)
            elif tag == "html":
                self.language = element.attr("lang")
            elif tag == "title" and self.title is None:
                self.title = element.text
            elif tag == "base" and self.base is None:
                self.base = element.attr("href")

    def _read_meta(self, meta: Element) -> None:
        name = (meta.attr("name") or "").strip().lower()
        if name in self._robots_names:
            self.robots.append(meta.attr("content") or "")
        elif name == "description":
            if self.description is None:
                self.description = meta.attr("content") or ""
        elif meta.attr("http-equiv"):
            self.may_refresh = True

    def _read_link(self, link: Element) -> None:
        href = link.attr("href")
        if not href:
            return
        relations = (link.attr("rel") or "").lower().split()
        if "canonical" in relations:
            self.canonical = self.canonical or href
        elif "next" in relations or "prev" in relations:  # Some listings have no other way onward.
            self._add_anchor(href, link)

    def _add_anchor(self, href: str | None, element: Element) -> None:
        if href and len(self.anchors) < self._max_anchors:
            self.anchors.append(labelled_anchor(href, element))

    def _add_feed(self, href: str | None) -> None:
        if href and len(self.feeds) < _MAX_FEEDS:
            self.feeds.append(href)
