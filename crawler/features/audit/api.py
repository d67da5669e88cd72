"""Audit a stored crawl, also while it runs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from crawler.api.lookup import Data, finding
from crawler.api.selection import Many, words_of
from crawler.api.status import Status, status_of
from crawler.core.errors import UsageError
from crawler.core.quantities import parse_duration
from crawler.engine.context import find_store
from crawler.engine.lost_bodies import note_damage
from crawler.features.audit import writers
from crawler.features.audit.findings import ALL, QUERIES, Finding, Findings
from crawler.features.audit.survey import Survey
from crawler.output.files import Output, refuse_foreign_suffix, whole_file
from crawler.output.scratch import scratch
from crawler.rules.urls import read_seed

FORMATS = ("text", "csv", "json", "html")


class Audit(NamedTuple):
    findings: dict[str, Findings]
    survey: Survey
    status: Status


def report(
    kind: str, name: str | None = None, *, url: str | None = None, slower_than: float | str = 1, data: Data = None
) -> Iterator[Finding]:
    """The findings of one kind, such as `broken`, with the worst first. `inlinks` needs a `url`."""
    if len(kinds := kinds_of([kind])) > 1:
        raise UsageError("Ask for one kind at a time, or write them all with crawler.write_report.")
    stack = ExitStack()
    audit = stack.enter_context(auditing(kinds, name, url, slower_than, data))

    def stream() -> Iterator[Finding]:
        with stack:
            yield from audit.findings[kinds[0]].read()
        raise_if_lost(audit, data)

    return stream()


def write_report(
    kind: str,
    name: str | None = None,
    *,
    output: Output,
    format: str | None = None,
    url: str | None = None,
    slower_than: float | str = 1,
    limit: int | None = None,
    data: Data = None,
) -> dict[str, int]:
    """Write one kind or `all` to a path or a binary file, and give the number of findings of each kind."""
    format = format_of(kind, output, format, limit)
    with whole_file(output) as file, auditing(kinds := kinds_of([kind]), name, url, slower_than, data) as audit:
        write(audit, kinds, file, format, limit)
        totals = {each: found.total for each, found in audit.findings.items()}
    raise_if_lost(audit, data)
    return totals


def raise_if_lost(audit: Audit, data: Data) -> None:
    audit.survey.losses.raise_if_any("Links to some pages' fragments could not be checked.", data)


@contextmanager
def auditing(
    kinds: list[str], name: str | None, url: str | None, slower_than: float | str, data: Data
) -> Iterator[Audit]:
    if ("inlinks" in kinds) != bool(url):
        raise UsageError("--url goes only with inlinks." if url else "inlinks needs the --url to look for.")
    try:
        seconds = parse_duration(str(slower_than))
    except ValueError as error:
        raise UsageError(f"Bad --slower-than: {error}.") from None
    with finding(name, data) as (settings, database, crawl, run), scratch() as db:
        status = database.read(status_of, settings, crawl, run)
        (survey := Survey(db, database, find_store(settings, database), crawl)).take(kinds, url and read_seed(url))
        yield Audit({kind: Findings(survey, kind, seconds) for kind in kinds}, survey, status)
        note_damage(database, survey.losses.segments, run.number)


def write(
    audit: Audit, kinds: list[str], output: Output, format: str, limit: int | None, root: str | None = None
) -> None:
    chosen = [audit.findings[kind] for kind in kinds]
    with whole_file(output) as file:
        if format == "html":
            file.write(writers.page_of(chosen, audit.survey, audit.status, limit, root).encode(errors="replace"))
        elif format == "text":
            writers.write_tables(chosen, file, limit)
        elif len(chosen) > 1:
            writers.write_all_json(chosen, file, limit)
        else:
            (writers.write_csv if format == "csv" else writers.write_json)(chosen[0], file, limit)


def kinds_of(given: Many) -> list[str]:
    words = words_of(given) or [""] * bool(given)
    for word in (word for word in words if word not in ("all", *QUERIES)):
        raise UsageError(f"There is no report {word!r}. Choose from all, {', '.join(QUERIES)}.")
    return list(dict.fromkeys(kind for word in words for kind in (ALL if word == "all" else [word])))


def faults_of(given: Many) -> list[str]:
    """For --fail-on, where `all` leaves out the kinds that only list things."""
    kinds = [kind for kind in kinds_of(given) if QUERIES[kind].is_fault or kind in words_of(given)]
    if "inlinks" in kinds:
        raise UsageError("Bad --fail-on: inlinks is about one URL, and finds no fault.")
    return kinds


def format_of(kind: str, output: Output, format: str | None, limit: int | None) -> str:
    if not format:
        refuse_foreign_suffix(output, FORMATS)
    suffix = os.fspath(output).lower().rpartition(".")[2] if isinstance(output, str | os.PathLike) else ""
    format = (
        {"table": "text", "htm": "html"}.get(format or suffix) or format or (suffix if suffix in FORMATS else "text")
    )
    if format not in FORMATS:
        raise UsageError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if format == "csv" and len(kinds_of([kind])) > 1:
        raise UsageError("A CSV file holds one kind of report. Name one, or use --format html or json.")
    if limit is not None and (type(limit) is not int or not 0 < limit < 2**62):
        raise UsageError("Bad --limit: it should be a whole number from 1 up.")
    return format
