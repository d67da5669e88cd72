"""Where a page's content lies, and the measures of a box that may be furniture. Each is taken only if it is needed."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import accumulate, chain
from operator import le

from turbohtml import Element, Node

from crawler.extract.content.furniture.names import BY_TAG

_MAIN = "main, [role=main]"
_POPUP = "dialog, [role=dialog], [role=alertdialog], [aria-modal=true], .modal, .popup"
_SITE_PARTS = "nav, footer, aside, header:not(article *), [role=banner], #header, .site-header"
_MAX_LANDMARKS = 20
_STORY_SHARE = 0.6  # Of a page's text.
# In characters.
_SHORT_TEXT = 200
_LONG_STORY = 1500


def size_of(node: Node) -> int:
    """The characters of its text, less those that only indent the markup."""
    return sum(map(len, node.stripped_strings))


def has_text(node: Node) -> bool:
    return any(node.stripped_strings)


def is_as_long_as(node: Node, characters: float) -> bool:
    """It reads no further than it must, and runs no Python for each piece of text."""
    return any(map(partial(le, characters), accumulate(map(len, node.stripped_strings))))


def is_all_link(element: Element) -> bool:
    link = element.select_one("a[href]")
    return element.closest("a[href]") is not None or (link is not None and size_of(link) == size_of(element))


def _elements(nodes: Iterable[Node]) -> list[Element]:
    return [node for node in nodes if isinstance(node, Element)]


def _build_of(element: Element) -> tuple[str, str | None]:
    return element.tag, element.attr("class")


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
        self.pruned: set[Node] = set()  # All from which furniture has been removed.

    def _own_heading(self, headings: list[Element]) -> Element | None:
        """Of several H1s, one is often the site's name."""
        if len(headings) < 2:
            return next(iter(headings), None)

        def rank(heading: Element) -> tuple[bool, bool, bool]:
            return heading.closest(_MAIN) not in self.mains, is_all_link(heading), bool(heading.closest(_SITE_PARTS))

        return min(headings, key=rank)

    def _path_up_from(self, element: Element) -> Iterator[Element]:
        """The element and its ancestors below the body."""
        for node in chain((element,), element.ancestors):
            if node == self.body or not isinstance(node, Element):
                return
            yield node

    @cached_property
    def before_heading(self) -> dict[Element, None]:
        """The outermost elements that come before the heading, as an ordered set."""
        path = self._path_up_from(self.heading) if self.heading else ()
        return dict.fromkeys(_elements(chain.from_iterable(step.previous_siblings for step in path)))

    @cached_property
    def story(self) -> Element | None:
        """The smallest element below the body that holds the heading and most of the text."""
        if not self.heading:
            return None
        path = list(self._path_up_from(self.heading))
        sizes = [len(self.heading.text)]
        for step in path:  # Adding up siblings reads each word once, however deep the heading is.
            siblings = chain(step.previous_siblings, step.next_siblings)
            sizes.append(sizes[-1] + sum([len(sibling.text) for sibling in siblings]))
        whole = sizes.pop()
        return next((step for step, size in zip(path, sizes, strict=True) if size > whole * _STORY_SHARE), None)

    @cached_property
    def cores(self) -> list[Element]:
        """Where the content is, if that is known."""
        if self.mains or not self.story:
            return self.mains
        return [self.story]

    def after_long_story(self) -> list[Element]:
        """The outermost elements that follow an article, other than those built like it, as a forum's replies are."""
        story = self.heading and (self.heading.closest("article") or self.story)
        if not story or not is_as_long_as(story, _LONG_STORY):
            return []
        return [
            sibling
            for step in self._path_up_from(story)
            for sibling in _elements(step.next_siblings)
            if _build_of(sibling) != _build_of(step)
        ]

    def branches(self) -> list[Element]:
        """The outermost elements that lie outside the content or before the heading."""
        steps = dict.fromkeys(chain.from_iterable(map(self._path_up_from, self.cores)))
        parents = dict.fromkeys(step.parent for step in steps) or [self.body]
        branches = _elements(chain.from_iterable(filter(None, parents)))
        return list(dict.fromkeys([*branches, *self.before_heading]))

    @cached_property
    def size(self) -> int:
        return size_of(self.body)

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
        self.path = {element, *element.ancestors}

    def has(self, selector: str) -> bool:
        return self.element.select_one(selector) is not None

    @cached_property
    def size(self) -> int:
        return size_of(self.element)

    @cached_property
    def links(self) -> list[Element]:
        return self.element.select("a[href]:not(a *)")

    @cached_property
    def link_share(self) -> float:
        """How much of its text is in links."""
        strings = chain.from_iterable([link.stripped_strings for link in self.links])
        return sum(map(len, strings)) / max(self.size, 1)

    def has_links(self, share: float, count: int = 2) -> bool:
        return len(self.links) >= count and self.link_share >= share

    @property
    def is_in_main(self) -> bool:
        return not self.path.isdisjoint(self.frame.mains)

    @property
    def is_outside(self) -> bool:
        """Whether the content is known to be elsewhere."""
        return bool(self.frame.cores) and self.path.isdisjoint(self.frame.cores)

    @property
    def is_before_heading(self) -> bool:
        return not self.frame.before_heading.keys().isdisjoint(self.path)

    @property
    def may_wrap_content(self) -> bool:
        """Whether it holds most of the page's text, and not only links. Its name may then be a layout's."""
        if self.size < _SHORT_TEXT or (self.is_outside and self.frame.has_more_content_than(self.size)):
            return False
        return self.link_share < 0.7 and self.size > self.frame.size / 2
