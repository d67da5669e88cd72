"""Data goes to standard output and everything else to standard error. A site's text cannot drive the terminal."""

import io
import json
import os
import re
import sys
from typing import Any

from crawler.core.ci_logs import without_commands
from crawler.core.errors import CrawlerError, UsageError

# Control characters other than the newline, and lone surrogates, which no encoding can write.
_UNSAFE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class _StandardOutput(io.FileIO):
    """Turns a failure to write into an exit or a fault of ours, in place of a traceback."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            devnull = os.open(os.devnull, os.O_WRONLY)
            os.dup2(devnull, self.fileno())  # Or the flush at exit would fail too.
            if isinstance(error, BrokenPipeError):
                raise SystemExit(0) from None
            raise CrawlerError(f"Cannot write to standard output: {error.strerror}. Send it elsewhere.") from None


def guard_standard_output() -> None:
    """End quietly when a reader such as `head` has had enough, and with one line for any other failure to write."""
    if not sys.stdout:
        return
    raw = _StandardOutput(sys.stdout.fileno(), "w", closefd=False)
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), encoding=sys.stdout.encoding, errors="backslashreplace")


def safe(text: str) -> str:
    """The text with its control characters written as escapes, so that a terminal shows them and does not obey them."""
    return _UNSAFE.sub(_escaped, text)


def say(*lines: str) -> None:
    """Print a message for the user on standard error."""
    print(without_commands(safe("\n".join(lines))), file=sys.stderr, flush=True)


def show(*lines: str) -> None:
    """Print a command's result on standard output."""
    print(safe("\n".join(lines)), flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def wants_json(format: str | None, as_json: bool) -> bool:
    """Whether `--format` or `--json` asks for JSON. An unknown format is refused."""
    if format not in (None, "text", "json"):
        raise UsageError(f"There is no format {format!r}. Choose from text, json.")
    return as_json or format == "json"


def file_or_standard_output(output: str) -> Any:
    """What `--output` names: a path, or the binary standard output for `-`."""
    return sys.stdout.buffer if output == "-" else output


def _escaped(character: re.Match[str]) -> str:
    return character[0].encode("unicode_escape").decode()
