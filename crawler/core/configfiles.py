"""Reads files of options. The caller checks their names and values."""

import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from typing import Any

from crawler.core.textfiles import file_error, read_lines

_TOML_LINE = re.compile(r"\s*(\[\[|[\w-]+\s*=)")
_DEEPEST = 20
_LARGEST = 50_000_000  # About the characters of a YAML file with its aliases written out.
_BACKSLASHES = r"put a regex or Windows path in single quotes, as in '\d+', where backslashes stay as written"
# Valid TOML that nobody means: "\bword" holds a backspace, and "C:\temp" a tab.
_ESCAPED_BY_MISTAKE = re.compile(r"[\b\f]|^(?:[A-Za-z]:|\.\.?)[\t\n\r]")
_FENCE, _ODD_SPACE = r"(?m)^```", r"[\xa0\u200b\u202f]"
# The first pattern found in "the parser's complaint, a newline, the line" gives the hint.
_HINTS = {
    r"(?:=|\[|,|\n)\s*[“”„‘’]|[”’]\s*$": "replace the curly quotes with straight ones",
    r'^(?:Unescaped|Invalid hex|Escaped character)|\n.*"[^"]*\\"\s*$': _BACKSLASHES,
    _FENCE: "remove the ``` lines around it",
    _ODD_SPACE: "replace the non-breaking or invisible space with a plain one",
    r"^Cannot (?:overwrite|declare)": "set each option once",
    r"=\s*(?:True|False|TRUE|FALSE|(?i:yes|no|on|off))\s*(?:#|$)": "write true or false, in lower case",
    r"=\s*\d+,\d": "write numbers as in 1000 or 0.5, with no comma",
    r"^Unclosed array": "separate a list's items with commas, and end it with ]",
    r"": 'write each option as name = value, with text in quotes, as in name = "text"',
}


def read_config(path: str | os.PathLike[str]) -> dict[str, object]:
    """The file's options, with `-` in their names turned to `_`. A table is one value, and keeps its own keys."""
    lines = [line for _, line in read_lines(path, max_megabytes=1)]
    return _options(path, _toml(path, lines), lines)


def read_tables(path: str | os.PathLike[str], names: Sequence[str]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The values at the top of a TOML or YAML file, and its list of tables, which has one of `names`.

    A URL alone stands for a table.
    """
    lines = [line for _, line in read_lines(path, max_megabytes=10)]
    suffix = os.path.splitext(path)[1].lower()  # noqa: PTH122
    is_toml = suffix == ".toml" or (suffix not in (".yaml", ".yml", ".json") and any(map(_TOML_LINE.match, lines)))
    document = _toml(path, lines) if is_toml else _yaml(path, lines)
    top: dict[str, Any] = _options(path, document, lines) if isinstance(document, dict) else {names[0]: document}
    tables = [top.pop(name) for name in names if name in top]
    if len(tables) != 1 or not isinstance(tables[0], list):
        form = f"[[{names[0]}]] above each" if is_toml else f"{names[0]}: and a - before each"
        raise file_error(path, f"it needs one list of {names[0]}; write {form}")
    if isinstance(top.get("defaults"), dict):
        top |= _options(path, top.pop("defaults"), lines)
    for number, table in enumerate(tables[0], 1):
        if not isinstance(table, dict | str):
            raise file_error(path, f"item {number} of its {names[0]} is neither a URL nor a table of options")
    return top, [_options(path, each, lines) if isinstance(each, dict) else {"url": each} for each in tables[0]]


def _yaml(path: str | os.PathLike[str], lines: list[str]) -> object:
    """Every value is read as text, because YAML would make false of "no" and 120 of 02:00."""
    import yaml

    class Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
        def construct_mapping(self, node: Any, deep: bool = False) -> dict[str, Any]:
            found: dict[str, Any] = {}
            merged: dict[str, Any] = {}
            for key, value in node.value:
                if (name := str(key.value)) in found:
                    raise file_error(path, f"{name!r} is set twice; remove one", key.start_mark.line + 1)
                found[name] = self.construct_object(value, deep=True)
                if not getattr(value, "style", True) and value.value in ("", "~", "null"):
                    problem = f"{name!r} has no value; put one that begins with # in quotes"
                    raise file_error(path, problem, key.start_mark.line + 1)
            for each in shared if isinstance(shared := found.pop("<<", []), list) else [shared]:
                merged = each | merged if isinstance(each, dict) else merged
            return merged | found

    text = "\n".join(lines)
    try:
        _measure(path, yaml.parse(text, Loader))
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "it cannot be read"
        hint = "indent with spaces, and put a selector or path in single quotes"
        near = "\n".join(lines[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
        hint = next((_HINTS[pattern] for pattern in (_FENCE, _ODD_SPACE) if re.search(pattern, near)), hint)
        raise file_error(path, f"this is not valid YAML ({cause}); {hint}", mark.line + 1 if mark else None) from None
    except RecursionError:
        raise file_error(path, "a value is too deeply nested; simplify it") from None


def _measure(path: str | os.PathLike[str], events: Iterable[Any]) -> None:
    """Before anything is built: deep nesting overflows libyaml's stack, and aliases of aliases can fill any memory."""
    import yaml

    size, deepest = 0, 0
    opened: list[tuple[str | None, int, int]] = []  # Each collection's anchor, and those two as it began.
    anchors: dict[str | None, tuple[int, int]] = {}  # The size and height of each.
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size, deepest))
            size, deepest = size + 10, len(opened)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before, deepest_before = opened.pop()
            anchors[anchor], deepest = (size - size_before, deepest - len(opened)), max(deepest, deepest_before)
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor], size = (len(event.value) + 4, 0), size + len(event.value) + 4
        elif isinstance(event, yaml.AliasEvent):
            more, height = anchors.get(event.anchor, (0, 0))
            size, deepest = size + more, max(deepest, len(opened) + height)
        if deepest > _DEEPEST:
            raise RecursionError
        if size > _LARGEST:
            raise file_error(path, "its aliases repeat too much; simplify them", event.start_mark.line + 1)


def _toml(path: str | os.PathLike[str], lines: list[str]) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(lines) + "\n")
    except tomllib.TOMLDecodeError as error:
        # Before Python 3.14 the position is only in the message.
        cause, _, position = str(error).rpartition(" (at ")
        number = int(found[1]) if (found := re.match(r"line (\d+)", position)) else len(lines)
        evidence = f"{cause}\n{lines[number - 1][:1000]}"
        hint = next(hint for pattern, hint in _HINTS.items() if re.search(pattern, evidence))
        raise file_error(path, f"this is not valid TOML ({cause}); {hint}", number) from None
    except (RecursionError, ValueError):
        raise file_error(path, "a value is too deeply nested or has too many digits; simplify it") from None


def _options(path: str | os.PathLike[str], document: dict[str, Any], lines: list[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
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
