"""Data goes to standard output and everything else to standard error. A site's text cannot drive the terminal."""

import io
import json
import os
import re
import sys
from typing import Any

from crawler.core.errors import CrawlerError, UsageError


class _StandardOutput(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())  # Or the flush at exit would fail too.
            if isinstance(error, BrokenPipeError):
                raise SystemExit(0) from None
            raise CrawlerError(f"Cannot write to standard output: {error.strerror}. Send it elsewhere.") from None


def guard_standard_output() -> None:
    """A reader that has had enough, such as `head`, is no fault. Any other failure to write gets its one line."""
    if sys.stdout:
        raw = _StandardOutput(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding, "backslashreplace")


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


def file_or_standard_output(output: str) -> Any:
    return sys.stdout.buffer if output == "-" else output
