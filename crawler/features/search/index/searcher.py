"""Search one index or several, and describe the hits."""

import html
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tantivy import DocAddress, Query, Searcher

from crawler.core.results import DEEPEST_OFFSET, MOST_RESULTS, Result, Results
from crawler.features.search.index import documents
from crawler.features.search.index.index_registry import SearchableSite
from crawler.features.search.index.languages import language
from crawler.features.search.index.queries import Clause, all_but, clauses_of, filter_for, queries_for
from crawler.features.search.index.snippets import Snippet, Snippets
from crawler.features.search.index.syntax import Asked, QueryPart, read_query, reworded
from crawler.features.search.index.text_store import read_text
from crawler.features.search.index.words import folded

_MOST_CORRECTED, _MOST_CONSULTED = 3, 20
_SPARE = 6  # Hits beyond those wanted, to see whether the last has equals.
_ALL_PAGES = DEEPEST_OFFSET + MOST_RESULTS + _SPARE


class _Hit(NamedTuple):
    is_partial: bool
    loss: float  # The score, negated so that hits sort best first.
    order: int
    hunt: "_Hunt"
    address: DocAddress


class _Hunt:
    """One query in one index."""

    def __init__(self, site: SearchableSite, asked: Asked) -> None:
        self.site, self._asked = site, asked
        self.clauses: dict[str, tuple[Clause, ...]] = {
            code: clauses_of(site.searcher, asked, language(code)) for code in site.languages
        }
        self._snippets: dict[str, Snippets] = {}

    def run(self, filters: Sequence[tuple[str, str]], depth: int, hits: list[_Hit]) -> int:
        """Add its best `depth` hits, and give the number of all."""
        whole = ("site", self.site.version.name)
        if not self.clauses or whole in self._asked.shunned:
            return 0
        limits = [filter_for(*each) for each in filters if each != whole]
        limits += [all_but(filter_for(*each)) for each in self._asked.shunned]
        queries = queries_for(self._asked, self.clauses, limits)

        def collect(query: Query, most: int, is_partial: bool) -> int:
            count, best = _best(self.site.searcher, query, most)
            hits.extend(
                _Hit(is_partial, -score, at, self, address) for at, (score, address) in enumerate(best, len(hits))
            )
            return count

        total = collect(queries.every, depth, False)
        if not queries.rest:
            return total
        if total < depth:
            return total + collect(queries.rest, depth - total, True)
        return documents.count(self.site.searcher, queries.either)

    def describe(self, hit: _Hit) -> Result:
        about = read_text(self.site.opened.texts[hit.address.segment_ord][hit.address.doc])
        if about.language not in self._snippets:
            self._snippets[about.language] = Snippets(self.clauses[about.language], language(about.language))
        is_pdf = about.type == "pdf"
        snippet = self._snippets[about.language].best(about.passages, about.description, is_paged=is_pdf)
        return {
            "url": f"{about.url}#page={snippet.page}" if is_pdf else about.url,
            "title": about.title,
            "snippet": snippet.text,
            "snippet_html": _marked(snippet),
            "highlights": snippet.highlights,
            "crawl": self.site.version.name,
            "type": about.type,
            "score": round(-hit.loss, 3),
            "has_all_words": not hit.is_partial,
        }

    def knows(self, word: str) -> bool:
        site = self.site
        return (
            any(site.has("body", language(code).stem(word)) for code in site.languages)
            or site.has("spellings", folded(word))
            or any(language(code).is_stop_word(word) for code in site.languages)
        )


def search(
    sites: Sequence[SearchableSite], query: str, filters: Mapping[str, str | None], limit: int, offset: int
) -> Results:
    asked = read_query(query)
    given = [(name, value.encode(errors="replace").decode()) for name, value in filters.items() if value]
    limits, hits = [*given, *asked.filters.items()], list[_Hit]()
    has_aim = asked.filters or any(part.role != "excluded" for part in asked.parts)
    hunts = [_Hunt(site, asked) for site in sites] if has_aim else []
    total = sum(hunt.run(limits, max(offset + limit, 1), hits) for hunt in hunts)  # tantivy panics at 0.
    hits.sort()
    has_all_words = hits and not hits[0].is_partial
    return {
        "query": asked.text,
        "total": total,
        "offset": offset,
        "did_you_mean": None if has_all_words else _suggestion(asked, hunts),
        "results": [hit.hunt.describe(hit) for hit in hits[offset : offset + limit]],
    }


def _best(searcher: Searcher, query: Query, most: int) -> tuple[int, list[tuple[float, DocAddress]]]:
    """The number of matches, and the best.

    Which of several equal hits tantivy keeps at its limit depends on the limit, so paging would repeat and skip some.
    It is therefore asked for more until the last hit wanted has all its equals, or for a fixed number.
    """
    limit = most + _SPARE
    while True:
        found: Any = searcher.search(query, limit)
        best = found.hits
        if len(best) < limit or best[-1][0] < best[most - 1][0] or limit >= _ALL_PAGES:
            return found.count, best[:most]
        limit = min(8 * limit, _ALL_PAGES)


def _suggestion(asked: Asked, hunts: Sequence[_Hunt]) -> str | None:
    def is_unknown(word: str) -> bool:
        return not any(hunt.knows(word) for hunt in hunts)

    def typos(part: QueryPart) -> list[str]:
        unknown = list(filter(is_unknown, part.words)) if part.role != "excluded" and not part.prefix else []
        return [part.name, *unknown] if part.name and unknown else unknown

    if not hunts or not (wrong := [word for part in asked.parts for word in typos(part)][:_MOST_CORRECTED]):
        return None
    from crawler.features.search.index import spelling  # Loading its library takes longer than most searches.

    largest = sorted(hunts, key=lambda hunt: -hunt.site.version.served.pages)[:_MOST_CONSULTED]
    searchers = [hunt.site.searcher for hunt in largest]
    others = [word for part in asked.parts[:4] if part.role != "excluded" for word in part.words if word not in wrong]
    corrections = {word: right for word in wrong if (right := spelling.nearest(word, others, searchers))}
    suggestion = reworded(asked.text, lambda words: spelling.respelled(words, corrections))
    return suggestion if suggestion != asked.text else None


def _marked(snippet: Snippet) -> str:
    """A snippet has no line breaks or tabs, so those can stand for the tags while it is escaped."""
    text = snippet.text
    for start, end in reversed(snippet.highlights):
        text = f"{text[:start]}\n{text[start:end]}\t{text[end:]}"
    return html.escape(text).replace("\n", "<mark>").replace("\t", "</mark>")
