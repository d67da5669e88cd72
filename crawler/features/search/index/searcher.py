"""Search one index or several, and describe the hits."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from tantivy import DocAddress, Query, Searcher

from crawler.core.results import DEEPEST_OFFSET, MOST_RESULTS, Result, Results
from crawler.features.search.index.clauses import Clause, clauses_of
from crawler.features.search.index.languages import language
from crawler.features.search.index.queries import QueryPlan, all_except, filter_query, plan_query
from crawler.features.search.index.schema import count_matches
from crawler.features.search.index.searchable import SearchableIndex
from crawler.features.search.index.snippets import SnippetMaker
from crawler.features.search.index.suggestions import did_you_mean
from crawler.features.search.index.syntax import Filter, ParsedQuery, parse_query, without_surrogates

FilterOptions = Mapping[str, str | None]  # The values of `site`, `path` and `type`. An empty one is no filter.

_SPARE_HITS = 6  # Beyond those wanted, to see whether the last has equals.
_LIMIT_GROWTH = 8  # If it has, this many times as many are asked for.
_HIGHEST_LIMIT = DEEPEST_OFFSET + MOST_RESULTS + _SPARE_HITS


class _Hit(NamedTuple):
    source: "_IndexSearch"
    address: DocAddress
    score: float
    has_all_words: bool


class _Matches(NamedTuple):
    total: int
    best: list[_Hit]


def search(
    indexes: Sequence[SearchableIndex],
    query: str,
    filters: FilterOptions,
    limit: int,
    offset: int,
    *,
    exact: bool = False,
    typing: bool = False,
) -> Results:
    """Search some crawls' indexes as one. Pages with all the words come first, then those with only some."""
    parsed = parse_query(query)
    all_filters = [Filter(name, without_surrogates(value)) for name, value in filters.items() if value]
    all_filters += parsed.filters

    has_words = any(part.role != "excluded" for part in parsed.parts)
    if not has_words and not parsed.filters:  # Exclusions alone find nothing.
        indexes = []

    depth = max(offset + limit, 1)  # tantivy panics at 0.
    total = 0
    hits: list[_Hit] = []
    for index in indexes:
        matches = _IndexSearch(index, parsed).run(all_filters, depth)
        total += matches.total
        hits += matches.best
        if len(hits) > 2 * depth:  # Or a deep page of hundreds of crawls would hold millions.
            hits = _best(hits, depth)
    hits = _best(hits, depth)

    has_full_match = bool(hits) and hits[0].has_all_words
    meant = None if has_full_match else did_you_mean(parsed, indexes)
    if meant and not exact:
        again = search(indexes, meant, filters, limit, offset, exact=True)
        return again | {"query": parsed.text, "did_you_mean": meant, "is_corrected": True}
    return {
        "total_with_all_words": total
        if all(hit.has_all_words for hit in hits)
        else sum(hit.has_all_words for hit in hits),
        "is_corrected": False,
        "excluded": [" ".join(part.words) for part in parsed.parts if part.role == "excluded"],
        "query": parsed.text,
        "total": total,
        "offset": offset,
        "did_you_mean": meant,
        "results": [hit.source.describe(hit) for hit in hits[offset : offset + limit]],
    }


def _best(hits: list[_Hit], depth: int) -> list[_Hit]:
    """Equal hits stay in their order."""
    return sorted(hits, key=attrgetter("has_all_words", "score"), reverse=True)[:depth]


class _IndexSearch:
    """One query in one crawl's index. It holds the index open only during `run`."""

    def __init__(self, index: SearchableIndex, query: ParsedQuery) -> None:
        self._index = index
        self._query = query
        # Both by language code.
        self._clauses: dict[str, tuple[Clause, ...]] = {}
        self._snippet_makers: dict[str, SnippetMaker] = {}

    def run(self, filters: Sequence[Filter], depth: int) -> _Matches:
        """Count the matching pages, and find the best `depth` of them."""
        whole_crawl = Filter("site", self._index.version.name)  # A crawl's name may be given as a site.
        is_empty = not self._index.languages
        if is_empty or whole_crawl in self._query.excluded_filters:
            return _Matches(total=0, best=[])

        searcher = self._index.searcher()
        self._clauses = {code: clauses_of(searcher, self._query, language(code)) for code in self._index.languages}
        filter_queries = [filter_query(filter) for filter in filters if filter != whole_crawl]
        filter_queries += [all_except(filter_query(filter)) for filter in self._query.excluded_filters]
        plan = plan_query(self._query, self._clauses, filter_queries)

        pages_plan = plan.without_templates() if self._index.has_templates else plan
        full = self._collect(searcher, pages_plan.all_words, depth, has_all_words=True)
        if self._index.has_templates and not full.total:
            full = self._collect(searcher, plan.all_words, depth, has_all_words=True)
            if full.total:  # Only templates have all the words. Each gives one page, which must not come twice.
                return full
        return self._with_partial_matches(searcher, pages_plan, full, depth)

    def _with_partial_matches(self, searcher: Searcher, plan: QueryPlan, full: _Matches, depth: int) -> _Matches:
        if not plan.some_words:
            return full
        if full.total >= depth:  # No partial match will be shown, so they need no scores.
            return _Matches(count_matches(searcher, plan.any_words), full.best)
        partial = self._collect(searcher, plan.some_words, depth - full.total, has_all_words=False)
        return _Matches(full.total + partial.total, full.best + partial.best)

    def describe(self, hit: _Hit) -> Result:
        page = self._index.stored_text(hit.address)
        is_pdf = page.type == "pdf"
        snippet = self._snippet_maker(page.language).make(page.passages, page.description, is_pdf=is_pdf)
        return {
            "url": f"{page.url}#page={snippet.page}" if is_pdf else page.url,
            "title": page.title,
            "section": "Placeholder section",
            "section_url": page.url + "#first",
            "other_sections": [{"section": "Another placeholder", "section_url": page.url + "#second"}],
            "snippet": snippet.text,
            "snippet_html": snippet.as_html(),
            "highlights": snippet.highlights,
            "crawl": self._index.version.name,
            "type": page.type,
            "score": round(hit.score, 3),
            "has_all_words": hit.has_all_words,
        }

    def _collect(self, searcher: Searcher, query: Query, depth: int, *, has_all_words: bool) -> _Matches:
        total, scored = _search_past_ties(searcher, query, depth)
        return _Matches(total, [_Hit(self, address, score, has_all_words) for score, address in scored])

    def _snippet_maker(self, code: str) -> SnippetMaker:
        if code not in self._snippet_makers:
            self._snippet_makers[code] = SnippetMaker(self._clauses[code], language(code))
        return self._snippet_makers[code]


def _search_past_ties(searcher: Searcher, query: Query, depth: int) -> tuple[int, list[tuple[float, DocAddress]]]:
    """The number of matches, and the score and address of the best `depth`.

    Which of several equal hits tantivy keeps at its limit depends on the limit, so paging would repeat and skip some.
    It is therefore asked for more until the last hit wanted has all its equals, or for a fixed number.
    """
    limit = depth + _SPARE_HITS
    while True:
        result: Any = searcher.search(query, limit)  # tantivy's type stubs leave out `count`.
        hits = result.hits
        if len(hits) < limit or limit >= _HIGHEST_LIMIT:
            break
        last_wanted_score, _ = hits[depth - 1]
        lowest_score, _ = hits[-1]
        if lowest_score < last_wanted_score:
            break
        limit = min(_LIMIT_GROWTH * limit, _HIGHEST_LIMIT)
    return result.count, hits[:depth]
