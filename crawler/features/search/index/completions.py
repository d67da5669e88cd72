"""The words and names that begin with what has been typed."""

from collections.abc import Sequence

from crawler.features.search.index.schema import exact_term
from crawler.features.search.index.vocabulary import Vocabulary
from crawler.features.search.index.words import UNSPACED, words_of

_MOST_WORDS = 5
_MOST_NAMES = 3
_SHORTEST_PREFIX = 2
_SHORTEST_FOR_NAMES = 3
_SHORTEST_FOR_CONTEXT = 3  # Counting the pages of every word with a shorter prefix would take too long.


def completions(prefix: str, context: Sequence[str], vocabulary: Vocabulary) -> list[str]:
    """The commonest few, on the pages that have the `context` word if there is one, and a few that pages define."""
    if len(prefix) < _SHORTEST_PREFIX or UNSPACED.match(prefix):
        return []
    searcher = vocabulary.searcher

    on_pages = None
    if context and len(prefix) >= _SHORTEST_FOR_CONTEXT and searcher.doc_freq("body", context[0]):
        on_pages = exact_term("body", context[0])
    field = "body" if prefix.isalnum() else "spellings"
    found = [term for term, _ in searcher.terms_with_prefix(field, prefix, on_pages, limit=_MOST_WORDS)]

    if len(prefix) >= _SHORTEST_FOR_NAMES:
        tags = searcher.terms_with_prefix("tags", f"name:{prefix}", limit=_MOST_NAMES)
        found += [tag.removeprefix("name:") for tag, _ in tags]
    return [text for text in dict.fromkeys(found) if words_of(text) and "=" not in text]
