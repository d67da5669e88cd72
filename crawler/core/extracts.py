"""What the extractors give."""

from typing import Any, Literal, get_args

from typing_extensions import TypedDict

from crawler.core.records import Value

ExtractKind = Literal["markdown", "article", "structured", "tables", "headlines"]
KINDS: tuple[str, ...] = get_args(ExtractKind)
SCRAPE_KINDS = ("auto", "text", "links", *KINDS)  # A crawl keeps text and links anyway.


class Article(TypedDict):
    """A page's main text, with who wrote it and when."""

    title: str | None
    author: str | None
    date: str | None
    language: str | None
    text: str


class Structured(TypedDict):
    """The data that a page declares for machines."""

    json_ld: list[dict[str, Any]]
    opengraph: dict[str, Value]
    microdata: list[dict[str, Any]]


class Table(TypedDict):
    """An HTML table, as rows of text."""

    caption: str | None
    rows: list[list[str]]
    partial: bool


class Headline(TypedDict):
    """A story that a front page or a list of news links to."""

    title: str
    url: str
