"""The fields of an index, and the tags that filters and title bonuses match. Both are part of the stored format.

A page that is shown has these tags: `shown`, `type:TYPE`, `language:CODE`, `site:HOST` for its host and each domain
above it, `title:KEY` for its whole title and `part:KEY` for each part of that. A site's template is a
document like a page's, with the tag `template` too.
"""

import re

from tantivy import Query, Schema, SchemaBuilder, Searcher

from crawler.features.search.index.words import folded, lowered, words_of
from crawler.rules.urls import host_of, is_address, split_origin

TYPES = ("html", "pdf", "text")
SHOWN = "shown"  # The tag of every page that is not hidden as a duplicate.
TEMPLATE = "template"

_TITLE_SEPARATOR = re.compile(r"\s(?:[–—·•»/-]|::)\s|[|｜]")
_MOST_TITLE_PARTS = 6
_LONGEST_TITLE_KEY = 300


def _build_schema() -> Schema:
    builder = SchemaBuilder()

    # Stems. The body has the title's too, so that it alone decides a match.
    builder.add_text_field("body", tokenizer_name="whitespace")
    builder.add_text_field("title", tokenizer_name="whitespace")
    builder.add_text_field("headings", tokenizer_name="whitespace")
    # Words and names that are not stemmed, for prefixes, exact names and suggestions.
    builder.add_text_field("spellings", tokenizer_name="whitespace", index_option="basic")

    builder.add_text_field("tags", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("path", tokenizer_name="raw", index_option="basic")

    # For finding duplicates.
    builder.add_bytes_field("key", indexed=True)
    builder.add_bytes_field("canonical", indexed=True)
    builder.add_bytes_field("fingerprint", indexed=True)
    builder.add_bytes_field("stands_for", indexed=True)  # The fingerprint again, only on the copy that is shown.
    builder.add_bytes_field("listing", stored=True)
    return builder.build()


SCHEMA = _build_schema()


def default_text_tag(fingerprint: bytes) -> str:
    """The tag of a page, shown or not, from which --content has chosen another text than the default reading's."""
    return f"default:{fingerprint.hex()}"


def site_tags(origin: str) -> set[str]:
    """The tags for an origin's host with its port, and for every domain that the host is in."""
    tags = {f"site:{host_of(origin)}"}
    hostname = split_origin(origin)[0].rstrip(".")
    labels = [hostname] if is_address(hostname) else hostname.split(".")
    for first in range(len(labels)):
        domain = ".".join(labels[first:])
        tags.add(f"site:{domain}")
    return tags


def title_tags(title: str | None) -> list[str]:
    """The tags for a whole title, and for its parts between dashes or bars."""
    if not title:
        return []
    parts = _TITLE_SEPARATOR.split(title)[:_MOST_TITLE_PARTS]
    part_tags = [f"part:{title_key(part)}" for part in parts]
    return [f"title:{title_key(title)}", *part_tags]


def title_key(text: str) -> str:
    """The form in which a title and a query are compared: their words, without case, accents or punctuation."""
    words = words_of(lowered(text))
    return folded(" ".join(words))[:_LONGEST_TITLE_KEY]


def exact_term(field: str, term: str) -> Query:
    """A query for the documents that have a term, however often they have it."""
    return Query.term_query(SCHEMA, field, term, index_option="basic")


def count_matches(searcher: Searcher, query: Query) -> int:
    """The number of documents that match. Unlike a search, this works out no scores."""
    aggregations = searcher.aggregate(query, {"all": {"filter": "*"}})
    return int(aggregations["all"]["doc_count"])
