"""The words and names that begin with what has been typed."""

from crawler.features.search.index.schema import exact_term
from crawler.features.search.index.vocabulary import Vocabulary, Word
from crawler.features.search.index.words import UNSPACED, WORD

_MOST_WORDS = 4
_MOST_TITLE_WORDS = 3
_MOST_NAMES = 3
_SHORTEST_PREFIX = 2
_LONGEST_COMPLETION = 100  # Characters.
_SHORTEST_FOR_NAMES = 3
_SHORTEST_FOR_CONTEXT = 3  # Counting the pages of every word with a shorter prefix would take too long.


def completions(prefix: str, previous: Word | None, vocabulary: Vocabulary) -> list[str]:
    """The commonest few in the text and in titles, beside the `previous` word if there is one, and a few names.

    Those from titles are stems.
    """
    if len(prefix) < _SHORTEST_PREFIX or UNSPACED.match(prefix):
        return []
    searcher = vocabulary.searcher

    pages = None
    titles = None
    if previous and previous.forms:
        titles = exact_term("title", previous.stems[0])
        if len(prefix) >= _SHORTEST_FOR_CONTEXT:
            pages = exact_term("body", previous.forms[0].term)
    terms = searcher.terms_with_prefix(vocabulary.field_of(prefix), prefix, pages, limit=_MOST_WORDS)
    terms += searcher.terms_with_prefix("title", prefix, titles, limit=_MOST_TITLE_WORDS)

    commonest = [term for term, count in terms if count and is_offered(term)]
    return list(dict.fromkeys(commonest + defined_completions(prefix, vocabulary)))


def defined_completions(prefix: str, vocabulary: Vocabulary) -> list[str]:
    if len(prefix) < _SHORTEST_FOR_NAMES:
        return []
    tags = vocabulary.searcher.terms_with_prefix("tags", f"name:{prefix}", limit=_MOST_NAMES)
    names = [tag.removeprefix("name:") for tag, _ in tags]
    return list(filter(is_offered, names))


def is_offered(term: str) -> bool:
    """Whether a term is one that a person might type. One with "=" in it leads from a word to its accents."""
    return len(term) <= _LONGEST_COMPLETION and "=" not in term and bool(WORD.search(term))
