"""What the trees know of each passage. A change here, or in any step before, calls for a newly trained model.

A passage is judged by its own features, and by those of the page and of its relatives:

    parent     The box that holds it.
    section    Its highest ancestor that has less than half of the page's text.
    branch     Its highest ancestor that does not hold the page's title.
    heading    The passages from the last heading to the next.
    path       The passages whose ancestors have the same markup, such as the bodies of a thread's posts.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import tanh
from operator import mul, truediv

from turbohtml import Element

from crawler.extract.content.classifier.boxes import Box, Layout, size_of
from crawler.extract.content.classifier.cues import Guess
from crawler.extract.content.classifier.forest import Column, Group
from crawler.extract.content.classifier.subject import Subject
from crawler.extract.layout import HEADING_TAGS

_TAGS = (*HEADING_TAGS, "p", "pre", "table", "ul", "ol", "dl", "blockquote", "dd", "dt", "li", "td", "div")
_TAG_RANKS = {tag: rank for rank, tag in enumerate(_TAGS)}
_CONTROL_TAGS = ("button", "input", "label", "textarea")
_CURRENCY_SIGN = re.compile("[$€£¥￥₹₩₽₺円元원]")
_PRICE_REACH = 60  # Characters from a passage's start.
_SENTENCE_ENDS = ".!?:。！？।؟"
_MIN_CARDS = 3


def chance_of(logit: float) -> float:
    return (1 + tanh(logit / 2)) / 2  # Unlike exp(), this cannot overflow.


class Features:
    """The features that need no model, and the relations between passages from which the others are made."""

    def __init__(self, layout: Layout, subject: Subject) -> None:
        self._layout = layout
        self._subject = subject
        self._count = len(layout.passages)
        self._own: dict[str, Column] = {}
        self._of_boxes: dict[str, Column] = {}
        self._read_texts()
        self._read_places()
        self._read_repetition()
        self._read_ancestry()

    def groups(self, guess: Guess) -> dict[str, Group]:
        """All the features, given the first guess. A mass is the expected size of the main content in something."""
        layout = self._layout
        chances = list(map(chance_of, guess.total[: self._count]))
        masses = layout.masses(chances)
        page_mass = masses[-1] + 1
        typical_chance = sum(map(mul, chances, masses)) / page_mass
        shares = [mass / page_mass for mass in masses]
        own = self._own | {
            "guess": chances,
            "guess_above_typical": [chance - typical_chance for chance in chances],
            "guess_of_next": [*chances[1:], 0],
            "own_cues": guess.own,
            "lowest_cues": guess.lowest,
            "mass_before": list(accumulate(shares[: self._count], initial=0.0)),
            "best_box_fit": self._best_box_fit(masses),
        }
        of_boxes = self._of_boxes | {
            "guess": list(map(truediv, masses, layout.sizes)),
            "mass": shares,
            "own_cues": guess.own,
        }

        def of_box(boxes: Sequence[int], *names: str, **more: Column) -> Group:
            return Group(boxes, {name: of_boxes[name] for name in ("guess", "copies", "sentences", *names)} | more)

        shape = ("mass", "own_cues", "links", "mean_size", "headings", "twins", "from_title")
        return {
            "own": Group(range(self._count), own),
            "parent": of_box(layout.parents[: self._count], "mass"),
            "section": of_box(self._sections, *shape, **self._of_sections),
            "branch": of_box(self._branches, *shape, "share", "topic"),
            "page": of_box([-1] * self._count, "size", "mean_size", "links", **self._of_page),
            "heading": self._run(self._headings, masses, tag=self._own["tag"], own_cues=guess.own),
            "path": self._run(self._paths, masses, count=Counter(self._paths)),
        }

    def _run(self, keys: Sequence[int], masses: list[float], **more: Column) -> Group:
        """The features of passages that belong together, but in no one box."""
        sizes = _totals_by(keys, self._layout.sizes)
        totals = _totals_by(keys, masses)
        columns: dict[str, Column] = {
            "guess": {key: totals[key] / size for key, size in sizes.items()},
            "mass": {key: total / (masses[-1] + 1) for key, total in totals.items()},
            "share": {key: size / self._layout.sizes[-1] for key, size in sizes.items()},
        }
        return Group(keys, columns | more)

    def _best_box_fit(self, masses: list[float]) -> list[float]:
        """For the passages of the one box that fits the guess best, how well it does. For the others, nothing."""
        fits = [2 * mass / (size + masses[-1]) for mass, size in zip(masses, self._layout.sizes, strict=True)]
        fit = max(fits)
        box = self._layout.boxes[fits.index(fit)]
        return [0.0] * box.start + [fit] * (box.end - box.start) + [0.0] * (self._count - box.end)

    def _read_texts(self) -> None:
        layout = self._layout
        texts = [passage.text for passage in layout.passages]
        copies = Counter(texts)
        first_copies: dict[str, int] = {}
        links = list(map(_link_share, layout.passages, layout.sizes))
        counts = [box.end - box.start for box in layout.boxes]
        self._own |= {
            "tag": [_TAG_RANKS.get(tag, len(_TAGS)) for tag in layout.tags],
            "links": links,
            "is_copy": [first_copies.setdefault(text, number) != number for number, text in enumerate(texts)],
        }
        self._of_boxes |= {
            "size": layout.sizes,
            "share": [size / layout.sizes[-1] for size in layout.sizes],
            "mean_size": list(map(truediv, layout.sizes, counts)),
            "headings": list(map(truediv, layout.totals([tag in HEADING_TAGS for tag in layout.tags]), counts)),
            "links": layout.means(links),
            "copies": layout.means([copies[text] > 1 for text in texts]),
            "topic": layout.means(self._subject.topics),
            # A teaser that breaks off is no sentence.
            "sentences": layout.means([text[-1] in _SENTENCE_ENDS and text[-3:] != "..." for text in texts]),
        }
        self._of_page: dict[str, Column] = {
            "prices": [sum(1 for text in texts if _CURRENCY_SIGN.search(text, 0, _PRICE_REACH))],
            "is_article": [self._subject.is_article],
        }

    def _read_places(self) -> None:
        layout = self._layout
        title = self._subject.title
        lead = self._subject.lead
        starts = list(accumulate(layout.sizes[: self._count], initial=0))
        headings = [number if tag in HEADING_TAGS else 0 for number, tag in enumerate(layout.tags)]
        self._headings = list(accumulate(headings, max))
        self._own |= {
            "place": [start / starts[-1] for start in starts],
            "from_title": range(-title, self._count - title),
            "from_lead": range(-lead, self._count - lead),
            "size_from_title": [start - starts[title] for start in starts],
            "size_from_heading": [starts[number] - starts[heading] for number, heading in enumerate(self._headings)],
        }
        self._of_boxes["from_title"] = [box.start - title for box in layout.boxes]

    def _read_repetition(self) -> None:
        """Posts, cards and paragraphs are told by their like markup."""
        layout = self._layout
        kinds = list(map(_kind_of, layout.boxes))
        families = list(zip(layout.parents, kinds, strict=True))
        family_sizes = Counter(families)
        twins = [family_sizes[family] for family in families]

        numbers: dict[tuple[int, str], int] = {}
        paths = [0] * len(kinds)
        cards = [0] * len(kinds)  # How many there are of the nearest ancestor that is one of many.
        for box, parent in layout.top_down():
            paths[box] = numbers.setdefault((paths[parent], kinds[box]), len(numbers) + 1)
            is_card = box >= self._count and twins[box] >= _MIN_CARDS
            cards[box] = twins[box] if is_card else cards[parent]

        self._paths = paths[: self._count]
        self._own["cards"] = cards
        self._of_boxes["twins"] = twins
        self._of_page |= {
            "top_path_share": [max(_totals_by(self._paths, layout.sizes).values()) / layout.sizes[-1]],
            "card_share": [sum(map(mul, map(bool, cards[: self._count]), layout.sizes)) / layout.sizes[-1]],
        }

    def _read_ancestry(self) -> None:
        layout = self._layout
        title = self._subject.title
        holds_title = [box.start <= title < box.end for box in layout.boxes]
        half = layout.sizes[-1] / 2
        depths = [0] * len(layout.boxes)
        sections = list(range(len(layout.boxes)))
        branches = sections.copy()
        for box, parent in layout.top_down():
            depths[box] = depths[parent] + 1
            if layout.sizes[parent] < half:
                sections[box] = sections[parent]
            if not holds_title[parent]:
                branches[box] = branches[parent]

        self._sections = sections[: self._count]
        self._branches = branches[: self._count]
        self._own["depth_from_title"] = [depth - depths[title] for depth in depths]

        controls = {}
        anchors = {}
        for box in set(self._sections):  # No section holds another, so each element is counted once.
            tags = _interactive_tags_in(layout.boxes[box])
            anchors[box] = tags.count("a") / layout.sizes[box]
            controls[box] = (len(tags) - tags.count("a")) / layout.sizes[box]
        self._of_sections: dict[str, Column] = {"controls": controls, "anchors": anchors}


def _totals_by(keys: Sequence[int], values: Iterable[float]) -> dict[int, float]:
    totals: defaultdict[int, float] = defaultdict(float)
    for key, value in zip(keys, values, strict=False):
        totals[key] += value
    return totals


def _kind_of(box: Box) -> str:
    """Its tag and its first class, less any number such as a post's."""
    if not box.elements:
        return ""
    element = box.elements[-1]
    first_class = (element.attr("class") or "").partition(" ")[0]
    return f"{element.tag}.{first_class.rstrip('0123456789')}"


def _interactive_tags_in(box: Box) -> list[str]:
    tags = []
    for node in box.elements[-1:] or box.nodes:
        if isinstance(node, Element):
            tags += [element.tag for element in node.iter_elements(("a", *_CONTROL_TAGS))]
    return tags


def _link_share(passage: Box, size: float) -> float:
    if passage.is_in_link:
        return 1.0
    linked = 0
    for node in passage.nodes:
        if isinstance(node, Element):
            for link in node.iter_elements("a", include_self=True):
                linked += size_of(link.text.strip())
    return min(1.0, linked / size) if linked else 0.0
