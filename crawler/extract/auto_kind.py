"""Tell an article from a list of stories, by how much prose a page has that is not some story's teaser."""

from collections import Counter
from collections.abc import Iterator

from turbohtml import Document, Element, Node, Text

from crawler.core.extracts import Headline
from crawler.extract.headlines import MIN_HEADLINES
from crawler.extract.titles import HEADINGS, size_of, title_of
from crawler.rules.urls import origin_of

_PRODUCT_TYPES = ("product", "product.item", "og:product")
_TEXT_BLOCKS = "p, div:has(> br), td:has(> br), article:has(> br)"

# A page needs more prose than this, in letters, to be an article.
_PROSE_OF_HOME_PAGE = 1000
_PROSE_OF_DECLARED_ARTICLE = 300
_PROSE_OF_OTHER_PAGE = 500
_PROSE_PER_HEADLINE = 50
_LONGEST_CAPTION = 80  # Characters. Only a longer text counts as prose.

# Limits on the work for one page.
_MAX_ELEMENTS = 5000
_MAX_CHARACTERS = 2_000_000
_MAX_TEXT_LENGTH = 10_000


def is_article(document: Document, url: str, headlines: list[Headline]) -> bool:
    """Whether the page is better read as one article than as a list of these headlines."""
    is_home_page = url == origin_of(url) + "/"
    if len(headlines) < MIN_HEADLINES:
        return not is_home_page or _own_prose(document, headlines) > _PROSE_OF_HOME_PAGE
    if is_home_page:
        return False

    declared_type = _opengraph_type(document)
    if declared_type in _PRODUCT_TYPES:
        return True
    if declared_type == "article":
        return _own_prose(document, headlines) > _PROSE_OF_DECLARED_ARTICLE
    return _own_prose(document, headlines) > _PROSE_OF_OTHER_PAGE + _PROSE_PER_HEADLINE * len(headlines)


def _opengraph_type(document: Document) -> str:
    meta = document.select_one('meta[property="og:type"]')
    if not meta:
        return ""
    return (meta.attr("content") or "").strip().lower()


def _own_prose(document: Document, headlines: list[Headline]) -> int:
    """How many letters of prose the page has outside the teasers of its stories."""
    starts_with_story = _titled_boxes(document, {headline["title"] for headline in headlines})
    own = 0
    teasers: Counter[Node] = Counter()
    for block, size in _prose_blocks(document):
        story = _story_of(block, starts_with_story)
        if story:
            teasers[story] += size
        else:
            own += size

    # A box with most of the prose is no teaser, but an article that points to another.
    longest = max(teasers.values(), default=0)
    if longest > teasers.total() / 2:
        own += longest
    return own


def _titled_boxes(document: Document, story_titles: set[str]) -> dict[Node, bool]:
    """For each element that holds a heading or a story's link, whether the first of those is a story's."""
    starts_with_story: dict[Node, bool] = {}
    characters_left = _MAX_CHARACTERS
    for element in document.select(f"a[href], {HEADINGS}")[:_MAX_ELEMENTS]:
        characters_left -= len(element.text)
        if characters_left < 0:
            break
        is_story = title_of(element) in story_titles
        if element.tag == "a" and not is_story:
            continue
        for box in (element, *element.ancestors):
            if box in starts_with_story:
                break
            starts_with_story[box] = is_story
    return starts_with_story


def _story_of(block: Element, starts_with_story: dict[Node, bool]) -> Node | None:
    """The story that a block is the teaser of: the element just before it, or else the nearest box with a title."""
    previous = next((node for node in block.previous_siblings if isinstance(node, Element)), None)
    if previous and starts_with_story.get(previous):
        return previous
    for box in (block, *block.ancestors):
        if box in starts_with_story:
            return box if starts_with_story[box] else None
    return None


def _prose_blocks(document: Document) -> Iterator[tuple[Element, int]]:
    """Paragraphs, and text that is only parted by line breaks, each with its number of letters."""
    characters_left = _MAX_CHARACTERS
    for block in document.select(_TEXT_BLOCKS)[:_MAX_ELEMENTS]:
        texts = _texts_in(block)
        sizes = [size_of(text.strip()[:_MAX_TEXT_LENGTH]) for text in texts]
        prose = sum(size for size in sizes if size > _LONGEST_CAPTION)
        if prose and not block.closest("a, li, footer, nav"):
            yield block, prose

        characters_left -= sum(map(len, texts))
        if characters_left < 0:
            return


def _texts_in(block: Element) -> list[str]:
    if block.tag == "p":
        return [block.text]
    return [child.text for child in block.children if isinstance(child, Text)]
