"""Put together tantivy's queries for one index: which pages match, in full or in part. `ranking` scores them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tantivy import Occur, Query

from crawler.features.search.index.clauses import Meaning
from crawler.features.search.index.query_pieces import any_of, subqueries, tag
from crawler.features.search.index.ranking import Ranking
from crawler.features.search.index.schema import SHOWN, TEMPLATE


class QueryPlan(NamedTuple):
    """The queries for one search. Pages with all the words come first, whatever their scores, so they are apart."""

    all_words: Query
    some_words: Query | None  # The pages with some of the words but not all. None if there can be none.
    any_words: Query  # Both together, for counting.

    def without_templates(self) -> "QueryPlan":
        """The same for pages alone, and not the documents of their sites' templates."""
        return QueryPlan(
            all_words=_no_template(self.all_words),
            some_words=_no_template(self.some_words) if self.some_words else None,
            any_words=_no_template(self.any_words),
        )


def plan_query(meanings: Mapping[str, Meaning], ranking: Ranking, filters: Sequence[Query]) -> QueryPlan:
    """Match each page against the query's meaning in its own language. Every language of the index must have one."""
    languages_by_meaning = defaultdict(list)
    for code, meaning in meanings.items():
        languages_by_meaning[meaning].append(code)
    if len(languages_by_meaning) == 1:
        (meaning,) = languages_by_meaning
        return _plan(meaning, ranking, filters)

    plans = []
    for meaning, codes in languages_by_meaning.items():
        in_these_languages = any_of(tag(f"language:{code}") for code in codes)
        plans.append(_plan(meaning, ranking, [*filters, in_these_languages]))
    partial_queries = [plan.some_words for plan in plans if plan.some_words]
    return QueryPlan(
        all_words=any_of(plan.all_words for plan in plans),
        some_words=any_of(partial_queries) if partial_queries else None,
        any_words=any_of(plan.any_words for plan in plans),
    )


def _no_template(query: Query) -> Query:
    return Query.boolean_query([(Occur.Must, query), (Occur.MustNot, tag(TEMPLATE))])


def _plan(meaning: Meaning, ranking: Ranking, filters: Sequence[Query]) -> QueryPlan:
    """The plan for the pages of the languages that share this meaning."""
    constraints = subqueries(Occur.Must, filters)  # What even a page with only some of the words must meet.
    optional = []
    for clause in meaning.clauses:
        match = ranking.match(clause)
        if clause.part.role == "excluded":
            constraints.append((Occur.MustNot, match))
        elif clause.part.role == "required":
            constraints.append((Occur.Must, match))
        else:
            optional.append(match)

    included = meaning.included
    if not included:  # Filters alone list their pages.
        listed = Query.boolean_query([*constraints, (Occur.Must, tag(SHOWN))])
        return QueryPlan(all_words=listed, some_words=None, any_words=listed)

    bonuses = subqueries(Occur.Should, ranking.bonuses(meaning))
    every_optional = subqueries(Occur.Must, optional)
    all_words = Query.boolean_query([*constraints, *every_optional, *bonuses])
    if not optional or len(included) == 1:  # No page can have only some of the words.
        return QueryPlan(all_words=all_words, some_words=None, any_words=all_words)

    has_required = len(optional) < len(included)  # Then that alone makes a match.
    occur = Occur.Should if has_required else Occur.Must
    any_optional = ranking.any_match([clause for clause in included if clause.part.role == "optional"])
    not_every_optional = (Occur.MustNot, Query.boolean_query(every_optional))
    return QueryPlan(
        all_words=all_words,
        some_words=Query.boolean_query([*constraints, (occur, any_of(optional)), not_every_optional, *bonuses]),
        any_words=Query.boolean_query([*constraints, (occur, any_optional)]),
    )
