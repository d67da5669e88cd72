"""Learn a site's template from a sample of its pages."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice, pairwise
from statistics import median_low

from crawler.core.records import Link
from crawler.rules.site_templates import SiteTemplate
from crawler.rules.template_lines import is_short, lines_of, undated
from crawler.rules.urls import path_and_query, without_query

FEWEST_PAGES = 6  # Fewer cannot show what is template.

# Not a half, at which a site of two equal parts would gain and lose a template with every page.
_MOST = 0.6
_NEARLY_ALL = 0.9
_NEAR_COPY = 8  # A page is one if it shares more than this many characters of prose for each of its own.
_DATE_SPELLINGS = 2  # A run that was cut short leaves the dates of two builds.
_PAGES_ASKED_FOR_LINKS = 3
_EDGE = 20_000  # Characters. Of a long page, only so much of each end is compared.

_WORD = re.compile(r"\w+")
_EDITION_FOLDER = re.compile(
    r"""
    (?<=/)(?:[a-z]{2}(?:[-_][a-z]{2,4})?|v\d[\w.-]*|\d+\.[\w.-]+|latest|stable|current|next|dev)(?=/)
    | (?:(?<=^/)|(?<=/docs/))\d\d?(?=/)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_EDITION_DEPTH = 3  # Folders.


class SampledPage:
    """What is compared of one page."""

    def __init__(self, title: str | None, text: str, links: Iterable[Link]) -> None:
        self.title = title
        if len(text) > 2 * _EDGE:
            text = f"{text[:_EDGE]}\n{text[-_EDGE:]}"
        self.lines = lines_of(text)
        self.counts = Counter(self.lines)
        self._link_texts = " ".join([link.text for link in links])

    def is_links(self, line: str) -> bool:
        """Whether the line has no word but those of the page's links, as a menu has not."""
        return self._link_words.issuperset(_WORD.findall(line))

    @cached_property
    def dated_lines(self) -> dict[str, str]:
        """The undated form of each line that has a date."""
        forms = ((line, undated(line, previous)) for previous, line in pairwise(["", *self.lines]))
        return {line: form for line, form in forms if form}

    @cached_property
    def _link_words(self) -> frozenset[str]:
        return frozenset(_WORD.findall(self._link_texts))


def edition_of(url: str, language: str | None) -> tuple[str, ...]:
    """The language and version of its site that a page belongs to. Each may have a template of its own."""
    folders = without_query(path_and_query(url)).split("/")[1:-1]
    path = f"/{'/'.join(folders[:_EDITION_DEPTH])}/"
    return (language or "").lower().partition("-")[0], *_EDITION_FOLDER.findall(path)


def learn(pages: Sequence[SampledPage], home: SampledPage | None) -> SiteTemplate:
    """The template of some pages with different texts. `home` is their home page, if that is known."""
    pages = _without_near_copies(pages, home)
    if len(pages) < FEWEST_PAGES:
        return SiteTemplate()

    common = _common_lines(pages)
    dates = _common_dates(pages)
    dated = {line: form for page in pages for line, form in page.dated_lines.items() if form in dates}
    lines = common - dated.keys()

    short = {line for line in lines if is_short(line) and not _is_menu(line, pages)}
    values = _values(short, common | dated.keys(), pages)
    if home and not common.isdisjoint(home.counts):  # What the home page's template lacks is about the other pages.
        values |= short - home.counts.keys()
    details = values | {line for line in short if not _is_everywhere(line, pages, home)}
    details |= {dated[line] for line in dated if is_short(line)} - _dates_of(home)
    return SiteTemplate(frozenset(lines), frozenset(dates), frozenset(details), frozenset(values))


def combined(templates: Sequence[SiteTemplate]) -> SiteTemplate:
    """One template for all the editions of a site."""
    return SiteTemplate(
        lines=frozenset().union(*(template.lines for template in templates)),
        dates=frozenset().union(*(template.dates for template in templates)),
        details=frozenset().union(*(template.details for template in templates)),
        values=frozenset().union(*(template.values for template in templates)),
    )


def text_of(template: SiteTemplate, pages: Sequence[SampledPage]) -> str:
    """A template's lines as the pages spell them, in the order in which they first come."""
    spellings: dict[str, str] = {}
    for page in pages:
        for line in page.lines:
            if line in template.lines:
                spellings[line] = line
            elif template.dates and page.dated_lines.get(line) in template.dates:
                spellings.setdefault(page.dated_lines[line], line)
    return "\n".join(spellings.values())


def _common_lines(pages: Sequence[SampledPage]) -> set[str]:
    counts: Counter[str] = Counter()
    for page in pages:
        counts.update(page.counts.keys())
    fewest = _fewest_with_template(pages)
    return {line for line, count in counts.items() if count >= fewest}


def _common_dates(pages: Sequence[SampledPage]) -> set[str]:
    """The undated forms of the lines that have the same date on most pages. A page's own date is none of them."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for page in pages:
        for line, form in page.dated_lines.items():
            spellings[form][line] += 1

    fewest = _fewest_with_template(pages)
    dates = set()
    for form, counts in spellings.items():
        commonest = counts.most_common(_DATE_SPELLINGS)
        if sum(count for _, count in commonest) >= fewest:
            dates.add(form)
    return dates


def _fewest_with_template(pages: Sequence[SampledPage]) -> float:
    return max(_MOST * len(pages), FEWEST_PAGES - 1)


def _without_near_copies(pages: Sequence[SampledPage], home: SampledPage | None) -> list[SampledPage]:
    """Pages that are nearly all shared prose count as one, or their content would be taken for a template.

    What a page shares with a home page of another title is the site's, however little the page has of its own.
    """
    common = _common_lines(pages)
    prose = {line for line in common if not _is_menu(line, pages)}

    distinct = []
    has_copy = False
    for page in pages:
        copied = page.counts.keys() & prose
        if home and home.title != page.title:
            copied -= home.counts.keys()
        shared = sum(map(len, copied))
        own = sum(map(len, page.counts.keys() - common))
        is_copy = shared > _NEAR_COPY * own
        if not (is_copy and has_copy):
            distinct.append(page)
        has_copy = has_copy or is_copy
    return distinct


def _is_menu(line: str, pages: Sequence[SampledPage]) -> bool:
    having = (page for page in pages if line in page.counts)
    return all(page.is_links(line) for page in islice(having, _PAGES_ASKED_FOR_LINKS))


def _is_everywhere(line: str, pages: Sequence[SampledPage], home: SampledPage | None) -> bool:
    """Whether the line is the site's, and not just that of all its products. A list of those has it more than once."""
    if not home or home.counts[line] != 1:
        return False
    return sum(line in page.counts for page in pages) >= _NEARLY_ALL * len(pages)


def _dates_of(page: SampledPage | None) -> set[str]:
    return set(page.dated_lines.values()) if page else set()


def _values(short: set[str], common: set[str], pages: Sequence[SampledPage]) -> set[str]:
    """The short lines in whose place other pages have another, as "In stock" has "Sold out"."""
    endings = {page: _short_ending(page, common) for page in pages}
    shared = {page: len(page.counts.keys() & common) for page in pages}
    usual_share = median_low(shared.values())
    # Only pages that are otherwise built alike have such a place.
    alike = [page for page in pages if endings[page] and 2 * shared[page] >= usual_share - 1]

    values = set()
    for line in short:
        rivals = Counter(endings[page] for page in alike if line not in page.counts)
        if any(count > 1 or _shape(line) & _shape(rival) for rival, count in rivals.items()):
            values.add(line)
    return values


def _shape(line: str) -> set[str]:
    """Its words, with all numbers as one."""
    return {"0" if word.isdecimal() else word for word in _WORD.findall(line.lower())}


def _short_ending(page: SampledPage, common: set[str]) -> str:
    """The last line of the page's own if it could be a value, or else nothing."""
    last = next((line for line in reversed(page.lines) if line not in common), "")
    return last if is_short(last) and not page.is_links(last) else ""
