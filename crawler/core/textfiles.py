"""Reads a user's text file in one pass, so pipes work too, whatever editor or spreadsheet saved it."""

import codecs
import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

from crawler.core.errors import UsageError

MEGABYTE = 1 << 20
_CHUNK = 1 << 16
_MAX_ROW_LINES = 1000
_FORMATS = {
    b"PK\x03\x04": "an Excel, Word or zip file",
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file",
    b"\x1f\x8b": "a gzip archive",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text (RTF)",
    b"SQLite format 3": "an SQLite database",
}
# UTF-32 comes first: its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")
_UNDECODED = re.compile(r"[\udc80-\udcff]")


def file_error(path: str | os.PathLike[str], message: str, line: int | None = None) -> UsageError:
    """An error that says where the fault is."""
    name = "standard input" if os.fspath(path) == "-" else os.fspath(path)
    where = name if name and name.isprintable() else repr(name)
    return UsageError(f"{where}, line {line}: {message}" if line else f"{where}: {message}")


def read_lines(path: str | os.PathLike[str], *, max_megabytes: int | None = None) -> Iterator[tuple[int, str]]:
    """Yield each line's number and its text without the line ending. The path `-` is standard input."""
    number, rest, encoding = 0, "", ""
    for chunk in _chunks(path, max_megabytes):
        if not encoding:
            encoding = _encoding(path, chunk)
            errors = "surrogateescape" if encoding == "utf-8" else "replace"
            decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
        lines = (rest + decoder.decode(chunk, final=not chunk)).split("\n")
        if len(lines[0]) > MEGABYTE:
            raise file_error(path, "the line is over 1 MB long; put each entry on its own line", number + 1)
        rest = lines.pop()
        if rest and not chunk:
            lines.append(rest)
        for line in lines:
            number += 1
            yield number, line if line.isprintable() and encoding == "utf-8" else _mend(path, number, line, encoding)


def split_rows(
    path: str | os.PathLike[str], lines: Iterable[tuple[int, str]], delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield each CSV row's first line number and cells. Quotes mean nothing on a line that starts with `#`."""
    lines = iter(lines)

    def feed(taken: list[str]) -> Iterator[str]:
        yield taken[0]
        for _, more in islice(lines, _MAX_ROW_LINES):
            taken.append(more + "\n")
            yield taken[-1]
        raise csv.Error

    for number, line in lines:
        if '"' not in line or line.lstrip().startswith("#"):
            yield number, line.split(delimiter)
            continue
        taken = [line + "\n"]
        try:
            cells = next(csv.reader(feed(taken), delimiter=delimiter, skipinitialspace=True))
            if len(taken) > 1:  # A stray quote would swallow the rows below it, so here the rules are strict.
                next(csv.reader(taken, delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise file_error(path, 'a quoted cell is not closed or is too long; check its " marks', number) from None
        yield number, cells


def _chunks(path: str | os.PathLike[str], max_megabytes: int | None) -> Iterator[bytes]:
    """The file's bytes, then one empty chunk."""
    size = 0
    try:
        with nullcontext(sys.stdin.buffer) if os.fspath(path) == "-" else Path(path).open("rb") as file:
            while chunk := file.read(_CHUNK):
                size += len(chunk)
                if max_megabytes and size > max_megabytes * MEGABYTE:
                    raise file_error(path, f"the file is over the limit of {max_megabytes} MB; is it the right one?")
                yield chunk
    except FileNotFoundError:
        raise file_error(path, "there is no such file; check the path") from None
    except IsADirectoryError:
        raise file_error(path, "this is a folder; name a file in it") from None
    except PermissionError:
        raise file_error(path, "you have no permission to read it; check its owner and mode") from None
    except OSError as error:
        raise file_error(path, f"it cannot be read ({error.strerror}); check the path") from None
    yield b""


def _encoding(path: str | os.PathLike[str], head: bytes) -> str:
    for magic, kind in _FORMATS.items():
        if head.startswith(magic):
            raise file_error(path, f"this is {kind}; save its contents as CSV or plain text")
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # In UTF-16 every ASCII character has a zero byte, always on the same side.
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 10:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _mend(path: str | os.PathLike[str], number: int, line: str, encoding: str) -> str:
    damaged = encoding != "utf-8" and "\ufffd" in line
    # Decided line by line, because a pipe cannot be read twice and joined files mix encodings.
    if _UNDECODED.search(line):
        line = line.encode("utf-8", "surrogateescape").removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")
        damaged = "\ufffd" in line
    if damaged or _BINARY.search(line):
        raise file_error(path, "this is not readable text; save the file as CSV or plain text, in UTF-8", number)
    # Joined files have a byte order mark on later lines too, and DOS tools end a file with Ctrl-Z.
    return line.lstrip("\ufeff").rstrip("\x1a")
