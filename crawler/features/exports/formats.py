"""The formats of an export, and which one an output's name implies."""

import os
import re

from crawler.core.errors import UsageError
from crawler.output.files import Output, refuse_foreign_suffix

FORMATS = ("jsonl", "csv", "sqlite", "parquet", "markdown", "chunks", "files", "sitemap", "graphml", "warc")
FOLDER_FORMATS = ("markdown", "files")

_DEFAULT_FORMAT = "jsonl"
_FORMATS_BY_SUFFIX = {
    ".csv": "csv",
    ".db": "sqlite",
    ".sqlite": "sqlite",
    ".sqlite3": "sqlite",
    ".parquet": "parquet",
    ".xml": "sitemap",
    ".graphml": "graphml",
    ".warc": "warc",
    ".warc.gz": "warc",
    os.sep: "markdown",
}
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst|zip)$")


def format_of(output: Output, format: str | None) -> str:
    """The format to write: the one that was asked for, or else the one that the output's suffix implies."""
    name = os.fspath(output).lower() if isinstance(output, str | os.PathLike) else ""
    if not format:
        refuse_foreign_suffix(output, FORMATS)
        format = _implied_by(name)
    check_format(format)
    _refuse_compression(name, format)
    return format


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise UsageError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")


def _implied_by(name: str) -> str:
    for suffix, format in _FORMATS_BY_SUFFIX.items():
        if name.endswith(suffix):
            return format
    return _DEFAULT_FORMAT


def _refuse_compression(name: str, format: str) -> None:
    """Only a WARC is written compressed, so any other file must not have a name that says it is."""
    match = _COMPRESSED_SUFFIX.search(name)
    if not match:
        return
    suffix = match[0]
    if format == "warc" and suffix == ".gz":
        return
    raise UsageError(f"The format {format} is not written as {suffix}. Leave out -o, and pipe it to a compressor.")
