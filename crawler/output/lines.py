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
_UNSAFE = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]|\xef\xbf[\xbe\xbf]")
_FORMULA = re.compile(r"(?!-[0-9]+(?:\.[0-9]+)?\Z)[\s\ufeff]*+[-=+@\uff0d\uff1d\uff0b\uff20]")  # But not a number.
_encode = msgspec.json.Encoder().encode


def json_of(value: object) -> bytes:
    text = _encode(value)
    if text.isascii() and b"\x7f" not in text:
        return text
    return _UNSAFE.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), text)


def xml_of(text: str) -> str:
    return escape(text if text.isprintable() else _NOT_XML.sub("\ufffd", text))


def inert(text: str) -> str:
    """With no control characters but tabs and newlines."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def write_jsonl(records: Iterable[object], file: BinaryIO) -> int:
    count = 0
    for record in records:
        file.write(json_of(record) + b"\n")
        count += 1
    return count


def write_csv(rows: Iterable[Mapping[str, Any]], file: BinaryIO, columns: Sequence[str]) -> int:
    count, writer = 0, csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(map(_cell, columns))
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
    # A spreadsheet would run a cell that starts so as a formula.
    return "'" * bool(_FORMULA.match(value)) + inert(value)
