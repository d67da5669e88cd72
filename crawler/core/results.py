"""What a search gives."""

from typing_extensions import TypedDict

MOST_RESULTS, DEEPEST_OFFSET = 100, 10_000


class Result(TypedDict):
    url: str
    title: str | None
    snippet: str  # Plain text.
    snippet_html: str  # Escaped, with <mark> around the words that were found.
    highlights: list[tuple[int, int]]  # Where those begin and end in `snippet`.
    crawl: str
    type: str
    score: float
    has_all_words: bool


class Results(TypedDict):
    query: str
    total: int
    offset: int
    did_you_mean: str | None
    results: list[Result]
