"""What a search, a start and the change feed give."""

from typing_extensions import TypedDict

from crawler.core.records import Value

MOST_RESULTS = 100
DEEPEST_OFFSET = 10_000


class Result(TypedDict):
    """A page that a search has found."""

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
    """One page of a search's results."""

    query: str
    total: int
    offset: int
    did_you_mean: str | None
    results: list[Result]


class FieldChange(TypedDict):
    """A field's value before and after a change."""

    old: Value
    new: Value


class Change(TypedDict):
    """A page that was added, changed or removed."""

    cursor: str | None  # None in a comparison of two runs.
    kind: str
    url: str
    title: str | None
    run: int
    at: str | None
    reason: str | None  # Why it was removed.
    diff: str | None
    fields: dict[str, FieldChange]
    watch: str | None


class NotDue(TypedDict):
    """A URL that was not queued, because its stored copy is still fresh."""

    url: str
    due_at: str | None


class Start(TypedDict):
    """What a start has asked for."""

    how: str
    queued: list[str]  # Among the first hundred URLs that were given.
    not_due: list[NotDue]
    pages_due: int | None  # Among the pages already known. None if no deadlines apply.
    pages_not_due: int | None
