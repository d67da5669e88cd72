"""Reads a TOML file of options. The caller checks their names and values."""

import os
import re
import tomllib

from crawler.core.textfiles import file_error, read_lines

_BACKSLASHES = r"put a regex or Windows path in single quotes, as in '\d+', where backslashes stay as written"
# Valid TOML that nobody means: "\bword" holds a backspace, and "C:\temp" a tab.
_ESCAPED_BY_MISTAKE = re.compile(r"[\b\f]|^(?:[A-Za-z]:|\.\.?)[\t\n\r]")
# The first pattern found in "the parser's complaint, a newline, the line" gives the hint.
_HINTS = {
    r"(?:=|\[|,|\n)\s*[“”„‘’]|[”’]\s*$": "replace the curly quotes with straight ones",
    r'^(?:Unescaped|Invalid hex|Escaped character)|\n.*"[^"]*\\"\s*$': _BACKSLASHES,
    r"[\xa0\u200b\u202f]": "replace the non-breaking or invisible space with a plain one",
    r"^Cannot (?:overwrite|declare)": "set each option once",
    r"=\s*(?:True|False|TRUE|FALSE|(?i:yes|no|on|off))\s*(?:#|$)": "write true or false, in lower case",
    r"=\s*\d+,\d": "write numbers as in 1000 or 0.5, with no comma",
    r"^Unclosed array": "separate a list's items with commas, and end it with ]",
    r"": 'write each option as name = value, with text in quotes, as in name = "text"',
}


def read_config(path: str | os.PathLike[str]) -> dict[str, object]:
    """The file's options, with `-` in their names turned to `_`. A table is one value, and keeps its own keys."""
    lines = [line for _, line in read_lines(path, max_megabytes=1)]
    try:
        document = tomllib.loads("\n".join(lines) + "\n")
    except tomllib.TOMLDecodeError as error:
        # Before Python 3.14 the position is only in the message.
        cause, _, position = str(error).rpartition(" (at ")
        number = int(found[1]) if (found := re.match(r"line (\d+)", position)) else len(lines)
        evidence = f"{cause}\n{lines[number - 1][:1000]}"
        hint = next(hint for pattern, hint in _HINTS.items() if re.search(pattern, evidence))
        raise file_error(path, f"this is not valid TOML ({cause}); {hint}", number) from None
    except (RecursionError, ValueError):
        raise file_error(path, "a value is too deeply nested or has too many digits; simplify it") from None

    options: dict[str, object] = {}
    for key, value in document.items():
        name = key.replace("-", "_")
        if name in options:
            raise file_error(path, f"{name!r} is set twice, with - and with _; remove one", _line_of(key, lines))
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, str) and _ESCAPED_BY_MISTAKE.search(item) for item in items):
            problem = f"a backslash in {key!r} was read as a control character"
            raise file_error(path, f"{problem}; {_BACKSLASHES}", _line_of(key, lines))
        options[name] = value
    return options


def _line_of(key: str, lines: list[str]) -> int | None:
    setting = re.compile(rf"""[\s\["']*{re.escape(key)}["']?\s*[=.\]]""")
    return next((number for number, line in enumerate(lines, 1) if setting.match(line)), None)
