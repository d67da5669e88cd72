"""An export as one file for a client. It reads and writes no path that the client could choose."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, Concatenate, ParamSpec, TypeVar, cast
from zipfile import ZIP_DEFLATED, ZipFile

from crawler.api.lookup import Data, OpenCrawl, open_crawl
from crawler.core.errors import CrawlerError, LostResponsesError
from crawler.core.settings import Settings
from crawler.features.exports.api import write_file, write_folder
from crawler.features.exports.formats import FOLDER_FORMATS
from crawler.features.exports.plan import ExportPlan
from crawler.models import runs
from crawler.models.database import Database
from crawler.models.session import Session
from crawler.ui.server.streamed_files import StreamedFile

P = ParamSpec("P")
T = TypeVar("T")

_ZIP = "application/zip"
# What follows the crawl's name in the file's, and the file's media type.
_FILE_TYPES = {
    "jsonl": (".jsonl", "application/jsonl"),
    "csv": (".csv", "text/csv"),
    "sqlite": (".sqlite", "application/vnd.sqlite3"),
    "parquet": (".parquet", "application/vnd.apache.parquet"),
    "markdown": ("-markdown.zip", _ZIP),
    "chunks": ("-chunks.jsonl", "application/jsonl"),
    "files": ("-files.zip", _ZIP),
    "sitemap": ("-sitemap.xml", "application/xml"),
    "graphml": (".graphml", "application/graphml+xml"),
    "warc": (".warc.gz", "application/gzip"),
}


class _DownloadDatabase(Database):
    """Stops at the next read once the client has gone. Some exports read a whole crawl before they write a byte."""

    def __init__(self, settings: Settings, file: StreamedFile) -> None:
        super().__init__(settings)
        self._file = file

    def read(self, work: Callable[Concatenate[Session, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        self._file.check_wanted()
        return super().read(work, *args, **kwargs)


def write_download(name: str, plan: ExportPlan, data: Data, file: StreamedFile) -> None:
    """Name the file after the crawl, and write the export to it. Raises CrawlerError unless that is whole."""
    with open_crawl(name, data) as found:
        source = found._replace(database=_DownloadDatabase(found.settings, file))

    suffix, file.media_type = _FILE_TYPES[plan.format]
    file.filename = _stem(name, plan) + suffix
    with closing(source.database):
        try:
            _write(source, plan, file, data)
        except LostResponsesError as error:
            _, _, losses = str(error).partition(". ")  # Its first sentence says what a command would have written.
            raise LostResponsesError(f"The export would not be whole. {losses}") from None
        _check_not_deleted(source)


def _stem(name: str, plan: ExportPlan) -> str:
    if plan.items:
        return f"{name}-items"
    return f"{name}-history" if plan.history else name


def _write(source: OpenCrawl, plan: ExportPlan, file: StreamedFile, data: Data) -> None:
    if plan.format in FOLDER_FORMATS:
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            write_folder(source, plan, archive, data)
    elif plan.format == "sitemap":
        _write_sitemap(source, plan, file, data)
    else:
        write_file(source, plan, cast(BinaryIO, file), data)


def _write_sitemap(source: OpenCrawl, plan: ExportPlan, file: StreamedFile, data: Data) -> None:
    """Only at its end is it known whether a sitemap is one file, or an index with parts."""
    with tempfile.TemporaryDirectory() as folder:
        sitemap = Path(folder, "sitemap.xml")
        write_file(source, plan, sitemap, data)
        paths = sorted(Path(folder).iterdir())
        if paths == [sitemap]:
            with sitemap.open("rb") as whole:
                shutil.copyfileobj(whole, file)
            return

        file.filename = f"{source.crawl.name}-sitemap.zip"
        file.media_type = _ZIP
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            for path in paths:
                archive.write(path, path.name)


def _check_not_deleted(source: OpenCrawl) -> None:
    """A deleted crawl's rows just run out early. Its deletion begins by leaving it no latest run."""
    run = source.database.read(runs.latest, source.crawl.id)
    if not run or not run.latest:
        raise CrawlerError(f"The export would not be whole: {source.crawl.name!r} has been deleted meanwhile.")
