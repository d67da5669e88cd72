"""Read files of options, in TOML or YAML. The caller checks their names and values."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from crawler.core.config_hints import BACKSLASH_HINT, toml_hint
from crawler.core.textfiles import FilePath, file_error, read_lines

_YAML_SUFFIXES = (".yaml", ".yml", ".json")
_TOML_LINE = re.compile(r"\s*(\[\[|[\w-]+\s*=)")
# Valid TOML that nobody means: "\bword" holds a backspace, and "C:\temp" a tab.
_ESCAPED_BY_MISTAKE = re.compile(r"[\b\f]|^(?:[A-Za-z]:|\.\.?)[\t\n\r]")


class TableFile(NamedTuple):
    """A file that declares many crawls or watches."""

    top: dict[str, Any]  # The options at its top, with those under `defaults`.
    tables: list[dict[str, Any]]


def read_config(path: FilePath) -> dict[str, object]:
    """A TOML file's options, with `-` in their names turned to `_`. A table is one value, and keeps its own keys."""
    file = _ConfigFile(path, max_megabytes=1)
    return file.options_in(file.parse_toml())


def read_tables(path: FilePath, names: Sequence[str]) -> TableFile:
    """Read a TOML or YAML file that holds a list of tables under one of `names`. A URL alone stands for a table."""
    file = _ConfigFile(path, max_megabytes=10)
    is_toml = file.is_toml()
    document = file.parse_toml() if is_toml else file.parse_yaml()
    usual_name = names[0]
    top: dict[str, Any] = file.options_in(document) if isinstance(document, dict) else {usual_name: document}

    lists = [top.pop(name) for name in names if name in top]
    if len(lists) != 1 or not isinstance(lists[0], list):
        form = f"[[{usual_name}]] above each" if is_toml else f"{usual_name}: and a - before each"
        raise file_error(path, f"it needs one list of {usual_name}; write {form}")
    if isinstance(top.get("defaults"), dict):
        top |= file.options_in(top.pop("defaults"))

    tables = []
    for number, item in enumerate(lists[0], start=1):
        if isinstance(item, dict):
            tables.append(file.options_in(item))
        elif isinstance(item, str):
            tables.append({"url": item})
        else:
            raise file_error(path, f"item {number} of its {usual_name} is neither a URL nor a table of options")
    return TableFile(top, tables)


class _ConfigFile:
    """A file's lines, kept so that an error can name one."""

    def __init__(self, path: FilePath, *, max_megabytes: int) -> None:
        self._path = path
        self._lines = [line for _, line in read_lines(path, max_megabytes=max_megabytes)]

    def is_toml(self) -> bool:
        suffix = Path(self._path).suffix.lower()
        if suffix in _YAML_SUFFIXES:
            return False
        return suffix == ".toml" or any(_TOML_LINE.match(line) for line in self._lines)

    def parse_yaml(self) -> object:
        from crawler.core.config_yaml import parse_yaml  # PyYAML is slow to import.

        return parse_yaml(self._path, self._lines)

    def parse_toml(self) -> dict[str, Any]:
        try:
            return tomllib.loads("\n".join(self._lines) + "\n")
        except tomllib.TOMLDecodeError as error:
            # Before Python 3.14 the position is only in the message.
            complaint, _, position = str(error).rpartition(" (at ")
            at_line = re.match(r"line (\d+)", position)
            number = int(at_line[1]) if at_line else len(self._lines)
            hint = toml_hint(complaint, self._lines[number - 1])
            raise file_error(self._path, f"this is not valid TOML ({complaint}); {hint}", number) from None
        except (RecursionError, ValueError):
            raise file_error(self._path, "a value is too deeply nested or has too many digits; simplify it") from None

    def options_in(self, table: dict[str, Any]) -> dict[str, Any]:
        """A table's values under their Python names."""
        options: dict[str, Any] = {}
        for key, value in table.items():
            name = key.replace("-", "_")
            if name in options:
                problem = f"{name!r} is set twice, with - and with _; remove one"
                raise file_error(self._path, problem, self._line_of(key))
            if _is_escaped_by_mistake(value):
                problem = f"a backslash in {key!r} was read as a control character; {BACKSLASH_HINT}"
                raise file_error(self._path, problem, self._line_of(key))
            options[name] = value
        return options

    def _line_of(self, key: str) -> int | None:
        sets_key = re.compile(rf"""[\s\["']*{re.escape(key)}["']?\s*[=.\]]""")
        for number, line in enumerate(self._lines, start=1):
            if sets_key.match(line):
                return number
        return None


def _is_escaped_by_mistake(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, str) and _ESCAPED_BY_MISTAKE.search(item) for item in items)
