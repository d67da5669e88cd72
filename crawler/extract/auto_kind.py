"""Whether a page is an article or a list of them, by how much prose it has that is not a story's teaser."""

from collections import Counter
from collections.abc import Iterator

from turbohtml import Document, Element, Text

from crawler.core.extracts import Headline
from crawler.extract.headlines import FEW, HEADINGS, size_of, title_of
from crawler.rules.urls import origin_of

_MOST_ELEMENTS, _MOST_CHARACTERS = 5000, 2_000_000


def is_article(document: Document, url: str, headlines: list[Headline]) -> bool:
    is_home = url == origin_of(url) + "/"
    if len(headlines) < FEW:
        return not is_home or _prose(document, headlines) > 1000
    if is_home:
        return False
    declared = document.select_one('meta[property="og:type"]')
    kind = (declared.attr("content") or "").strip().lower() if declared else ""
    if kind in ("product", "product.item", "og:product"):
        return True
    return _prose(document, headlines) > (300 if kind == "article" else 500 + 50 * len(headlines))


def _prose(document: Document, headlines: list[Headline]) -> int:
    leads = _leads(document, {each["title"] for each in headlines})
    own, teasers = 0, Counter[object]()
    for block, size in _blocks(document):
        box = next((each for each in (block, *block.ancestors) if each in leads), None)
        before = next((each for each in block.previous_siblings if isinstance(each, Element)), None)
        if leads.get(before):
            teasers[before] += size
        elif leads.get(box):
            teasers[box] += size
        else:
            own += size
    # A box with most of the prose is no teaser, but an article that points to another.
    most = max(teasers.values(), default=0)
    return own + (most if 2 * most > teasers.total() else 0)


def _leads(document: Document, titles: set[str]) -> dict[object, bool]:
    """For each element that holds a heading or a story's link, whether the first of them is a story's."""
    leads, room = dict[object, bool](), _MOST_CHARACTERS
    for element in document.select(f"a[href], {HEADINGS}")[:_MOST_ELEMENTS]:
        if (room := room - len(element.text)) < 0:
            break
        if (is_story := title_of(element) in titles) or element.tag != "a":
            for box in (element, *element.ancestors):
                if box in leads:
                    break
                leads[box] = is_story
    return leads


def _blocks(document: Document) -> Iterator[tuple[Element, int]]:
    """Paragraphs, and text that is only parted by line breaks, with their sizes."""
    room = _MOST_CHARACTERS
    for block in document.select("p, div:has(> br), td:has(> br), article:has(> br)")[:_MOST_ELEMENTS]:
        texts = [block.text] if block.tag == "p" else [each.text for each in block.children if isinstance(each, Text)]
        size = sum(size for text in texts if (size := size_of(text.strip()[:10_000])) > 80)
        if size and not block.closest("a, li, footer, nav"):
            yield block, size
        if (room := room - sum(map(len, texts))) < 0:
            return
