"""How pages are scored.

The body alone decides whether a page matches. Its BM25 score is raised by bonuses: for the words in the title and
headings, for a page that defines a name, for a query that is a whole title or heading, and for the links that point at
the page with the query's words. The sum is multiplied by the page's weight, which `documents` gives it.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import islice, product

from tantivy import Query

from crawler.features.search.index.clauses import Clause, Meaning, Variant, Wording
from crawler.features.search.index.links import LinkTarget, link_targets
from crawler.features.search.index.query_pieces import (
    LONGEST_PATTERN,
    any_of,
    best_of,
    escaped,
    phrase,
    starts_with,
    tag,
    weighted,
)
from crawler.features.search.index.schema import SCHEMA, exact_term, title_key
from crawler.features.search.index.syntax import ParsedQuery
from crawler.features.search.index.vocabulary import Vocabulary, Word
from crawler.features.search.index.words import words_of

# Beside the body's 1.
_TITLE_WEIGHT = 1.5
_HEADINGS_WEIGHT = 0.7
_HEADING_WEIGHT = 1.0  # For a query that is a whole heading.
_DEFINITION_WEIGHT = 2.5
_ROW_WEIGHT = 2.0

_WHOLE_TITLE_BONUS = 50.0
_TITLE_PART_BONUS = 8.0
_LINK_BONUS = 7.0
_MOST_LINKED_PAGES = 5
_MOST_ADJACENT_WORDS = 5  # A longer query gets no bonus for its words standing side by side.

_OTHER_FORM_WEIGHT = 0.75  # Beside 1 for the form that was typed.
_FURTHER_FORMS_SHARE = 0.3  # Of their scores, for a page that has several forms.
_MOST_SPELLED_PHRASES = 4  # More ways to spell a phrase are left to a regular expression, which is slower to set up.


class Ranking:
    """Makes the queries that match and score one search in one index."""

    def __init__(self, query: ParsedQuery, vocabulary: Vocabulary) -> None:
        self._query = query
        self._vocabulary = vocabulary
        self.link_votes: Counter[LinkTarget] = Counter()  # Filled by `bonuses`, for choosing sections too.

    def match(self, clause: Clause) -> Query:
        """The pages that have a clause."""
        prefix = clause.part.prefix
        if prefix:
            return any_of(starts_with(field, prefix, score=1) for field in ("body", "spellings"))
        return self._in_body(clause)

    def any_match(self, clauses: Sequence[Clause]) -> Query:
        """The pages that have any of the clauses, for counting. One flat union is twice as quick as one of unions."""
        queries = []
        for clause in clauses:
            if clause.part.prefix or clause.part.name or len(clause.variants) > 1 or len(clause.part.words) > 1:
                queries.append(self.match(clause))
            else:
                queries += [exact_term("body", form.term) for form in clause.variants[0].words[0].forms]
        return any_of(queries)

    def bonuses(self, meaning: Meaning) -> list[Query]:
        """The queries that add to a matching page's score."""
        clauses = meaning.included
        bonuses = []
        for clause in clauses:
            bonuses += self._clause_bonuses(clause, is_alone=len(clauses) == 1)

        bonuses += self._title_bonuses(meaning.wordings)
        bonuses += self._wording_bonuses(meaning.wordings, has_several_parts=len(self._query.parts) > 1)
        return bonuses + self._link_bonuses(meaning.wordings)

    def _in_body(self, clause: Clause) -> Query:
        return best_of([weighted(self._variant_in_body(variant), variant.weight) for variant in clause.variants])

    def _variant_in_body(self, variant: Variant) -> Query:
        if variant.name.startswith("-") and self._vocabulary.has("spellings", variant.name):
            return exact_term("spellings", variant.name)
        if not all(word.forms for word in variant.words):
            return Query.empty_query()
        if len(variant.words) == 1:
            return self._any_form(variant.words[0])
        return self._phrase_in_any_form(variant.words, is_name=bool(variant.name))

    def _any_form(self, word: Word) -> Query:
        """Every form counts as being as rare as the commonest, or an odd one would outweigh the word itself."""
        rarity = self._vocabulary.rarity(word.forms[0].pages)
        queries = []
        for form in word.forms:
            weight = rarity / self._vocabulary.rarity(form.pages)
            if form.term != word.plain:
                weight *= _OTHER_FORM_WEIGHT
            queries.append(weighted(phrase("body", [form.term]), weight))
        return best_of(queries, others=_FURTHER_FORMS_SHARE)

    def _phrase_in_any_form(self, words: Sequence[Word], *, is_name: bool) -> Query:
        choices = [_terms_in_phrase(word, is_name=is_name) for word in words]
        if math.prod(map(len, choices)) > _MOST_SPELLED_PHRASES:
            patterns = [_pattern_for(terms) for terms in choices]
            if all(patterns):
                return self._phrase_of_patterns(words, patterns)
        return best_of([phrase("body", terms) for terms in islice(product(*choices), _MOST_SPELLED_PHRASES)])

    def _phrase_of_patterns(self, words: Sequence[Word], patterns: Sequence[str]) -> Query:
        # tantivy takes each pattern for a word that no page has.
        rarity = sum(self._vocabulary.rarity(word.forms[0].pages) for word in words)
        weight = rarity / (len(words) * self._vocabulary.rarity(0))
        return weighted(Query.regex_phrase_query(SCHEMA, "body", list(patterns)), weight)

    def _clause_bonuses(self, clause: Clause, *, is_alone: bool) -> list[Query]:
        bonuses = []
        if clause.part.prefix:  # Its match scores every page alike, so its commonest completions rank them.
            bonuses.append(self._in_body(clause))
        bonuses.append(weighted(_in_stemmed_field("title", clause), _TITLE_WEIGHT))
        bonuses.append(weighted(_in_stemmed_field("headings", clause), _HEADINGS_WEIGHT))

        name = clause.part.name
        if name or is_alone:  # One word among others is seldom meant as a name.
            weights = {f"name:{variant.name}": _DEFINITION_WEIGHT * variant.weight for variant in clause.variants}
            weights |= {f"row:{variant.name}": _ROW_WEIGHT * variant.weight for variant in clause.variants}
            bonuses += self._rare_tags(weights)
        if name:
            bonuses.append(exact_term("spellings", name))
            # os.path.join is defined on the page about os.path, and only used on the others.
            qualifier_length = len(_qualifier_words(name))
            if qualifier_length:
                bonuses.append(phrase("title", clause.variants[0].stems[:qualifier_length]))
        return bonuses

    def _title_bonuses(self, wordings: Sequence[Wording]) -> list[Query]:
        """For a query that is a page's title, or a part of it. Once completed it can earn only a part's bonus."""
        typed = title_key(self._query.plain_text)
        scores = {f"title:{typed}": _WHOLE_TITLE_BONUS, f"part:{typed}": _TITLE_PART_BONUS}
        if self._query.unfinished:
            finished_words = typed.split()[: -len(self._query.unfinished.words)]
            for wording in wordings:
                if wording.completion:
                    completed = " ".join([*finished_words, *(word.plain for word in wording.completion.words)])
                    scores.setdefault(f"part:{completed}", _TITLE_PART_BONUS * wording.weight)
        return self._tags(scores)

    def _wording_bonuses(self, wordings: Sequence[Wording], *, has_several_parts: bool) -> list[Query]:
        """A short query scores more where its words stand as typed. In the body too, that would cost double."""
        bonuses = self._rare_tags(
            {f"heading:{' '.join(stems)}": _HEADING_WEIGHT * weight for stems, weight, _ in wordings}
        )
        short = [wording for wording in wordings if 1 < len(wording.stems) <= _MOST_ADJACENT_WORDS]
        if short and has_several_parts:
            for field in ("title", "headings"):
                bonuses.append(best_of([weighted(phrase(field, stems), weight) for stems, weight, _ in short]))
        return bonuses

    def _link_bonuses(self, wordings: Sequence[Wording]) -> list[Query]:
        """A page gains by the number of such links to it, and by its share of them all: "Next" says nothing."""
        bonuses: dict[str, float] = {}
        for stems, weight, _ in wordings:
            targets = link_targets(self._vocabulary.searcher, " ".join(stems))
            self.link_votes |= targets
            by_page: Counter[str] = Counter()
            for target, links in targets.items():
                by_page[target.page] += links
            for page, links in by_page.most_common(_MOST_LINKED_PAGES):
                bonus = _LINK_BONUS * weight * math.log2(1 + links) * links / targets.total()
                bonuses.setdefault(f"url:{page}", bonus)
        return self._tags(bonuses)

    def _tags(self, scores: dict[str, float]) -> list[Query]:
        """Most of these are on no page, and asking for them would cost more than looking them up does."""
        searcher = self._vocabulary.searcher
        return [tag(name, score=score) for name, score in scores.items() if searcher.doc_freq("tags", name)]

    def _rare_tags(self, weights: dict[str, float]) -> list[Query]:
        """A bonus for the best of these tags, which is less if many pages have it."""
        queries = []
        for name, weight in weights.items():
            pages = self._vocabulary.searcher.doc_freq("tags", name)
            if pages:
                queries.append(tag(name, score=weight * self._vocabulary.rarity(pages)))
        return [best_of(queries)] if queries else []


def _terms_in_phrase(word: Word, *, is_name: bool) -> list[str]:
    """A name's words are taken as they are written, if any page has them so."""
    terms = [form.term for form in word.forms]
    if word.plain in terms:
        if is_name:
            return [word.plain]
        terms.remove(word.plain)
        terms.insert(0, word.plain)
    return terms


def _pattern_for(terms: Sequence[str]) -> str:
    """A regular expression for as many of the first terms as fit in one, which may be none."""
    kept = []
    length = 0
    for term in terms:
        length += len(term.encode())
        if length > LONGEST_PATTERN:
            break
        kept.append(escaped(term))
    return "|".join(kept)


def _in_stemmed_field(field: str, clause: Clause) -> Query:
    """The pages that have any variant of a clause in a field, scored by the best."""
    weights: dict[tuple[str, ...], float] = {}
    for variant in clause.variants:
        for stems in islice(product(*(word.stems for word in variant.words)), _MOST_SPELLED_PHRASES):
            weights.setdefault(stems, variant.weight)
    return best_of([weighted(phrase(field, stems), weight) for stems, weight in weights.items()])


def _qualifier_words(name: str) -> list[str]:
    """The words before a qualified name's last dot. Neither .NET nor 3.11 has any."""
    is_qualified = "." in name.strip(".") and not name[0].isdigit()
    if not is_qualified:
        return []
    return words_of(name.rpartition(".")[0])
