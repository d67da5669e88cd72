"""The engine's messages as a page shows them: a form's fields have labels where a command has flags."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from crawler.core.options import Options, flag

Labels = Mapping[str, str]  # What a form calls each of its fields.

WHOLE_FORM = ""  # Stands for a field's name, where a fault is that of none.
OPTION_LABELS = {name: name.replace("_", " ").capitalize() for name in Options.model_fields} | {
    "name": "Name",
    "url": "URLs to start from",
    "scope": "Follow links within",
    "include": "Only URLs that match",
    "exclude": "Skip URLs that match",
    "max_depth": "Most clicks deep",
    "max_host_pages": "Most pages from each host",
    "follow": "Follow links",
    "sitemaps": "Read sitemaps",
    "pdf": "Read PDFs too",
    "ignore_param": "Parameters to ignore",
    "keep_param": "Parameters to keep",
    "traps": "Park traps",
    "allow_trap": "Released traps",
    "allow_action": "Actions to follow",
    "crawl_host": "Only these hosts",
    "max_pages": "Most pages",
    "max_time": "Most time",
    "max_bytes": "Most bytes",
    "rate": "Requests a second",
    "robots": "Obey robots.txt",
    "max_redirects": "Most redirects",
    "max_page_size": "Largest page",
    "max_pdf_size": "Largest PDF",
    "verify_tls": "Check certificates",
    "ca_file": "Certificates to trust",
    "header": "Headers",
    "auth": "User and password",
    "cookies": "Cookie file",
    "give_up_after": "Longest wait",
    "dedup": "Seen filter",
    "field": "Fields",
    "keep": "Extract only URLs that match",
    "max_loads": "Most loads",
    "check_external": "Check outside links",
    "check_files": "Check files",
    "alias": "Live site of this preview",
    "replaces": "Old crawl that it replaces",
    "url_hook": "URL hook",
    "every": "Crawl again every",
    "at": "Time of day",
    "index": "Keep a search index",
    "public": "Public search",
}
_QUOTED_OR_FLAG = re.compile(
    r"""
    (?<!\w)(['"`]).*?\1             # The user's own text, or a command.
    | started\ with\ --[a-z-]+      # `crawler serve` has flags of the same names as some options.
    | (?<![^\s(])--(?P<prefix>no-|reset\ )?(?P<word>[a-z][a-z-]*)
    """,
    re.VERBOSE,
)
_FLAG_WORDS = {None: "“{}”", "no-": "“{}: off”", "reset ": "a blank “{}”"}
_SENTENCE_GAP = re.compile(r"(?<=[.?]) ")
# The pages have buttons for these.
_NEEDLESS_ADVICE = re.compile(r"`crawler (crawl|delete|list|unschedule)\b|--help`|--reset it")


class Piece(NamedTuple):
    """A part of a message."""

    text: str
    field: str | None = None  # That it names.


def pieces_of(message: str, labels: Labels) -> Iterator[Piece]:
    """A message with labels for flags, less the advice for a terminal. Each flag or quotation is a piece of its own."""
    first, *others = _SENTENCE_GAP.split(message)
    kept = " ".join([first, *(sentence for sentence in others if not _NEEDLESS_ADVICE.search(sentence))])

    position = 0
    for match in _QUOTED_OR_FLAG.finditer(kept):
        yield Piece(kept[position : match.start()])
        field = (match["word"] or "").replace("-", "_")
        if field in labels:
            yield Piece(_FLAG_WORDS[match["prefix"]].format(labels[field]), field)
        else:
            yield Piece(match[0])
        position = match.end()
    yield Piece(kept[position:])


def worded(message: str, labels: Labels = OPTION_LABELS) -> str:
    """A message in the dashboard's words."""
    return "".join(piece.text for piece in pieces_of(message, labels))


def fields_in(message: str, labels: Labels = OPTION_LABELS) -> list[str]:
    """The fields whose flags a message has, in its order."""
    return [piece.field for piece in pieces_of(message, labels) if piece.field]


def about_field(name: str, message: str, labels: Labels = OPTION_LABELS) -> str:
    """A fault as it is shown beside its field: the label, and then the cause."""
    if name == WHOLE_FORM:
        return worded(message, labels)
    cause = re.sub(r"^Bad [\w-]+[:.] ", "", message)
    cause = re.sub(rf"^({name}|{flag(name)}) (?!and )", "it ", cause)
    cause = re.sub(r"a valid integer[^.]*", "a whole number", cause)  # These are pydantic's words.
    cause = re.sub(r"a valid number[^.]*", "a number", cause)
    cause = re.sub(r"such as --[\w-]+ ", "such as ", cause)
    return f"{labels[name]}: {worded(cause, labels)}"


def fault_by_field(message: str, labels: Labels, *, otherwise: str) -> dict[str, str]:
    """The fault of the first field that a message names, or else of `otherwise`."""
    name = next(iter(fields_in(message, labels)), otherwise)
    return {name: about_field(name, message, labels)}
