"""Describe a page that a search has found: its best section, the link that opens it there, and a snippet."""

from bisect import bisect
from collections import Counter, defaultdict
from typing import NamedTuple
from urllib.parse import quote

from msgspec import msgpack

from crawler.core.compression import decompress
from crawler.core.results import Section
from crawler.features.search.index.clauses import Meaning
from crawler.features.search.index.languages import Language
from crawler.features.search.index.links import LinkTarget, url_hash
from crawler.features.search.index.matchers import ClauseMatcher
from crawler.features.search.index.outline import Outline
from crawler.features.search.index.passages import Spot, SpotFinder, passage_text, pdf_page_of
from crawler.features.search.index.sections import SectionChooser
from crawler.features.search.index.snippets import Snippet, cut_snippet
from crawler.features.search.index.text_store import StoredText

_MOST_OTHER_SECTIONS = 3
_TOP = 200  # Characters. A heading that begins within so many of a page's start may be the page's own.
_NEAR = 300  # Characters.
_SAFE_IN_FRAGMENT = "!$&'()*+,;=:@/?"
_LONGEST_TEXT_DIRECTIVE = 8  # Words.

_decode_outline = msgpack.Decoder(Outline).decode
_NO_OUTLINE = Outline()


class Description(NamedTuple):
    """What a result says of a page's content."""

    url: str
    section: str | None
    section_url: str
    other_sections: list[Section]
    snippet: Snippet


class HitDescriber:
    """Describes the hits of one query, among the pages in one language."""

    def __init__(self, meaning: Meaning, language: Language, link_votes: Counter[LinkTarget]) -> None:
        self._language = language
        self._finder = SpotFinder([ClauseMatcher(clause, language) for clause in meaning.included], language)
        self._chooser = SectionChooser(meaning)
        self._link_votes: dict[str, dict[str, int]] = defaultdict(dict)  # By the page, then by the anchor.
        for target, votes in link_votes.items():
            self._link_votes[target.page][target.anchor] = votes

    def describe(self, page: StoredText) -> Description:
        outline = _decode_outline(decompress(page.outline)) if page.outline else _NO_OUTLINE
        chosen = self._chosen_entries(page, outline)
        spot = _spot_at(page, outline.starts[chosen[0]]) if chosen else None
        spot = spot or self._finder.best_spot(page.passages, is_pdf=page.type == "pdf")
        snippet = self._snippet(page, spot)

        if page.type == "pdf":
            return _in_pdf(page, outline, chosen, spot, snippet)
        if spot and outline.starts and not chosen:
            chosen = _entry_above(outline, page.passage_starts[spot.passage] + spot.at)

        sections = [_section(page, outline, number) for number in chosen[: 1 + _MOST_OTHER_SECTIONS]]
        others = [section for section in sections[1:] if section]
        if sections and sections[0]:
            return Description(page.url, sections[0]["section"], sections[0]["section_url"], others, snippet)
        return Description(page.url, None, page.url, others, snippet)

    def _chosen_entries(self, page: StoredText, outline: Outline) -> list[int]:
        if not outline.starts:
            return []
        link_votes = self._link_votes.get(url_hash(page.url), {}) if self._link_votes else {}
        return self._chooser.choose(outline, self._language.stems(page.title or ""), link_votes)

    def _snippet(self, page: StoredText, spot: Spot | None) -> Snippet:
        """If the text has no match, it is the description, or else the text's start."""
        if spot:
            return cut_snippet(spot.text, spot.at, self._finder)
        text = page.description or ""
        if not text and page.passages:
            text = passage_text(page.passages, 0)
        return cut_snippet(text, 0, self._finder)


def _entry_above(outline: Outline, position: int) -> list[int]:
    """The entry under which a place stands, if there is one.

    Where others have anchors, one that has none is often the label of a box, such as "Note", which has ended by then.
    """
    earlier = range(bisect(outline.starts, position))
    for number in reversed(earlier):
        if outline.anchors[number] or position - outline.starts[number] < _NEAR:
            return [number]
    return list(earlier[-1:])


def _spot_at(page: StoredText, position: int) -> Spot:
    number = bisect(page.passage_starts, position) - 1
    text = passage_text(page.passages, number)
    at = position - page.passage_starts[number]
    if len(text) - at < _TOP and number + 1 < len(page.passages):  # Or the snippet would be the heading alone.
        text += passage_text(page.passages, number + 1)
    return Spot(number, text, at)


def _section(page: StoredText, outline: Outline, number: int) -> Section | None:
    """None for the page's own heading."""
    label = outline.labels[number]
    if number == 0 and outline.starts[0] < _TOP and label in (page.title or label):
        return None
    anchor = outline.anchors[number]
    if anchor:
        return {"section": label, "section_url": f"{page.url}#{quote(anchor, safe=_SAFE_IN_FRAGMENT)}"}
    return {"section": label, "section_url": f"{page.url}#{_text_directive(page, outline, number)}"}


def _text_directive(page: StoredText, outline: Outline, number: int) -> str:
    """For a heading with no anchor. Browsers look for its words, and for those after it, which a menu would not have.

    One that cannot goes to the anchor before it. See https://wicg.github.io/scroll-to-text-fragment/.
    """
    spot = _spot_at(page, outline.starts[number])
    own_line, _, rest = spot.text[spot.at :].partition("\n")
    own_words = own_line.split()
    directive = _directive_text(own_words[:_LONGEST_TEXT_DIRECTIVE])
    next_words = rest.lstrip().partition("\n")[0].partition("\t")[0].split()[:2]
    if next_words and len(own_words) <= _LONGEST_TEXT_DIRECTIVE:
        directive += f",-{_directive_text(next_words)}"

    earlier_anchor = next(filter(None, reversed(outline.anchors[:number])), "")
    return f"{quote(earlier_anchor, safe=_SAFE_IN_FRAGMENT)}:~:text={directive}"


def _directive_text(words: list[str]) -> str:
    return quote(" ".join(words), safe="").replace("-", "%2D")


def _in_pdf(page: StoredText, outline: Outline, chosen: list[int], spot: Spot | None, snippet: Snippet) -> Description:
    def section_at(spot: Spot, label: str | None) -> Section:
        number = pdf_page_of(spot, page.passages)
        return {"section": label or f"Page {number}", "section_url": f"{page.url}#page={number}"}

    if not spot:
        url = f"{page.url}#page=1"
        return Description(url, None, url, [], snippet)
    best = section_at(spot, outline.labels[chosen[0]] if chosen else None)
    others = [
        section_at(_spot_at(page, outline.starts[number]), outline.labels[number])
        for number in chosen[1 : 1 + _MOST_OTHER_SECTIONS]
    ]
    return Description(best["section_url"], best["section"], best["section_url"], others, snippet)
