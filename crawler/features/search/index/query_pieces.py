"""Small queries of tantivy's, from which a search's are put together."""

from collections.abc import Iterable, Sequence

from tantivy import Occur, Query

from crawler.features.search.index.schema import SCHEMA, exact_term

Subquery = tuple[Occur, Query]

LONGEST_PATTERN = 900  # Bytes. tantivy's automaton takes a state for each, and has 1,000.


def phrase(field: str, terms: Sequence[str]) -> Query:
    if len(terms) == 1:
        return Query.term_query(SCHEMA, field, terms[0], index_option="freq")
    return Query.phrase_query(SCHEMA, field, list(terms))


def starts_with(field: str, prefix: str, *, score: float) -> Query:
    prefix = prefix.encode()[:LONGEST_PATTERN].decode(errors="ignore")
    try:
        matches = Query.regex_query(SCHEMA, field, f"{escaped(prefix)}(?s:.)*")
    except ValueError:  # Too long for tantivy's automaton, or not text at all.
        return Query.empty_query()
    return Query.const_score_query(matches, score)


def escaped(text: str) -> str:
    """A regular expression of tantivy's that matches just this text."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)


def tag(tag: str, *, score: float = 0) -> Query:
    return Query.const_score_query(exact_term("tags", tag), score)


def weighted(query: Query, weight: float) -> Query:
    return query if weight == 1 else Query.boost_query(query, weight)


def any_of(queries: Iterable[Query]) -> Query:
    """Scored by their sum."""
    return Query.boolean_query(subqueries(Occur.Should, queries))


def best_of(queries: Sequence[Query], *, others: float = 0.0) -> Query:
    """Scored by the best, and by this share of the `others`."""
    if not queries:
        return Query.empty_query()
    if len(queries) == 1:
        return queries[0]
    return Query.disjunction_max_query(queries, others)


def subqueries(occur: Occur, queries: Iterable[Query]) -> list[Subquery]:
    return [(occur, query) for query in queries]
