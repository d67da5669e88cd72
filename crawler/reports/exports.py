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
from crawler.core.extracts import KINDS
from crawler.stages.records import Record, Version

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


def column_of(field: str) -> str:
    return f"fields.{field}" if field in Record.__annotations__ | Version.__annotations__ else field


def csv_columns(names: Iterable[str], options: Mapping[str, Any]) -> list[str]:
    """A column for each of the user's fields, and none for what the crawl does not extract."""
    unused = {*KINDS, "data"} - {*options.get("extract", ()), "data" if "page_hook" in options else ""}
    fields = [column_of(field.partition("=")[0]) for field in options.get("field", ())]
    return [column for name in names if name not in unused for column in (fields if name == "fields" else [name])]


def _csv(records: Records, file: BinaryIO, columns: Sequence[str]) -> int:
    count, text = 0, io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for record in records:
        links = " ".join(link["url"].replace(" ", "%20") for link in record.get("links") or ())
        flat = {
            **record,
            "links": links,
            **{column_of(name): value for name, value in (record["fields"] or {}).items()},
        }
        writer.writerow(_cell(flat.get(name)) for name in columns)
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
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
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
