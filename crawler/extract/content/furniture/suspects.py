"""Find the parts of a page that may be furniture, at little cost for the parts that are not."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import compress, islice, repeat

from turbohtml import Element, Node

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.furniture.boxes import Frame, elements_among, is_as_long_as, path_up_from
from crawler.extract.content.furniture.copies import find_copies
from crawler.extract.content.furniture.names import (
    BY_ROLE,
    BY_TAG,
    CONTENTS_TITLE,
    KEPT_IN_TAIL,
    NEWSLETTER_TITLE,
    RELATED_TITLE,
    Suspect,
    suspects_named,
    suspicious_names,
)
from crawler.extract.content.nodes import has_text

Suspects = Iterator[tuple[Element, tuple[Suspect, ...]]]

_BOX_TAGS = frozenset({"div", "section", "ul", "ol", "aside", "form", "footer", "table", "details"})
# The names of links, paragraphs and the like are too many to read, so only these are looked for.
_INLINE_CLASSES = ("advertisement", "breadcrumb", "breadcrumbs", "copyright", "pagination", "pager", "edit-link")
_EDIT_CLASSES = ("edit-page", "edit-this-page", "theme-edit-this-page")
_LAST_TITLES = 20
_MAX_TITLE_DEPTH = 5
_TITLE_TAGS = ("h2", "h3", "h4", "h5")
_TAIL_TAGS = ("div", "section", "aside", "footer", "form")
_MAX_TAIL_DEPTH = 3
_MANY_ALIKE = 3
_MAX_PARAGRAPHS = 300  # A page with more is dear to read, and nearly all content anyway.
_STORY_SHARE = 0.4  # Of a page's prose.
# In characters.
_PROSE = 80
_LONG_STORY = 800


def find_suspects(frame: Frame, classes: ClassNames) -> Suspects:
    """The surest come first, so that there is less to search for the rest once they are removed."""
    for element in frame.landmarks:
        if element.tag in BY_TAG:
            yield element, (BY_TAG[element.tag],)
    for element in frame.with_roles:
        role = element.attr("role") or ""
        if role in BY_ROLE:
            yield element, (BY_ROLE[role],)
    yield from _by_name(frame.body)
    selector = classes.selector(_INLINE_CLASSES + _EDIT_CLASSES)
    if selector:
        for element in frame.body.select(selector):
            yield element, suspects_named(element.attr("class") or "")
    if frame.heading:  # Without one, "Recent posts" may be what the page is.
        yield from _by_text(frame)
    for element in frame.branches():
        yield element, (Suspect.BRANCH,)


def _by_name(body: Element) -> Suspects:
    boxes = list(body.iter_elements(_BOX_TAGS))
    classes = list(map(Element.attr, boxes, repeat("class")))
    with_ids = [each for each in body.select("[id]") if each.tag in _BOX_TAGS]
    ids = [box.attr("id") for box in with_ids]
    suspicious = suspicious_names(classes + ids)
    if not suspicious:
        return
    for box, names in compress(zip(boxes, classes, strict=True), map(suspicious.get, classes)):
        yield box, suspicious[names]
    for box, name in zip(with_ids, ids, strict=True):
        if name in suspicious and not _is_section_anchor(box):
            yield box, suspicious[name]


def _is_section_anchor(element: Element) -> bool:
    """Whether an id only repeats the element's heading, as in a manual's section about cookies or navigation."""
    for child in islice(element, 10):
        if isinstance(child, Element) and child.matches("h1, h2, h3, h4, h5, h6"):
            return _letters(element.attr("id") or "").endswith(_letters(child.text))
    return False


def _letters(text: str) -> str:
    return re.sub(r"[^a-z]", "", text[:100].lower())


def _by_text(frame: Frame) -> Suspects:
    for title in list(frame.body.iter_elements(_TITLE_TAGS))[-_LAST_TITLES:]:
        yield from _by_title(title, frame)

    paragraphs = list(frame.body.iter_elements("p"))
    if len(paragraphs) > _MAX_PARAGRAPHS:
        paragraphs = []
    texts = [paragraph.text for paragraph in paragraphs]
    for copy in find_copies(paragraphs, texts):
        yield copy, (Suspect.COPY,)
    story = _story_of(paragraphs, texts) or _long_article(frame)
    if story:
        yield from _after(story)


def _by_title(heading: Element, frame: Frame) -> Suspects:
    """The smallest element that begins with the heading and has what it announces."""
    title = heading.text
    if RELATED_TITLE.match(title):
        suspect, selector, count = Suspect.RELATED, "a[href]", 2
    elif CONTENTS_TITLE.match(title):
        suspect, selector, count = Suspect.CONTENTS, "a[href]", 2
    elif NEWSLETTER_TITLE.match(title):
        suspect, selector, count = Suspect.NEWSLETTER, "input, textarea", 1
    else:
        return
    start = next(heading.stripped_strings, None)
    for box in islice(heading.ancestors, _MAX_TITLE_DEPTH):
        if box in frame.spine or not isinstance(box, Element) or next(box.stripped_strings, None) != start:
            return
        if len(box.select(selector)) >= count:
            yield box, (suspect,)
            return


def _story_of(paragraphs: list[Element], texts: list[str]) -> Element | None:
    """The element whose own paragraphs are a long text, and much of the page's prose."""
    sizes: defaultdict[Node | None, int] = defaultdict(int)
    for paragraph, size in zip(paragraphs, map(len, texts), strict=True):
        if size > _PROSE:
            sizes[paragraph.parent] += size
    story = max(sizes, key=sizes.__getitem__, default=None)
    if isinstance(story, Element) and sizes[story] >= max(_LONG_STORY, sum(sizes.values()) * _STORY_SHARE):
        return story
    return None


def _long_article(frame: Frame) -> Element | None:
    article = frame.heading and frame.heading.closest("article")
    return article if article and is_as_long_as(article, _LONG_STORY) else None


def _after(story: Element) -> Suspects:
    """The boxes that follow it, other than those built like it, as a forum's replies are."""
    for step in path_up_from(story):
        for sibling in elements_among(step.next_siblings):
            if not _is_built_like(sibling, step):
                yield from _with_inner_boxes(sibling, _MAX_TAIL_DEPTH)


def _with_inner_boxes(box: Element, depth: int) -> Suspects:
    if box.tag not in _TAIL_TAGS or not has_text(box) or box.matches(KEPT_IN_TAIL):
        return
    yield box, (Suspect.TAIL,)
    if not depth or box.parent is None:
        return
    # It was spared, perhaps for the comments that are a part of it. Parts that are built alike share its fate.
    children = elements_among(box)
    builds = [(child.tag, child.attr("class")) for child in children]
    counts = Counter(builds)
    for child, build in zip(children, builds, strict=True):
        if counts[build] < _MANY_ALIKE:
            yield from _with_inner_boxes(child, depth - 1)


def _is_built_like(box: Element, other: Element) -> bool:
    """One of them may have more classes, as the first post of a thread does."""
    fewer, more = sorted((set((each.attr("class") or "").split()) for each in (box, other)), key=len)
    return box.tag == other.tag and fewer <= more and bool(fewer) == bool(more)
