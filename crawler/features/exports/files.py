"""A crawl's stored files in a folder, with a list of their URLs, paths and hashes."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crawler.core import logs
from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Response
from crawler.engine.lost_bodies import Losses
from crawler.extract.codings import Decoded, decode_body
from crawler.extract.decompressors import GZIP_MAGIC
from crawler.features.exports.file_extensions import extension_for
from crawler.features.exports.file_names import file_names
from crawler.features.exports.folders import FILES_MANIFEST, Destination, Folder, whole_folder
from crawler.features.exports.stored_files import StoredFile, request_of
from crawler.models.crawls import Crawl
from crawler.output import lines
from crawler.store.base import Store
from crawler.store.warc import read_response

_LIST_NAME = "files.csv"
_GZIP_EXTENSIONS = (".gz", ".tgz")


class _Line(NamedTuple):
    """A line of the list. There is one for each URL that leads to a file."""

    url: str
    path: str
    sha256: str
    size: int
    content_type: str | None
    redirect_to: str | None = None  # The file's own URL, if this is another.


class FileWriter:
    """Writes files as the site meant them to be saved. One that cannot be had whole is left out."""

    def __init__(self, store: Store, crawl: Crawl) -> None:
        self.losses = Losses(store, crawl)
        self._store = store
        self._crawl_name = crawl.name
        options = Options.model_validate(crawl.options)
        self._size_limit = max(options.max_page_size, options.max_pdf_size)
        self._found = 0
        self._written = 0

    def write(self, files: Iterable[StoredFile], destination: Destination) -> int:
        """Write the files and their list, and return the number of files."""
        with whole_folder(destination, FILES_MANIFEST) as folder:
            list_path = folder.reserve(_LIST_NAME)
            with list_path.open("wb") as list_file:
                listed = (line._asdict() for file in files for line in self._write_file(file, folder))
                lines.write_csv(listed, list_file, _Line._fields)

        if not self._found:
            sources = "a hook's Request(download=True), --pdf and --assets"
            self._warn(f"there are no files, or none that is chosen. They come from {sources}.")
        return self._written

    def _write_file(self, file: StoredFile, folder: Folder) -> Iterator[_Line]:
        url = file.row.url
        self._found += 1
        response = self._read(file)
        if not response:
            folder.keep_old_files()  # An earlier export may have the last copy.
            return

        headers = Headers(response.head)
        extension = extension_for(url, headers)
        body, fault = _decoded(response, headers, extension, limit=max(self._size_limit, file.page.size or 0))
        if fault:
            self._warn(f"{url} is left out, because it is not whole ({fault})")
            return

        name = folder.create(file_names(url, request_of(file.row), extension), body)
        self._written += 1
        line = _Line(url, name, hashlib.sha256(body).hexdigest(), len(body), headers.media_type)
        yield line
        for source in file.redirected_from:
            yield line._replace(url=source, redirect_to=url)

    def _read(self, file: StoredFile) -> Response | None:
        page = file.page
        try:
            return read_response(self._store.get(page.segment, page.start, page.length) or b"")
        except ValueError:
            count_before = self.losses.count
            self.losses.add(file.row.url, page.segment)
            if self.losses.count == count_before:
                self._warn(f"{file.row.url} is left out, because it was fetched with --no-keep-bodies")
            return None

    def _warn(self, message: str) -> None:
        logs.about(self._crawl_name, logging.WARNING, message)


def _decoded(response: Response, headers: Headers, extension: str, limit: int) -> Decoded:
    """The body with its content codings undone. A file that is itself compressed stays so."""
    if response.abandoned:
        return Decoded(b"", "truncated")
    decoded = decode_body(response.body, headers.codings, limit, only_declared=True)
    # Some servers declare the compression of a .gz file as a content coding.
    is_own_compression = response.body.startswith(GZIP_MAGIC) and not decoded.body.startswith(GZIP_MAGIC)
    if is_own_compression and extension.lower().endswith(_GZIP_EXTENSIONS):
        return Decoded(response.body, None if decoded.fault == "too_large" else decoded.fault)
    return decoded
