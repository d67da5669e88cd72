"""Describe a page that a search has found: its best section, the link that opens it there, and a snippet."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from crawler.core.results import Section
from crawler.features.search.index.clauses import Clause, Meaning, Variant
from crawler.features.search.index.languages import Language
from crawler.features.search.index.links import LinkTarget, url_hash
from crawler.features.search.index.matchers import ClauseMatcher
from crawler.features.search.index.section_links import line_url, pdf_section, section_of
from crawler.features.search.index.sections import TOP, SectionChooser
from crawler.features.search.index.snippets import Snippet, cut_snippet
from crawler.features.search.index.spots import Spot, SpotFinder, passage_text, spot_at
from crawler.features.search.index.text_store import StoredText
from crawler.features.search.index.words import words_of

_MOST_OTHER_SECTIONS = 3
# In characters.
_NEAR = 300
_TOGETHER = 60


class Description(Struct, frozen=True):
    """What a result says of a page's content."""

    url: str
    section: str | None
    section_url: str
    other_sections: list[Section]
    snippet: Snippet


class HitDescriber:
    """Describes the hits of one query, among the pages in one language."""

    def __init__(self, meaning: Meaning, language: Language, link_votes: Counter[LinkTarget], typed: str) -> None:
        self._meaning = meaning
        self._language = language
        self._finder = SpotFinder([ClauseMatcher(clause, language) for clause in meaning.included], language)
        self._chooser = SectionChooser(meaning, typed)
        self._link_votes: dict[str, dict[str, int]] = defaultdict(dict)  # By the page, then by the anchor.
        for target, votes in link_votes.items():
            self._link_votes[target.page][target.anchor] = votes

    def describe(self, pages: Sequence[StoredText]) -> list[Description]:
        """Each step is taken for all the pages before the next, which is kinder to the CPU's caches."""
        entries = list(map(self._chosen_entries, pages))
        spots = list(map(self._spot, pages, entries))
        snippets = list(map(self._snippet, pages, spots))
        return list(map(self._description, pages, entries, spots, snippets))

    def _spot(self, page: StoredText, chosen: list[int]) -> Spot | None:
        if chosen and chosen[0] != TOP:
            return spot_at(page, page.outline.starts[chosen[0]])
        if page.type == "pdf":
            return self._finder.best_in_pdf(page.passages)
        return self._finder.best_in_page(page.passages)

    def _description(self, page: StoredText, chosen: list[int], spot: Spot | None, snippet: Snippet) -> Description:
        best = chosen[0] if chosen else None
        others = [number for number in chosen[1:] if number != TOP][:_MOST_OTHER_SECTIONS]
        if page.type == "pdf":
            return _in_pdf(page, best, others, spot, snippet)

        if best is None and spot and page.outline.starts:
            best = _entry_above(page, page.passage_starts[spot.passage] + spot.at)
            others = self._later_entries(page, spot, best)
        other_sections = [section_of(page, number) for number in others]
        if best is None or best == TOP:
            url = line_url(page, spot) if spot and not chosen and _has_no_section_for(page, spot) else page.url
            return Description(page.url, None, url, other_sections, snippet)
        section = section_of(page, best)
        return Description(page.url, section["section"], section["section_url"], other_sections, snippet)

    def _chosen_entries(self, page: StoredText) -> list[int]:
        """Of entries that stand together, as a heading and the term below it do, only the best is kept."""
        if not page.outline.starts:
            return []
        link_votes = self._link_votes.get(url_hash(page.url), {}) if self._link_votes else {}
        numbers = self._chooser.choose(page.outline, page.title_stems, link_votes)
        if not numbers:
            return []

        by_start: dict[int, int] = {}
        for number in numbers[: 2 * _MOST_OTHER_SECTIONS]:
            if number == TOP or _is_pages_own(page, number):
                by_start.setdefault(-_TOGETHER, TOP)
            elif all(abs(page.outline.starts[number] - start) >= _TOGETHER for start in by_start):
                by_start[page.outline.starts[number]] = number
        return list(by_start.values())

    def _later_entries(self, page: StoredText, spot: Spot, best: int) -> list[int]:
        """Those with the words in their text, in a spot's own passage. Reading others would slow every search."""
        starts = page.outline.starts
        passage_start = page.passage_starts[spot.passage]
        numbers = [best]
        at: int | None = spot.at
        while at is not None and len(numbers) <= _MOST_OTHER_SECTIONS:
            following = bisect(starts, passage_start + at)
            if following == len(starts) or starts[following] - passage_start >= len(spot.skeleton):
                break
            at = self._finder.next_in_passage(spot, starts[following] - passage_start)
            number = TOP if at is None else _entry_above(page, passage_start + at)
            if number > numbers[-1]:
                numbers.append(number)
        return numbers[1:]

    @cached_property
    def _short_name_finder(self) -> SpotFinder | None:
        """A method's definition has `select_related`, where the query has `QuerySet.select_related`."""
        clauses = [_unqualified(clause) for clause in self._meaning.included]
        if clauses == self._meaning.included:
            return None
        return SpotFinder([ClauseMatcher(clause, self._language) for clause in clauses], self._language)

    def _snippet(self, page: StoredText, spot: Spot | None) -> Snippet:
        """If the text has no match, it is the description, or else the text's start."""
        if spot:
            snippet = cut_snippet(spot.text, spot.at, self._finder)
            if not snippet.highlights and self._short_name_finder:
                return cut_snippet(spot.text, spot.at, self._short_name_finder)
            return snippet
        text = page.description or ""
        if not text and page.passages:
            text = passage_text(page.passages, 0)
        return cut_snippet(text, 0, self._finder)


def _unqualified(clause: Clause) -> Clause:
    """The clause with only the last part of each name."""
    variants = []
    for variant in clause.variants:
        name = variant.name.replace("::", ".").rpartition(".")[2]
        variants.append(Variant(variant.words[-len(words_of(name)) :], name, variant.weight))
    return clause._replace(variants=tuple(variants))


def _entry_above(page: StoredText, position: int) -> int:
    """The entry under which a place stands, or TOP.

    Where others have anchors, one that has none is often the label of a box, such as "Note", which has ended by then.
    """
    nearest = bisect(page.outline.starts, position) - 1
    number = nearest
    while number >= 0 and not page.outline.anchors[number] and position - page.outline.starts[number] >= _NEAR:
        number -= 1
    if number < 0:
        number = nearest
    return TOP if number < 0 or _is_pages_own(page, number) else number


def _has_no_section_for(page: StoredText, spot: Spot) -> bool:
    """Whether a spot is below the first screens of a page that has no heading but its own."""
    return page.type == "html" and spot.passage > 0 and len(page.outline.starts) <= 1


def _is_pages_own(page: StoredText, number: int) -> bool:
    """Whether an entry is the heading of the whole page."""
    if number or page.outline.starts[0] >= _NEAR:
        return False
    label = page.outline.labels[0]
    title = page.title or label
    return label in title or title in label


def _in_pdf(page: StoredText, best: int | None, others: list[int], spot: Spot | None, snippet: Snippet) -> Description:
    """Its `url` has the page too, as that is all that a viewer can be told."""
    other_sections = [
        pdf_section(page, spot_at(page, page.outline.starts[each]), page.outline.labels[each]) for each in others
    ]
    if not spot:
        url = f"{page.url}#page=1"
        return Description(url, None, url, other_sections, snippet)

    section = pdf_section(page, spot, label=None if best is None or best == TOP else page.outline.labels[best])
    return Description(section["section_url"], section["section"], section["section_url"], other_sections, snippet)
