"""Read a user's text file, whatever editor or spreadsheet saved it. It is read in one pass, so pipes work too."""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO

from crawler.core.errors import UsageError

FilePath = str | os.PathLike[str]
NumberedLine = tuple[int, str]

MEGABYTE = 1 << 20
_BLOCK_SIZE = 1 << 16
_STANDARD_INPUT = "-"

# With every encoding to choose from, chardet takes a short Western file for Baltic or Korean.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel, Word or zip file",
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file",
    b"\x1f\x8b": "a gzip archive",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text (RTF)",
    b"SQLite format 3": "an SQLite database",
}


def _replace_with_nul(error: UnicodeError) -> tuple[str, int]:
    """Mark bytes that cannot be decoded, so that their line can be named. U+FFFD would not do: a file may hold it."""
    assert isinstance(error, UnicodeDecodeError)
    return "\0", error.end


_REPLACE_WITH_NUL = "crawler.replace_with_nul"
codecs.register_error(_REPLACE_WITH_NUL, _replace_with_nul)


def file_error(path: FilePath, message: str, line: int | None = None) -> UsageError:
    """An error that names the file, and the line if there is one."""
    name = os.fspath(path)
    if name == _STANDARD_INPUT:
        name = "standard input"
    elif not name or not name.isprintable():
        name = repr(name)

    if line:
        return UsageError(f"{name}, line {line}: {message}")
    return UsageError(f"{name}: {message}")


def read_lines(path: FilePath, *, max_megabytes: int | None = None) -> Iterator[NumberedLine]:
    """Yield each line's number and its text without the line ending. The path `-` is standard input."""
    texts = _decode(path, _read_blocks(path, max_megabytes))
    for number, line in enumerate(_split_lines(texts), start=1):
        if len(line) > MEGABYTE:
            raise file_error(path, "the line is over 1 MB long; put each entry on its own line", number)
        if _CONTROL_CHARACTER.search(line):
            raise file_error(path, "this is not readable text; save the file as CSV or plain text, in UTF-8", number)
        # Joined files have a byte order mark on later lines too, and DOS tools end a file with Ctrl-Z.
        yield number, line.lstrip("\ufeff").rstrip("\x1a")


def read_text(path: FilePath, *, max_megabytes: int) -> str:
    """The whole text, for a format whose lines may be of any length. Bytes that cannot be decoded become NUL."""
    return "".join(_decode(path, _read_blocks(path, max_megabytes)))


def _read_blocks(path: FilePath, max_megabytes: int | None) -> Iterator[bytes]:
    size = 0
    try:
        with _open(path) as file:
            while block := file.read(_BLOCK_SIZE):
                if not block[-1:].isascii():  # Half a character must not be all that chardet has to go by.
                    block += file.read(_BLOCK_SIZE)
                if size == 0:
                    _refuse_other_formats(path, block)
                size += len(block)
                if max_megabytes and size > max_megabytes * MEGABYTE:
                    raise file_error(path, f"the file is over the limit of {max_megabytes} MB; is it the right one?")
                yield block
    except FileNotFoundError:
        raise file_error(path, "there is no such file; check the path") from None
    except IsADirectoryError:
        raise file_error(path, "this is a folder; name a file in it") from None
    except PermissionError:
        raise file_error(path, "you have no permission to read it; check its owner and mode") from None
    except OSError as error:
        raise file_error(path, f"it cannot be read ({error.strerror}); check the path") from None


def _open(path: FilePath) -> AbstractContextManager[BinaryIO]:
    if os.fspath(path) == _STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer)
    return Path(path).open("rb")


def _refuse_other_formats(path: FilePath, head: bytes) -> None:
    for signature, description in _OTHER_FORMATS.items():
        if head.startswith(signature):
            raise file_error(path, f"this is {description}; save its contents as CSV or plain text")


def _decode(path: FilePath, blocks: Iterator[bytes]) -> Iterator[str]:
    """The first block that is not plain ASCII decides the encoding: a long list may have one accent, near its end."""
    import chardet  # Slow to import, and most commands read no file.

    encoding = "ascii"
    decoder = codecs.getincrementaldecoder(encoding)()
    for block in blocks:
        if encoding == "ascii":
            # chardet names none for binary data, which `read_lines` refuses at its first bad line.
            encoding = chardet.detect(block, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
            decoder = codecs.getincrementaldecoder(encoding)(_REPLACE_WITH_NUL)
        if encoding.lower() in ("cp1252", "windows-1252"):
            _refuse_utf8_lines(path, block)
        yield decoder.decode(block)
    yield decoder.decode(b"", final=True)


def _refuse_utf8_lines(path: FilePath, block: bytes) -> None:
    """Windows-1252 would read a line that was added in UTF-8 without complaint, and turn its URL into another."""
    for line in block.splitlines():
        is_utf8 = "\ufffd" not in line.decode(errors="replace")
        if is_utf8 and not line.isascii():
            raise file_error(path, "it mixes UTF-8 with Windows-1252; save the whole file as UTF-8")


def _split_lines(texts: Iterator[str]) -> Iterator[str]:
    """Split at LF, CRLF or CR. A line is cut short once it is over the limit, so that memory stays bounded."""
    newlines = io.IncrementalNewlineDecoder(decoder=None, translate=True)
    unfinished = ""
    for text in texts:
        *lines, unfinished = (unfinished + newlines.decode(text)).split("\n")
        yield from lines
        if len(unfinished) > MEGABYTE:
            break

    last_line = unfinished + newlines.decode("", final=True)
    if last_line:
        yield last_line.removesuffix("\n")
