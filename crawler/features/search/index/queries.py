"""Turn what was asked into tantivy's queries for one index."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple
from urllib.parse import unquote

from tantivy import Occur, Query, Searcher

from crawler.features.search.index.documents import SCHEMA, SHOWN, title_key
from crawler.features.search.index.languages import Language
from crawler.features.search.index.syntax import Asked, QueryPart
from crawler.features.search.index.words import folded, words_of
from crawler.rules.urls import host_of, is_web, origin_of, resolve

_WEIGHTS = (("title", 2.0), ("headings", 0.7))  # Beside the body's 1.
_WHOLE_TITLE, _PART_OF_TITLE = 30.0, 8.0
_READINGS = 6
_TYPE_NAMES = {"htm": "html", "txt": "text"}
_LONGEST_START = 900  # Bytes. tantivy's automaton takes a state for each, and has 1,000.


class Clause(NamedTuple):
    """A part, as one language reads it."""

    part: QueryPart
    readings: tuple[tuple[str, ...], ...]  # Each is a run of stems. For a prefix, those of its commonest completions.


class Queries(NamedTuple):
    every: Query  # The pages with all the words, scored.
    rest: Query | None  # Those with only some, scored. None if there can be none.
    either: Query  # Both together, for counting.


def clauses_of(searcher: Searcher, asked: Asked, language: Language) -> tuple[Clause, ...]:
    """Stop words are dropped, unless there is nothing else."""

    def is_idle(part: QueryPart) -> bool:
        is_plain = part.role == "wanted" and len(part.words) == 1 and not (part.prefix or part.name)
        return is_plain and language.is_stop_word(part.words[0])

    parts = [part for part in asked.parts if not is_idle(part)]
    if all(part.role == "excluded" for part in parts):
        parts = asked.parts
    return tuple(Clause(part, _readings(searcher, part, language)) for part in parts)


def queries_for(asked: Asked, clauses: Mapping[str, tuple[Clause, ...]], filters: Sequence[Query]) -> Queries:
    """`clauses` has each language of the index. A page is matched as its own language reads the query."""
    alike = defaultdict(list)
    for code, read in clauses.items():
        alike[read].append(code)
    if len(alike) == 1:
        return _queries(asked, next(iter(alike)), filters)
    found = [
        _queries(asked, read, [*filters, _any(_tag(f"language:{code}", 0) for code in codes)])
        for read, codes in alike.items()
    ]
    rests = [each.rest for each in found if each.rest]
    return Queries(_any(each.every for each in found), _any(rests) if rests else None, _any(e.either for e in found))


def filter_for(name: str, value: str) -> Query:
    if name == "path":
        path = unquote(value if value.startswith("/") else f"/{value}", errors="replace")
        return _starting("path", path, 0)
    if name != "site":
        return _tag(f"{name}:{_TYPE_NAMES.get(value.lower(), value.lower())}", 0)
    url = resolve(None, value if "://" in value else f"http://{value.lstrip('*.')}")
    if not url or not is_web(url):
        return Query.empty_query()
    origin = origin_of(url)
    host, path = _tag(f"site:{host_of(origin)}", 0), url[len(origin) :]
    return host if path == "/" else _all([(Occur.Must, host), (Occur.Must, filter_for("path", path))])


def all_but(query: Query) -> Query:
    return _all([(Occur.Must, _tag(SHOWN, 0)), (Occur.MustNot, query)])


def _readings(searcher: Searcher, part: QueryPart, language: Language) -> tuple[tuple[str, ...], ...]:
    if part.prefix:
        found = (word for word, _ in searcher.terms_with_prefix("spellings", part.prefix, limit=_READINGS))
        return tuple({tuple(language[word.partition("=")[0]][0].split()): None for word in found})
    choices = []
    for word in part.words:
        stems = [language.stem(word)]
        if language.code != "en":  # The page may have accents where the query has none, or the reverse.
            plain = folded(word)
            accented = searcher.terms_with_prefix("spellings", f"{plain}=", limit=_READINGS)
            stems += [language.stem(plain), *(term.partition("=")[2] for term, _ in accented)]
        choices.append(dict.fromkeys(stems))
    return tuple(islice(product(*choices), _READINGS))


def _queries(asked: Asked, clauses: Sequence[Clause], filters: Sequence[Query]) -> Queries:
    fixed = [(Occur.Must, each) for each in filters]
    wanted, bonuses = [], []
    for clause in clauses:
        part, match = clause.part, _in("body", clause)
        if part.prefix:
            bonuses += [match] * (part.role != "excluded")
            match = _starting("spellings", part.prefix, 1)
        if part.role == "excluded":
            fixed.append((Occur.MustNot, match))
            continue
        if part.role == "required":
            fixed.append((Occur.Must, match))
        else:
            wanted.append(match)
        bonuses += [Query.boost_query(_in(field, clause), weight) for field, weight in _WEIGHTS]
        if part.name:
            bonuses.append(Query.term_query(SCHEMA, "spellings", part.name, "basic"))
        if part.name and "." in part.name.strip(".") and not part.name[0].isdigit():
            # os.path.join is defined on the page about os.path, and only used on the others.
            owner = len(words_of(part.name.rpartition(".")[0]))
            bonuses += [_run("title", clause.readings[0][:owner])] if owner else []
    if not bonuses:  # Filters alone list their pages.
        return Queries(found := _all([*fixed, (Occur.Must, _tag(SHOWN, 0))]), None, found)
    title = title_key(asked.plain)
    bonuses += [_tag(f"title:{title}", _WHOLE_TITLE), _tag(f"part:{title}", _PART_OF_TITLE)]
    bonuses += _side_by_side(clauses)
    scoring, musts = [(Occur.Should, each) for each in bonuses], [(Occur.Must, each) for each in wanted]
    every = _all([*fixed, *musts, *scoring])
    is_anchored = any(clause.part.role == "required" for clause in clauses)
    if len(wanted) + is_anchored < 2:
        return Queries(every, None, every)
    either = [*fixed, (Occur.Should if is_anchored else Occur.Must, _any(wanted))]
    return Queries(every, _all([*either, (Occur.MustNot, _all(musts)), *scoring]), _all(either))


def _side_by_side(clauses: Sequence[Clause]) -> list[Query]:
    """A short query scores more where its words stand as they were typed. In the body too, that would cost double."""
    kept = [clause for clause in clauses if clause.part.role != "excluded"]
    if not 1 < len(kept) < 5 or any(clause.part.prefix for clause in kept):
        return []
    stems = [stem for clause in kept for stem in clause.readings[0]]
    return [_run(field, stems) for field in ("title", "headings")]


def _in(field: str, clause: Clause) -> Query:
    runs = [_run(field, stems) for stems in clause.readings if stems]
    return Query.disjunction_max_query(runs) if len(runs) > 1 else runs[0] if runs else Query.empty_query()


def _run(field: str, stems: Sequence[str]) -> Query:
    if len(stems) == 1:
        return Query.term_query(SCHEMA, field, stems[0], "freq")
    return Query.phrase_query(SCHEMA, field, list(stems))


def _starting(field: str, start: str, score: float) -> Query:
    start = start.encode()[:_LONGEST_START].decode(errors="ignore")
    pattern = "".join(f"\\x{{{ord(character):x}}}" for character in start) + "(?s:.)*"
    try:
        return Query.const_score_query(Query.regex_query(SCHEMA, field, pattern), score)
    except ValueError:  # Too long for tantivy's automaton, or not text at all.
        return Query.empty_query()


def _tag(tag: str, score: float) -> Query:
    return Query.const_score_query(Query.term_query(SCHEMA, "tags", tag, "basic"), score)


def _all(queries: Sequence[tuple[Occur, Query]]) -> Query:
    return Query.boolean_query(queries)


def _any(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, each) for each in queries])
