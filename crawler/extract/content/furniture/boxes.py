"""Where a page's content lies, and the measures of a box that may be furniture. Each is taken only if it is needed."""

from bisect import bisect
from collections.abc import Iterable
from functools import cached_property, partial
from itertools import accumulate, chain, filterfalse
from operator import le

from turbohtml import Element, Node, Text

from crawler.extract.content.furniture.names import BY_TAG
from crawler.extract.content.nodes import has_text

_MAIN = "main, [role=main]"
_POPUP = "dialog, [role=dialog], [role=alertdialog], [aria-modal=true], .modal, .popup"
_SITE_PARTS = "nav, footer, aside, header:not(article *), [role=banner], #header, .site-header"
_MAX_LANDMARKS = 20
_STORY_SHARE = 0.6  # Of a page's text.
# In characters.
_SHORT_TEXT = 200


def size_of(node: Node) -> int:
    """The characters of its text, less those that only indent the markup."""
    return sum(map(len, node.stripped_strings))


def is_as_long_as(node: Node, characters: float) -> bool:
    """It reads no further than it must, and runs no Python for each piece of text."""
    return any(map(partial(le, characters), accumulate(map(len, node.stripped_strings))))


def is_all_link(element: Element) -> bool:
    link = element.select_one("a[href]")
    return element.closest("a[href]") is not None or (link is not None and size_of(link) == size_of(element))


def elements_among(nodes: Iterable[Node | None]) -> list[Element]:
    return [node for node in nodes if isinstance(node, Element)]


def path_up_from(element: Element) -> list[Element]:
    """The element and its ancestors below the body."""
    path = []
    node: Node | None = element
    while isinstance(node, Element) and node.tag != "body":
        path.append(node)
        node = node.parent
    return path


class Frame:
    """A page's <main> elements, its own heading, and what lies around them."""

    def __init__(self, body: Element) -> None:
        self.body = body
        self.landmarks = list(body.iter_elements(("main", "h1", *BY_TAG)))
        self.with_roles = body.select("[role]")

        mains = [each for each in self.landmarks if each.tag == "main"]
        mains += [each for each in self.with_roles if each.attr("role") == "main"]
        self.mains = _real(mains)
        self.heading = self._own_heading(_real([each for each in self.landmarks if each.tag == "h1"]))

        # All that holds a main or the heading. None of it is ever removed, whatever it is called.
        self.spine: set[Node] = {body}
        for landmark in filter(None, (*self.mains, self.heading)):
            self.spine.update((landmark,), landmark.ancestors)
        self.gaps: set[Node] = set()  # Where furniture has been removed.

    def _own_heading(self, headings: list[Element]) -> Element | None:
        """Of several H1s, one is often the site's name."""
        if len(headings) < 2:
            return next(iter(headings), None)

        def rank(heading: Element) -> tuple[bool, bool, bool]:
            return heading.closest(_MAIN) not in self.mains, is_all_link(heading), bool(heading.closest(_SITE_PARTS))

        return min(headings, key=rank)

    @cached_property
    def before_heading(self) -> set[Node]:
        """The outermost nodes that come before the heading."""
        path = path_up_from(self.heading) if self.heading else ()
        return set(chain.from_iterable([step.previous_siblings for step in path]))

    @cached_property
    def cores(self) -> list[Element]:
        """Where the content is, if that is known: in the mains, or in the least box with the heading and most text."""
        if self.mains or not self.heading:
            return self.mains
        path = path_up_from(self.heading)
        index = bisect(path, len(self.body.text) * _STORY_SHARE, key=lambda step: len(step.text))
        return path[index : index + 1]

    def branches(self) -> list[Element]:
        """The outermost elements that lie outside the content or before the heading."""
        branches: list[Node] = [] if self.cores else list(self.body)
        for parent in dict.fromkeys([step.parent for core in self.cores for step in path_up_from(core)]):
            branches += parent or ()
        for step in path_up_from(self.heading) if self.heading else ():
            branches += step.previous_siblings
        return list(dict.fromkeys(elements_among(branches)))

    def has_more_content_than(self, characters: float) -> bool:
        return any(is_as_long_as(core, characters) for core in self.cores or [self.body])


def _real(landmarks: list[Element]) -> list[Element]:
    """Those that have words and are not a pop-up's."""
    return [each for each in landmarks[:_MAX_LANDMARKS] if has_text(each) and not each.closest(_POPUP)]


class Box:
    """An element that may be furniture."""

    def __init__(self, element: Element, frame: Frame) -> None:
        self.element = element
        self.frame = frame
        self._place: Element | Text = element

    def remove(self) -> None:
        self._place = Text(" ")  # It also keeps the words on each side apart.
        self.element.replace_with(self._place)
        self.frame.gaps.add(self._place)

    def restore(self) -> None:
        if self._place.parent is not None:
            self._place.replace_with(self.element)

    def _is_within(self, nodes: set[Node]) -> bool:
        return self.element in nodes or self._place in nodes or not nodes.isdisjoint(self._place.ancestors)

    def has(self, selector: str) -> bool:
        return self.element.select_one(selector) is not None

    @cached_property
    def size(self) -> int:
        return size_of(self.element)

    @cached_property
    def text(self) -> str:
        return self.element.text

    @cached_property
    def links(self) -> list[Element]:
        return self.element.select("a[href]:not(a *)")

    @cached_property
    def _linked_strings(self) -> list[str]:
        return list(chain.from_iterable([link.stripped_strings for link in self.links]))

    @property
    def link_share(self) -> float:
        """How much of its text is in links."""
        return sum(map(len, self._linked_strings)) / max(self.size, 1)

    @cached_property
    def unlinked_text(self) -> str:
        """The pieces of its text that no link has, one on a line."""
        return "\n".join(filterfalse(set(self._linked_strings).__contains__, self.element.stripped_strings))

    def has_links(self, share: float, count: int = 2) -> bool:
        return len(self.links) >= count and self.link_share >= share

    @property
    def is_in_main(self) -> bool:
        return self._place.closest(_MAIN) in self.frame.mains

    @cached_property
    def is_outside(self) -> bool:
        """Whether the content is known to be elsewhere."""
        if self.frame.mains:
            return not self.is_in_main
        return bool(self.frame.cores) and not self._is_within(set(self.frame.cores))

    @property
    def is_before_heading(self) -> bool:
        return self._is_within(self.frame.before_heading)

    @property
    def may_wrap_content(self) -> bool:
        """Whether it holds most of the page's text, and not only links. Its name may then be a layout's."""
        if self.size < _SHORT_TEXT or (self.is_outside and self.frame.has_more_content_than(self.size)):
            return False
        return self.link_share < 0.7 and not is_as_long_as(self.frame.body, self.size * 2)
