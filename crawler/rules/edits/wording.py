"""Show some edits as a reader of the feed gets them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from operator import attrgetter
from typing import Any

from crawler.core.edits import PARTS, Edit
from crawler.rules.diffs import MAX_DIFF, MORE, within_limit


def parts_of(edits: Iterable[Edit]) -> tuple[str, ...]:
    """The parts of a page that these edits are to."""
    parts = {edit.part for edit in edits}
    return tuple(part for part in PARTS if part in parts)


def diff_of(edits: Sequence[Edit]) -> str | None:
    """The lines of a text that were removed (-) and added (+), with an unchanged line on either side of each run."""
    return within_limit(_diff_lines(edits)) or None


def _diff_lines(edits: Sequence[Edit]) -> Iterator[str]:
    last = None
    for _, group in groupby(_one_for_each_line(edits), key=attrgetter("hunk")):
        hunk = list(group)
        first = hunk[0]
        follows_last = last is not None and last.after is not None and last.after == first.before
        if last and not follows_last:
            yield "…"
        if first.before and not follows_last:
            yield f" {first.before}"
        yield from (f"-{line}" for edit in hunk if edit.old for line in edit.old.split("\n"))
        yield from (f"+{line}" for edit in hunk if edit.new for line in edit.new.split("\n"))
        if first.after:
            yield f" {first.after}"
        last = first
    if any(edit.is_overflow for edit in edits):
        yield MORE


def _one_for_each_line(edits: Iterable[Edit]) -> list[Edit]:
    by_place = {(edit.hunk, edit.piece): edit for edit in edits if edit.hunk is not None}
    return [by_place[place] for place in sorted(by_place)]


def values_of(edits: Iterable[Edit]) -> dict[str, tuple[Any, Any]]:
    """The old and the new value at each path. Of a long text, those are its lines that differ."""
    by_path: dict[str, list[Edit]] = {}
    for edit in edits:
        by_path.setdefault(edit.path, []).append(edit)

    values: dict[str, tuple[Any, Any]] = {}
    for path, same_path in by_path.items():
        lines = _one_for_each_line(same_path)
        if lines:
            values[path] = (_joined(edit.old for edit in lines), _joined(edit.new for edit in lines))
        pairs = [(edit.old, edit.new) for edit in same_path if edit.hunk is None]
        for number, pair in enumerate(pairs):
            if pair not in pairs[:number]:
                values[_free_path(path, values)] = pair
    return values


def _joined(lines: Iterable[str | None]) -> str | None:
    return "\n".join(filter(None, lines))[:MAX_DIFF] or None


def _free_path(path: str, taken: dict[str, Any]) -> str:
    """Several links may have the same text."""
    if path not in taken:
        return path
    return next(name for number in count(2) if (name := f"{path} ({number})") not in taken)
