"""The edits between two JSON values, by path."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from msgspec import json
from msgspec.structs import replace

from crawler.core.edits import Edit
from crawler.rules.edits.lines import hunks_of
from crawler.rules.edits.marks import mark_of
from crawler.rules.edits.texts import TextEdits, Times
from crawler.rules.edits.times import has_only_aged

_MOST_STEPS = 30  # Of a path.
_LONGEST_VALUE = 1000  # Characters. Of a longer string only the lines that differ are shown.


def value_edits(part: str, path: str, old: Any, new: Any, times: Times, steps: int = 0) -> Iterator[Edit]:
    """Where two values differ, as deep as both have the same form."""
    if old == new:
        return
    if isinstance(old, str) and isinstance(new, str) and not (is_short_line(old) and is_short_line(new)):
        yield from TextEdits(part, path, old, new, times)
    elif isinstance(old, dict) and isinstance(new, dict) and steps < _MOST_STEPS:
        for key in old | new:
            yield from value_edits(part, f"{path}.{key}", old.get(key), new.get(key), times, steps + 1)
    elif isinstance(old, list) and isinstance(new, list) and steps < _MOST_STEPS:
        for number, old_item, new_item in _differing_items(old, new):
            yield from value_edits(part, f"{path}[{number}]", old_item, new_item, times, steps + 1)
    else:
        for edit in whole_value_edits(part, path, old, new, times):
            yield replace(edit, old=_shortened(old), new=_shortened(new))


def whole_value_edits(part: str, path: str, old: Any, new: Any, times: Times) -> list[Edit]:
    """The edits between two values that are shown whole. A date within a title is still an edit of its own."""
    if old == new:
        return []
    place = mark_of(part, path)
    whole = Edit(part, path, old, new, mark=mark_of(part, path, old, new), slots=(place,))
    if not (is_short_line(old) and is_short_line(new)):
        return [whole]
    if has_only_aged(old, new):
        return []
    edits = TextEdits(part, path, old, new, times)
    return [replace(whole, mark=edit.mark, slots=edit.slots, is_restless=edit.is_restless) for edit in edits] or [whole]


def is_short_line(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= _LONGEST_VALUE and "\n" not in value


def _differing_items(old: list[Any], new: list[Any]) -> Iterator[tuple[int, Any, Any]]:
    """Items are matched by what they hold, so that a new first one does not change all the others."""
    for hunk in hunks_of(_as_lines(old), _as_lines(new)):
        for old_number, new_number in zip_longest(hunk.old, hunk.new):
            if new_number is None:
                yield old_number, old[old_number], None
            elif old_number is None:
                yield new_number, None, new[new_number]
            else:
                yield new_number, old[old_number], new[new_number]


def _as_lines(items: list[Any]) -> list[str]:
    return [json.encode(item, order="sorted").decode() for item in items]


def _shortened(value: Any) -> Any:
    text = value if isinstance(value, str) else json.encode(value).decode()
    return value if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
