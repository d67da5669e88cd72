"""Build tantivy's queries for one index. This is where the ranking is decided.

The body alone decides whether a page matches. Its BM25 score is raised by bonuses: for the words in the title and
headings, for a name's exact spelling, and for a query that is the page's title.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from tantivy import Occur, Query

from crawler.features.search.index.clauses import Clause
from crawler.features.search.index.schema import SCHEMA, SHOWN, TEMPLATE, exact_term, title_key
from crawler.features.search.index.syntax import Filter, ParsedQuery
from crawler.features.search.index.words import words_of
from crawler.rules.urls import host_of, is_web, origin_of, resolve

_FIELD_WEIGHTS = {"title": 2.0, "headings": 0.7}  # Beside the body's 1.
_WHOLE_TITLE_BONUS = 30.0
_TITLE_PART_BONUS = 8.0
_MOST_ADJACENT_CLAUSES = 4  # A longer query gets no bonus for its words standing side by side.

_TYPE_ALIASES = {"htm": "html", "txt": "text"}
_LONGEST_PREFIX = 900  # Bytes. tantivy's automaton takes a state for each, and has 1,000.

_Subquery = tuple[Occur, Query]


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


def plan_query(
    query: ParsedQuery, clauses_by_language: Mapping[str, tuple[Clause, ...]], filters: Sequence[Query]
) -> QueryPlan:
    """Match each page against the clauses for its own language. Every language of the index must have some."""
    languages_by_clauses = defaultdict(list)
    for code, clauses in clauses_by_language.items():
        languages_by_clauses[clauses].append(code)
    if len(languages_by_clauses) == 1:
        (clauses,) = languages_by_clauses
        return _plan(query, clauses, filters)

    plans = []
    for clauses, codes in languages_by_clauses.items():
        in_these_languages = _any_of(_tag(f"language:{code}") for code in codes)
        plans.append(_plan(query, clauses, [*filters, in_these_languages]))
    partial_queries = [plan.some_words for plan in plans if plan.some_words]
    return QueryPlan(
        all_words=_any_of(plan.all_words for plan in plans),
        some_words=_any_of(partial_queries) if partial_queries else None,
        any_words=_any_of(plan.any_words for plan in plans),
    )


def filter_query(filter: Filter) -> Query:
    """The pages that pass a filter. It adds nothing to their scores."""
    if filter.name == "path":
        return _path_filter(filter.value)
    if filter.name == "site":
        return _site_filter(filter.value)
    value = filter.value.lower()
    return _tag(f"{filter.name}:{_TYPE_ALIASES.get(value, value)}")


def all_except(query: Query) -> Query:
    """The shown pages that do not match a query."""
    return Query.boolean_query([(Occur.Must, _tag(SHOWN)), (Occur.MustNot, query)])


def _no_template(query: Query) -> Query:
    return Query.boolean_query([(Occur.Must, query), (Occur.MustNot, _tag(TEMPLATE))])


def _path_filter(prefix: str) -> Query:
    if not prefix.startswith("/"):
        prefix = f"/{prefix}"
    return _starts_with("path", unquote(prefix, errors="replace"), score=0)


def _site_filter(site: str) -> Query:
    """The site is a host, a domain with or without `*.`, or a URL. Any of them may have a path."""
    if "://" not in site:
        site = "http://" + site.lstrip("*.")
    url = resolve(None, site)
    if not url or not is_web(url):
        return Query.empty_query()

    origin = origin_of(url)
    on_host = _tag(f"site:{host_of(origin)}")
    path = url[len(origin) :]
    if path == "/":
        return on_host
    return Query.boolean_query([(Occur.Must, on_host), (Occur.Must, _path_filter(path))])


def _plan(query: ParsedQuery, clauses: Sequence[Clause], filters: Sequence[Query]) -> QueryPlan:
    """The plan for the pages of the languages that share these clauses."""
    constraints = _subqueries(Occur.Must, filters)  # What even a page with only some of the words must meet.
    optional = []
    for clause in clauses:
        if clause.part.role == "excluded":
            constraints.append((Occur.MustNot, _match(clause)))
        elif clause.part.role == "required":
            constraints.append((Occur.Must, _match(clause)))
        else:
            optional.append(_match(clause))

    included = [clause for clause in clauses if clause.part.role != "excluded"]
    if not included:  # Filters alone list their pages.
        listed = Query.boolean_query([*constraints, (Occur.Must, _tag(SHOWN))])
        return QueryPlan(all_words=listed, some_words=None, any_words=listed)

    bonuses = _subqueries(Occur.Should, _bonuses(query, included))
    every_optional = _subqueries(Occur.Must, optional)
    all_words = Query.boolean_query([*constraints, *every_optional, *bonuses])
    if not optional or len(included) == 1:  # No page can have only some of the words.
        return QueryPlan(all_words=all_words, some_words=None, any_words=all_words)

    has_required = len(optional) < len(included)  # Then that alone makes a match.
    any_optional = (Occur.Should if has_required else Occur.Must, _any_of(optional))
    not_every_optional = (Occur.MustNot, Query.boolean_query(every_optional))
    return QueryPlan(
        all_words=all_words,
        some_words=Query.boolean_query([*constraints, any_optional, not_every_optional, *bonuses]),
        any_words=Query.boolean_query([*constraints, any_optional]),
    )


def _match(clause: Clause) -> Query:
    """The pages that have a clause."""
    if clause.part.prefix:
        return _starts_with("spellings", clause.part.prefix, score=1)
    return _in_field("body", clause)


def _bonuses(query: ParsedQuery, clauses: Sequence[Clause]) -> list[Query]:
    """The queries that add to a matching page's score."""
    bonuses = []
    for clause in clauses:
        bonuses += _clause_bonuses(clause)

    title = title_key(query.plain_text)
    bonuses.append(_tag(f"title:{title}", score=_WHOLE_TITLE_BONUS))
    bonuses.append(_tag(f"part:{title}", score=_TITLE_PART_BONUS))
    return bonuses + _adjacency_bonuses(clauses)


def _clause_bonuses(clause: Clause) -> list[Query]:
    bonuses = []
    if clause.part.prefix:  # Its match scores every page alike, so its commonest completions rank them.
        bonuses.append(_in_field("body", clause))
    for field, weight in _FIELD_WEIGHTS.items():
        bonuses.append(Query.boost_query(_in_field(field, clause), weight))

    name = clause.part.name
    if name:
        bonuses.append(exact_term("spellings", name))
        # os.path.join is defined on the page about os.path, and only used on the others.
        qualifier_length = len(_qualifier_words(name))
        if qualifier_length:
            bonuses.append(_phrase("title", clause.variants[0][:qualifier_length]))
    return bonuses


def _qualifier_words(name: str) -> list[str]:
    """The words before a qualified name's last dot. Neither .NET nor 3.11 has any."""
    is_qualified = "." in name.strip(".") and not name[0].isdigit()
    if not is_qualified:
        return []
    return words_of(name.rpartition(".")[0])


def _adjacency_bonuses(clauses: Sequence[Clause]) -> list[Query]:
    """A short query scores more where its words stand as they were typed. In the body too, that would cost double."""
    is_short = 1 < len(clauses) <= _MOST_ADJACENT_CLAUSES
    if not is_short or any(clause.part.prefix for clause in clauses):
        return []
    stems: list[str] = []
    for clause in clauses:
        stems += clause.variants[0]
    return [_phrase("title", stems), _phrase("headings", stems)]


def _in_field(field: str, clause: Clause) -> Query:
    """The pages that have any variant of a clause in a field, scored by the best."""
    phrases = [_phrase(field, stems) for stems in clause.variants if stems]
    if not phrases:
        return Query.empty_query()
    if len(phrases) == 1:
        return phrases[0]
    return Query.disjunction_max_query(phrases)


def _phrase(field: str, stems: Sequence[str]) -> Query:
    if len(stems) == 1:
        return Query.term_query(SCHEMA, field, stems[0], index_option="freq")
    return Query.phrase_query(SCHEMA, field, list(stems))


def _starts_with(field: str, prefix: str, *, score: float) -> Query:
    prefix = prefix.encode()[:_LONGEST_PREFIX].decode(errors="ignore")
    escaped = "".join(f"\\x{{{ord(character):x}}}" for character in prefix)
    try:
        matches = Query.regex_query(SCHEMA, field, f"{escaped}(?s:.)*")
    except ValueError:  # Too long for tantivy's automaton, or not text at all.
        return Query.empty_query()
    return Query.const_score_query(matches, score)


def _tag(tag: str, *, score: float = 0) -> Query:
    return Query.const_score_query(exact_term("tags", tag), score)


def _any_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query(_subqueries(Occur.Should, queries))


def _subqueries(occur: Occur, queries: Iterable[Query]) -> list[_Subquery]:
    return [(occur, query) for query in queries]
