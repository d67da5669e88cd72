"""JSON, XML and CSV in which a site's text stays text."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, BinaryIO

import msgspec

XML_PROLOG = '<?xml version="1.0" encoding="UTF-8"?>\n'
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
# JSON allows these unescaped, but a terminal obeys some, and Python's splitlines would cut the record at others.
# YAML, which reads front matter, refuses the rest.
_UNSAFE_IN_JSON = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]|\xef\xbf[\xbe\xbf]")
# A spreadsheet would run a cell that starts so as a formula. A negative number is safe.
_FORMULA = re.compile(r"(?!-[0-9]+(?:\.[0-9]+)?\Z)[\s\ufeff]*+[-=+@\uff0d\uff1d\uff0b\uff20]")
_REPLACEMENT = "\ufffd"
_encode_json = msgspec.json.Encoder().encode


def json_of(value: object) -> bytes:
    """One line of JSON that is safe to print."""
    encoded = _encode_json(value)
    if encoded.isascii() and b"\x7f" not in encoded:  # This is much quicker than the search.
        return encoded
    return _UNSAFE_IN_JSON.sub(_json_escape, encoded)


def _json_escape(match: re.Match[bytes]) -> bytes:
    character = match[0].decode()
    return b"\\u%04x" % ord(character)


def xml_of(text: str) -> str:
    """Escape text for an element or an attribute, and replace the characters that XML does not allow."""
    if not text.isprintable():
        text = _NOT_XML.sub(_REPLACEMENT, text)
    return escape(text)


def without_controls(text: str) -> str:
    """Replace all control characters but tabs and newlines."""
    return _CONTROLS.sub(_REPLACEMENT, text.replace("\r\n", "\n"))


def write_jsonl(records: Iterable[object], file: BinaryIO) -> int:
    """Write a line for each record, and give their number."""
    count = 0
    for record in records:
        file.write(json_of(record) + b"\n")
        count += 1
    return count


def write_csv(rows: Iterable[Mapping[str, Any]], file: BinaryIO, columns: Sequence[str]) -> int:
    """Write a header and the rows in UTF-8, and give the number of rows."""
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow([_cell(name) for name in columns])
    count = 0
    for row in rows:
        writer.writerow([_cell(row.get(name)) for name in columns])
        count += 1
    return count


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    if _FORMULA.match(value):
        return "'" + without_controls(value)
    return without_controls(value)
