"""Read stored crawls. These work on a running crawl too."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from crawler.api.lookup import Data, find, finding, has_database, streamed
from crawler.core.errors import UsageError
from crawler.core.settings import Settings
from crawler.models.crawls import names
from crawler.models.schema import open_database
from crawler.models.session import Session
from crawler.reports.exports import FORMATS, csv_columns, whole_file
from crawler.reports.status import Status, status_of
from crawler.reports.why import Explanation, explain
from crawler.rules.urls import read_seed
from crawler.stages.records import Record, Version, all_versions, records


def status(name: str | None = None, *, data: Data = None) -> Status:
    """How a crawl's latest run stands. The default is the latest crawl."""
    with finding(name, data) as found:
        return found.database.read(status_of, found.settings, found.crawl, found.run)


def crawls(*, data: Data = None) -> list[Status]:
    """The status of every crawl, the latest first."""
    if not has_database(settings := Settings.load(data)):
        return []
    with closing(open_database(settings)) as database:
        return database.read(lambda db: [status_of(db, settings, *find(db, database.name, name)) for name in names(db)])


def pages(name: str | None = None, *, data: Data = None) -> Iterator[Record]:
    """A record for every URL of a crawl, whatever its state, in a stream."""
    return streamed(name, data, lambda found: records(found.database, found.crawl.id))


def versions(name: str | None = None, *, data: Data = None) -> Iterator[Version]:
    """Every kept version of every page, in a stream."""
    return streamed(name, data, lambda found: all_versions(found.database, found.crawl.id))


def export(
    name: str | None = None,
    *,
    output: str | os.PathLike[str] | BinaryIO,
    format: str | None = None,
    history: bool = False,
    data: Data = None,
) -> int:
    """Write a crawl's records to a path or a binary file, and give their number. A path's suffix implies the format."""
    path = Path(output) if isinstance(output, str | os.PathLike) else None
    format = format or ("csv" if path and path.suffix.lower() == ".csv" else "jsonl")
    if format not in FORMATS:
        raise UsageError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    stream = versions(name, data=data) if history else pages(name, data=data)
    with finding(name, data) as found:
        columns = csv_columns((Version if history else Record).__annotations__, found.crawl.options)
    if not isinstance(output, str | os.PathLike):
        return FORMATS[format](stream, output, columns)
    with whole_file(Path(output).expanduser()) as file:
        return FORMATS[format](stream, file, columns)


def why(url: str, name: str | None = None, *, data: Data = None) -> list[Explanation]:
    """What became of a URL: in the named crawl, or in all that know it, or else in the likeliest one."""
    resolved = read_seed(url)

    def explain_all(db: Session) -> list[Explanation]:
        chosen = [found.crawl] if name else [find(db, found.database.name, each)[0] for each in names(db)]
        answers = [explain(db, crawl, url, resolved) for crawl in chosen]
        in_scope = [answer for answer in answers if answer["reason"] != "scope"]
        return [answer for answer in answers if answer["state"]] or (in_scope or answers)[:1]

    with finding(name, data) as found:
        return found.database.read(explain_all)
