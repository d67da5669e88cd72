"""What a search, a start, a dry run and the change feed give."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from crawler.core.records import Value

MOST_RESULTS = 100
DEEPEST_OFFSET = 10_000


class Section(TypedDict):
    """A place in a page."""

    section: str  # Its heading, or the term that it defines.
    section_url: str


class Result(TypedDict):
    """A page that a search has found."""

    url: str
    title: str | None
    section: str | None  # The heading or term under which the snippet stands. None at the page's top.
    section_url: str  # Opens the page there.
    other_sections: list[Section]  # Those that also fit the query, the best first.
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
    total_with_all_words: int
    offset: int
    did_you_mean: str | None  # The query, with the words that no page has completed or corrected.
    is_corrected: bool  # The results are for `did_you_mean`.
    excluded: list[str]  # What the query leaves out, as it was typed after each minus.
    results: list[Result]


class FieldChange(TypedDict):
    """A field's value before and after a change."""

    old: Value
    new: Value


class ValueChange(TypedDict):
    """What was at some path of a page's data before and after a change."""

    old: Any
    new: Any


class ChangedRequest(TypedDict):
    """The hook's request whose answer a change is about. Its headers, body and meta may hold secrets."""

    id: str  # It tells apart the requests for one URL, and is the same in every run.
    method: str
    callback: str | None
    download: bool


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
    parts: list[str]  # Of the page, that have changed.
    values: dict[str, ValueChange]  # By path, for the parts other than the text, the title and the fields.
    pages: int  # More than 1 for an edit that is the same across a site.
    urls: list[str]  # Of those pages, up to 1,000.
    request: ChangedRequest | None


class NotDue(TypedDict):
    """A URL that was not queued, because its stored copy is still fresh."""

    url: str
    due_at: str | None


class SeedCounts(TypedDict):
    """What a start has done to a crawl's seeds."""

    added: int
    changed: int  # They have other columns than before.
    dropped: int
    repeated_rows: int  # Of its list: those that have the address of an earlier row.
    omitted_rows: int  # Those that gave no seed.


class Start(TypedDict):
    """What a start has asked for."""

    how: str
    queued: list[str]  # Among the first hundred URLs that were given.
    not_due: list[NotDue]
    pages_due: int | None  # Among the pages already known. None if no deadlines apply.
    pages_not_due: int | None
    dropped: dict[str, list[str]]  # The values that repeatable options had, and that the start did not give again.
    seeds: NotRequired[SeedCounts]


class OptionChange(TypedDict):
    """An option before and after a start, with secrets masked. None stands for its default."""

    old: Any
    new: Any


class UrlGroup(TypedDict):
    """The URLs that a start would add or cut off for one cause."""

    reason: str
    rule: str
    urls: int
    stored: int  # Those of them that have a stored page.
    samples: list[str]  # The shortest few.


class FieldSample(TypedDict):
    """A field's value on one page."""

    url: str
    value: Value


class FieldTrial(TypedDict):
    """How a field fares on a sample of the stored pages."""

    name: str
    tried: int
    matched: int
    samples: list[FieldSample]
    missing: list[str]  # A few of the pages on which it matches nothing.


class Preview(TypedDict):
    """What a start would change, as far as the stored pages show."""

    name: str
    run: int
    is_new_run: bool
    options: dict[str, OptionChange]
    dropped: dict[str, list[str]]
    unchanged: int  # URLs that are fetched or queued, and would stay so.
    added: list[UrlGroup]  # By what has kept them out.
    refused: list[UrlGroup]  # By the rule that would refuse them.
    unlinked: list[UrlGroup]  # No rule would refuse them, but nothing that is followed would lead to them.
    keep: list[UrlGroup]  # Stored pages that `keep` would begin or cease to take.
    extracted: int  # Stored HTML pages that would stay, and that `keep` would take.
    fields: list[FieldTrial]
    notes: list[str]  # What could not be judged.
