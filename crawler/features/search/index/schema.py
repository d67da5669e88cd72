"""The fields of an index, and the tags that filters and title bonuses match. Both are part of the stored format.

A page that is shown has these tags:

shown, type:TYPE, language:CODE, origin:ORIGIN
site:HOST           for its host and each domain above it
title:KEY           for its whole title, and part:KEY for each part of that
heading:STEMS       for each of its short headings
name:NAME           for each name that it defines
row:NAME            for each name with which a row of a table begins
url:HASH            of its URL
link:HASHES         for each short link in its content: of the link's stems, of its URL, and of its fragment

A site's template is a document like a page's, with the tag `template` too. A duplicate in reserve has it as well.
"""

import re

from tantivy import Query, Schema, SchemaBuilder, Searcher

from crawler.features.search.index.words import folded, lowered, words_of
from crawler.rules.urls import host_of, is_address, split_origin

TYPES = ("html", "pdf", "text")
SHOWN = "shown"  # The tag of every page that is not hidden as a duplicate.
TEMPLATE = "template"
WEIGHT = "weight"

# tantivy multiplies a score by log2(2 + value), which it works out in 32 bits, and so by 1 to 127.
WEIGHT_SCALE = 12.5
_HIGHEST_MULTIPLIER = 125

_TITLE_SEPARATOR = re.compile(r"\s(?:[–—·•»/-]|::)\s|[|｜()]")
_MOST_TITLE_PARTS = 6
_LONGEST_TITLE_KEY = 300


def _build_schema() -> Schema:
    builder = SchemaBuilder()

    # Words as they are written, but for case and accents. It has the title's too, so that it alone decides a match.
    # The first format has stems here: see `vocabulary`.
    builder.add_text_field("body", tokenizer_name="whitespace")
    # Stems.
    builder.add_text_field("title", tokenizer_name="whitespace")
    builder.add_text_field("headings", tokenizer_name="whitespace")
    # What the body cannot tell: whole names and flags, and a term such as "cafe=café" for each word with accents.
    builder.add_text_field("spellings", tokenizer_name="whitespace", index_option="basic")

    builder.add_text_field("tags", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("path", tokenizer_name="raw", index_option="basic")

    # For finding duplicates.
    builder.add_bytes_field("key", indexed=True)
    builder.add_bytes_field("canonical", indexed=True)
    builder.add_bytes_field("fingerprint", indexed=True)
    builder.add_bytes_field("stands_for", indexed=True)  # The fingerprint again, only on the copy that is shown.
    builder.add_bytes_field("listing", stored=True)

    # The first format has only the fields above, and they must keep their numbers.
    builder.add_float_field(WEIGHT, fast=True)
    return builder.build()


SCHEMA = _build_schema()


def weight_value(factor: float) -> float:
    """What the field `weight` holds for a page whose score is to be multiplied by `factor` and `WEIGHT_SCALE`."""
    multiplier = min(max(factor * WEIGHT_SCALE, 1), _HIGHEST_MULTIPLIER)
    return float(2**multiplier - 2)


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
    """The tags for a whole title, and for its parts between dashes, bars or brackets."""
    if not title:
        return []
    parts = _TITLE_SEPARATOR.split(title)[:_MOST_TITLE_PARTS]
    part_tags = [f"part:{title_key(part)}" for part in parts if part.strip()]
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
