"""One query in one crawl's index."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct
from tantivy import DocAddress, Query, Searcher

from crawler.core.chunks import chunks
from crawler.core.results import DEEPEST_OFFSET, MOST_RESULTS, Result
from crawler.features.search.index.clauses import Meaning, meaning_of
from crawler.features.search.index.filters import filter_queries
from crawler.features.search.index.hits import Description, HitDescriber
from crawler.features.search.index.languages import language
from crawler.features.search.index.links import LinkTarget
from crawler.features.search.index.queries import QueryPlan, plan_query
from crawler.features.search.index.ranking import Ranking
from crawler.features.search.index.schema import WEIGHT, WEIGHT_SCALE, count_matches
from crawler.features.search.index.searchable import SearchableIndex
from crawler.features.search.index.syntax import Filter, ParsedQuery
from crawler.features.search.index.text_store import StoredText
from crawler.features.search.index.vocabulary import Vocabulary

_LEAST_RARITY = 0.5  # That a clause counts for, though every page has it.
_SPARE_HITS = 6  # Beyond those wanted, to see whether the last has equals.
_LIMIT_GROWTH = 8  # If it has, this many times as many are asked for.
_MOST_READ_AT_ONCE = 10  # Pages, each of which may be a whole book.
_HIGHEST_LIMIT = DEEPEST_OFFSET + MOST_RESULTS + _SPARE_HITS


class Hit(Struct, frozen=True):
    """A page that has been found, before it is described."""

    source: "IndexSearch"
    address: DocAddress
    rank: int  # Among its source's hits with all the words, or among those with some.
    score: float
    has_all_words: bool


class Matches(NamedTuple):
    """The numbers of pages that match, and the best of them."""

    total: int = 0
    total_with_all_words: int = 0
    best: Sequence[Hit] = ()


class IndexSearch:
    """Finds a query's pages, and describes them. It holds the index open only during `run`."""

    def __init__(self, index: SearchableIndex, query: ParsedQuery) -> None:
        self.name = index.version.name
        self._index = index
        self._query = query
        self._link_votes: Counter[LinkTarget] = Counter()
        # Both by language code.
        self._meanings: dict[str, Meaning] = {}
        self._describers: dict[str, HitDescriber] = {}

    def run(self, filters: Sequence[Filter], depth: int) -> Matches:
        """Count the matching pages, and find the best `depth` of them."""
        is_empty = not self._index.languages
        if is_empty:
            return Matches()

        vocabulary = Vocabulary(self._index)
        self._meanings = {code: meaning_of(self._query, vocabulary, language(code)) for code in self._index.languages}
        ranking = Ranking(self._query, vocabulary)
        plan = plan_query(self._meanings, ranking, filter_queries(self.name, filters, self._query.excluded_filters))
        self._link_votes = ranking.link_votes

        searcher = vocabulary.searcher
        pages_plan = plan.without_templates() if self._index.has_templates else plan
        full = self._collect(searcher, pages_plan.all_words, depth, has_all_words=True)
        if self._index.has_templates and not full.total:
            full = self._collect(searcher, plan.all_words, depth, has_all_words=True)
            if full.total:  # Only templates have all the words. Each gives one page, which must not come twice.
                return full
        return self._with_partial_matches(searcher, pages_plan, full, depth)

    def describe(self, hits: Sequence[Hit]) -> list[Result]:
        results: list[Result] = []
        for batch in chunks(hits, _MOST_READ_AT_ONCE):
            pages = self._index.stored_texts([hit.address for hit in batch])
            descriptions = []
            for code, alike in groupby(pages, key=attrgetter("language")):
                descriptions += self._describer(code).describe(list(alike))
            results += map(self._result, batch, pages, descriptions)
        return results

    def _result(self, hit: Hit, page: StoredText, description: Description) -> Result:
        return {
            "url": description.url,
            "title": page.title,
            "section": description.section,
            "section_url": description.section_url,
            "other_sections": description.other_sections,
            "snippet": description.snippet.text,
            "snippet_html": description.snippet.as_html(),
            "highlights": description.snippet.highlights,
            "crawl": self.name,
            "type": page.type,
            "score": round(hit.score, 3),
            "has_all_words": hit.has_all_words,
        }

    def _with_partial_matches(self, searcher: Searcher, plan: QueryPlan, full: Matches, depth: int) -> Matches:
        if not plan.some_words:
            return full
        if full.total >= depth:  # No partial match will be shown, so they need no scores.
            return full._replace(total=count_matches(searcher, plan.any_words))
        partial = self._collect(searcher, plan.some_words, depth - full.total, has_all_words=False)
        return Matches(full.total + partial.total, full.total, [*full.best, *partial.best])

    def _collect(self, searcher: Searcher, query: Query, depth: int, *, has_all_words: bool) -> Matches:
        has_weights = not self._index.is_first_format
        total, scored = _search_past_ties(searcher, query, depth, weight_field=WEIGHT if has_weights else None)
        scale = self._query_weight() * (WEIGHT_SCALE if has_weights else 1)
        hits = [Hit(self, address, rank, score / scale, has_all_words) for rank, (score, address) in enumerate(scored)]
        return Matches(total, total if has_all_words else 0, hits)

    def _query_weight(self) -> float:
        """Scores are divided by it. Or a site that seldom mentions the words would outrank one that is about them."""
        weights = [
            sum(max(clause.rarity, _LEAST_RARITY) for clause in each.included) for each in self._meanings.values()
        ]
        return max(weights) or 1

    def _describer(self, code: str) -> HitDescriber:
        if code not in self._describers:
            self._describers[code] = HitDescriber(
                self._meanings[code], language(code), self._link_votes, self._query.text
            )
        return self._describers[code]


def _search_past_ties(
    searcher: Searcher, query: Query, depth: int, *, weight_field: str | None
) -> tuple[int, list[tuple[float, DocAddress]]]:
    """The number of matches, and the score and address of the best `depth`.

    Which of several equal hits tantivy keeps at its limit depends on the limit, so paging would repeat and skip some.
    It is therefore asked for more until the last hit wanted has all its equals, or for a fixed number.
    """
    limit = depth + _SPARE_HITS
    while True:
        result: Any = searcher.search(query, limit, weight_by_field=weight_field)  # Its stubs lack `count`.
        hits = result.hits
        if len(hits) < limit or limit >= _HIGHEST_LIMIT:
            break
        last_wanted_score, _ = hits[depth - 1]
        lowest_score, _ = hits[-1]
        if lowest_score < last_wanted_score:
            break
        limit = min(_LIMIT_GROWTH * limit, _HIGHEST_LIMIT)
    return result.count, hits[:depth]
