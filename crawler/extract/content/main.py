"""Cut a page down to its main content."""

from itertools import islice

from turbohtml import Element

from crawler.extract.content.classifier.boxes import Layout
from crawler.extract.content.classifier.choice import choose
from crawler.extract.content.classifier.cues import Cues
from crawler.extract.content.classifier.features import Features
from crawler.extract.content.classifier.model import shipped_model
from crawler.extract.content.classifier.subject import Subject
from crawler.extract.content.nodes import MEMBER_TAGS

# A bigger page is left whole. This bounds the work, and such a page is nearly all content anyway.
MAX_ELEMENTS = 50_000
MAX_PASSAGES = 10_000


def keep_main_content(body: Element) -> None:
    """Call it after the furniture has been removed. A page that has any text keeps some."""
    if next(islice(body.iter_elements(), MAX_ELEMENTS, None), None):
        return
    layout = Layout(body)
    if not 1 < len(layout.passages) <= MAX_PASSAGES:
        return
    subject = Subject(layout, body)
    chances = shipped_model().chances(Cues(layout), Features(layout, subject))
    _cut(layout, choose(layout, chances, subject.title))


def _cut(layout: Layout, kept: list[bool]) -> None:
    """Remove the passages that are not kept, with the boxes and the pictures that belong only to them."""
    kept_counts = layout.totals(kept)
    for number, box in enumerate(layout.boxes):
        if kept_counts[number] or not kept_counts[layout.parents[number]]:
            continue
        if not box.elements:
            for node in box.nodes:
                node.extract()
        elif box.elements[-1].tag in MEMBER_TAGS:
            box.elements[-1].extract()
        else:
            box.elements[-1].replace_with(Element("div"))  # Or else the text on its two sides would run together.

    for blank, next_passage in layout.blanks:
        neighbours = kept[max(next_passage - 1, 0) : next_passage + 1]
        if not any(neighbours):
            blank.extract()
