"""Search one index or several."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from crawler.core.results import Results
from crawler.features.search.index.index_search import Hit, IndexSearch, Matches
from crawler.features.search.index.searchable import SearchableIndex
from crawler.features.search.index.suggestions import did_you_mean
from crawler.features.search.index.syntax import Filter, ParsedQuery, parse_query, without_surrogates
from crawler.features.search.index.vocabulary import Vocabulary

FilterOptions = Mapping[str, str | None]  # The values of `site`, `path` and `type`. An empty one is no filter.

_OVERLAP_DEPTH = 1000  # So many hits of crawls that share an origin are compared, to count each URL once.


class Found(NamedTuple):
    """What a search has found, before its pages are read."""

    summary: Results  # With no results yet.
    hits: Sequence[Hit]

    def described(self) -> Results:
        results = []
        for source, hits in groupby(self.hits, key=attrgetter("source")):
            results += source.describe(list(hits))
        return {**self.summary, "results": results}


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
    return find(indexes, query, filters, limit, offset, exact=exact, typing=typing).described()


def find(
    indexes: Sequence[SearchableIndex],
    query: str,
    filters: FilterOptions,
    limit: int,
    offset: int,
    *,
    exact: bool,
    typing: bool,
) -> Found:
    """The first half of `search`."""
    options = [Filter(name, without_surrogates(value)) for name, value in filters.items() if value and value.strip()]
    depth = max(offset + limit, 1)  # tantivy panics at 0.
    parse = partial(parse_query, is_known_flag=partial(_is_known_flag, indexes), typing=typing)
    typed = parse(query)

    meant = did_you_mean(typed, options, indexes)
    matches = _search_all(indexes, parse(meant), options, depth) if meant else Matches()
    if not matches.total:  # A correction that finds nothing is no help.
        meant = None
    is_corrected = bool(meant) and not exact
    if not is_corrected:
        matches = _search_all(indexes, typed, options, depth)
    summary: Results = {
        "query": typed.text,
        "total": matches.total,
        "total_with_all_words": matches.total_with_all_words,
        "offset": offset,
        "did_you_mean": meant,
        "is_corrected": is_corrected,
        "excluded": typed.exclusions,
        "results": [],
    }
    return Found(summary, matches.best[offset : offset + limit])


def _is_known_flag(indexes: Sequence[SearchableIndex], flag: str) -> bool:
    """Two letters, as in -rf, need only be written so. Longer ones are often words, and so must be defined."""
    vocabularies = map(Vocabulary, indexes)
    if len(flag) == len("-rf"):
        return any(vocabulary.has_spelling(flag) for vocabulary in vocabularies)
    return any(vocabulary.defines(flag) for vocabulary in vocabularies)


def _search_all(indexes: Sequence[SearchableIndex], query: ParsedQuery, options: list[Filter], depth: int) -> Matches:
    has_words = any(part.role != "excluded" for part in query.parts)
    if not has_words and not query.filters:  # Exclusions alone find nothing.
        return Matches()
    filters = options + query.filters
    if len(indexes) == 1:
        return IndexSearch(indexes[0], query).run(filters, depth)

    crawls_by_origin = Counter(origin for index in indexes for origin in index.origins)
    total = 0
    total_with_all_words = 0
    hits: list[Hit] = []
    by_url: dict[str, Hit] = {}  # The best hit of each URL that several crawls may have.
    for index in indexes:
        may_overlap = any(crawls_by_origin[origin] > 1 for origin in index.origins)
        matches = IndexSearch(index, query).run(filters, max(depth, _OVERLAP_DEPTH) if may_overlap else depth)
        total += matches.total
        total_with_all_words += matches.total_with_all_words
        if may_overlap:
            repeated = _keep_best_by_url(by_url, matches.best, index)
            total -= len(repeated)
            total_with_all_words -= sum(hit.has_all_words for hit in repeated)
        else:
            hits += matches.best
        if len(hits) > 2 * depth:  # Or a deep page of hundreds of crawls would hold millions.
            hits = _best(hits, depth)
    return Matches(total, total_with_all_words, _best([*hits, *by_url.values()], depth))


def _keep_best_by_url(by_url: dict[str, Hit], hits: Sequence[Hit], index: SearchableIndex) -> list[Hit]:
    """Add one index's hits, and give those that are not kept because their URL has a better one."""
    repeated = []
    for url, hit in zip(index.urls_of([hit.address for hit in hits]), hits, strict=True):
        known = by_url.setdefault(url, hit)
        if known is not hit:
            by_url[url], worse = _best([known, hit], 2)
            repeated.append(worse)
    return repeated


def _best(hits: list[Hit], depth: int) -> list[Hit]:
    """Equal hits come in the order of their crawls, and then in the order that they had."""
    by_crawl = sorted(hits, key=attrgetter("source.name", "rank"))
    return sorted(by_crawl, key=attrgetter("has_all_words", "score"), reverse=True)[:depth]
