"""Parse a YAML file of options. Every value is read as text, because YAML would make false of "no" and 120 of 02:00."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import yaml

from crawler.core.config_hints import yaml_hint
from crawler.core.errors import UsageError
from crawler.core.textfiles import FilePath, file_error

_MAX_DEPTH = 20
_MAX_SIZE = 50_000_000  # About the characters of a file with its aliases written out.
_COLLECTION_OVERHEAD = 10  # Characters counted beside the text itself.
_SCALAR_OVERHEAD = 4
_NULLS = ("", "~", "null")
_MERGE_KEY = "<<"


class _RefusedError(Exception):
    """The file is valid YAML, but cannot be used. `mark` is the parser's note of the place."""

    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(problem)
        self.line_number: int = mark.line + 1


class _TextLoader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    """PyYAML's base loader, which leaves scalars as text. This adds merge keys, and refuses repeated or empty keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            name = str(key.value)
            if name in mapping:
                raise _RefusedError(f"{name!r} is set twice; remove one", key.start_mark)
            is_unquoted = isinstance(value, yaml.ScalarNode) and not value.style
            if is_unquoted and value.value in _NULLS:
                raise _RefusedError(f"{name!r} has no value; put one that begins with # in quotes", key.start_mark)
            mapping[name] = self.construct_object(value, deep=True)

        inherited = _merge(mapping.pop(_MERGE_KEY, []))
        return inherited | mapping


def parse_yaml(path: FilePath, lines: list[str]) -> object:
    """Raises UsageError, with the line and a hint."""
    text = "\n".join(lines)
    try:
        _check_limits(yaml.parse(text, _TextLoader))
        return yaml.load(text, _TextLoader)
    except _RefusedError as error:
        raise file_error(path, str(error), error.line_number) from None
    except yaml.YAMLError as error:
        raise _syntax_error(path, lines, error) from None
    except RecursionError:
        raise file_error(path, "a value is too deeply nested; simplify it") from None


def _merge(sources: object) -> dict[str, Any]:
    """The values that a merge key brings in, from one mapping or a list of them. The earlier wins."""
    if not isinstance(sources, list):
        sources = [sources]
    merged: dict[str, Any] = {}
    for source in sources:
        if isinstance(source, dict):
            merged = source | merged
    return merged


def _syntax_error(path: FilePath, lines: list[str], error: yaml.YAMLError) -> UsageError:
    complaint = getattr(error, "problem", None) or "it cannot be read"
    mark = getattr(error, "problem_mark", None)
    line_number = None
    nearby_lines = []
    if mark:
        line_number = mark.line + 1
        nearby_lines = lines[max(mark.line - 1, 0) : mark.line + 1]
    return file_error(path, f"this is not valid YAML ({complaint}); {yaml_hint(nearby_lines)}", line_number)


class _Extent(NamedTuple):
    """How big a value is with its aliases written out."""

    size: int = 0
    height: int = 0  # Levels of collections.


class _OpenCollection(NamedTuple):
    """A list or mapping whose end is still to come, and the counts as it began."""

    anchor: str | None
    size_before: int
    deepest_before: int


def _check_limits(events: Iterable[Any]) -> None:
    """Measure a document before it is built: deep nesting overflows libyaml's stack, and aliases can fill memory."""
    size = 0
    deepest = 0  # The greatest depth reached since the innermost open collection began.
    stack: list[_OpenCollection] = []
    anchors: dict[str | None, _Extent] = {}
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_OpenCollection(event.anchor, size, deepest))
            size += _COLLECTION_OVERHEAD
            deepest = len(stack)
        elif isinstance(event, yaml.CollectionEndEvent):
            collection = stack.pop()
            anchors[collection.anchor] = _Extent(size - collection.size_before, height=deepest - len(stack))
            deepest = max(deepest, collection.deepest_before)
        elif isinstance(event, yaml.ScalarEvent):
            extent = _Extent(len(event.value) + _SCALAR_OVERHEAD)
            anchors[event.anchor] = extent
            size += extent.size
        elif isinstance(event, yaml.AliasEvent):
            extent = anchors.get(event.anchor, _Extent())
            size += extent.size
            deepest = max(deepest, len(stack) + extent.height)

        if deepest > _MAX_DEPTH:
            raise RecursionError
        if size > _MAX_SIZE:
            raise _RefusedError("its aliases repeat too much; simplify them", event.start_mark)
