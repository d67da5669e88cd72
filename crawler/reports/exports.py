"""Write records out, in a stream."""

import csv
import io
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from crawler.core.errors import CrawlerError

Records = Iterable[Mapping[str, Any]]


def write_jsonl(records: Records, file: BinaryIO, columns: Sequence[str] = ()) -> int:
    count, encode = 0, msgspec.json.Encoder().encode
    for record in records:
        # JSON allows these line breaks unescaped, but Python's splitlines, for one, would cut the record there.
        line = encode(record)
        if not line.isascii():
            for character in "\x85\u2028\u2029\x9b":
                line = line.replace(character.encode(), b"\\u%04x" % ord(character))
        file.write(line + b"\n")
        count += 1
    return count


def _csv(records: Records, file: BinaryIO, columns: Sequence[str]) -> int:
    count, text = 0, io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for record in records:
        links = " ".join(link["url"].replace(" ", "%20") for link in record.get("links") or ())
        fields = json.dumps(record["fields"], ensure_ascii=False) if record["fields"] else None
        flat = {**record, "links": links, "fields": fields}
        writer.writerow(_cell(flat[name]) for name in columns)
        file.write(text.getvalue().encode())
        text.seek(0)
        text.truncate()
        count += 1
    file.write(text.getvalue().encode())
    return count


_CONTROLS = dict.fromkeys({*range(32), *range(127, 160)} - {9, 10}, "\ufffd")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    # A spreadsheet would run a cell that starts so as a formula.
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + value.translate(_CONTROLS)


FORMATS: dict[str, Callable[[Records, BinaryIO, Sequence[str]], int]] = {"jsonl": write_jsonl, "csv": _csv}


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """The file appears under its name only once it is complete."""
    try:
        if path.exists() and not path.is_file():  # Such as /dev/stdout, or a named pipe.
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        partial = target.with_name(f".{target.name[:100]}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CrawlerError(f"Cannot write {path}: {error.strerror}. Name another file with -o.") from None
