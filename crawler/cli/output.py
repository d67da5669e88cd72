"""Data goes to standard output and everything else to standard error. A site's text cannot drive the terminal."""

import json
import re
import sys

from crawler.core.errors import UsageError


def safe(text: str) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def say(*lines: str) -> None:
    print(safe("\n".join(lines)), file=sys.stderr, flush=True)


def show(*lines: str) -> None:
    print(safe("\n".join(lines)), flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def wants_json(format: str | None, as_json: bool) -> bool:
    if format not in (None, "text", "json"):
        raise UsageError(f"There is no format {format!r}. Choose from text, json.")
    return as_json or format == "json"
