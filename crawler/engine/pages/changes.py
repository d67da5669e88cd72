"""Find all that differs between two versions of a page."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from msgspec import json

from crawler.core.edits import Edit
from crawler.core.extracts import KINDS
from crawler.core.records import Content
from crawler.engine.pages.compared import answer_of, content_links
from crawler.models.pages import PageVersion
from crawler.rules.edits.boxes import without_boxes
from crawler.rules.edits.links import link_edits, with_plain_urls
from crawler.rules.edits.texts import RotatedBox, TextEdits, Times
from crawler.rules.edits.values import value_edits, whole_value_edits

_MOST_EDITS = 200  # Of one part.


class _Version:
    """A stored version, unpacked."""

    def __init__(self, url: str, page: PageVersion) -> None:
        self.page = page
        self.meta = page.read_meta()
        self.content = page.read_content() or Content(text="", links=[], in_content=b"")
        self.links = content_links(url, self.content)
        self.extracted: dict[str, Any] = json.decode(self.content.extracted or b"{}")


def edits_between(url: str, old: PageVersion, new: PageVersion) -> list[Edit]:
    """How a page differs from an earlier good version. What only one of them had extracted or stored does not count."""
    before = _Version(url, old)
    after = _Version(url, new)
    times = (old.fetched_at, new.fetched_at)

    edits = []
    boxes = []
    if before.content.text != after.content.text:
        links = (before.links or [], after.links or [])
        text_edits = TextEdits("text", "text", before.content.text, after.content.text, times, links)
        edits += _within_limit(text_edits)
        boxes = text_edits.boxes
    edits += _edits_of_head(before, after, times)
    edits += _within_limit(_edits_of_answer(before, after, times))

    if before.meta.config_mark == after.meta.config_mark:
        if before.links is not None and after.links is not None and before.links != after.links:
            edits += _within_limit(link_edits(before.links, after.links, boxes))
        for kind in KINDS:
            edits += _within_limit(_edits_of_extract(kind, before, after, times, boxes))
        edits += _within_limit(_edits_of_data(before, after, times))
    return edits


def _edits_of_head(old: _Version, new: _Version, times: Times) -> Iterator[Edit]:
    yield from whole_value_edits("title", "title", old.page.title, new.page.title, times)
    for name, value in new.meta.fields.items():
        if name in old.meta.fields:
            yield from whole_value_edits("fields", name, old.meta.fields[name], value, times)
    yield from whole_value_edits("description", "description", old.meta.description, new.meta.description, times)
    yield from whole_value_edits("noindex", "noindex", old.meta.noindex, new.meta.noindex, times)
    if old.meta.canonical != new.meta.canonical:
        old_url, new_url = _with_strings([old.meta.canonical, new.meta.canonical], with_plain_urls)
        yield from whole_value_edits("canonical", "canonical", old_url, new_url, times)


def _edits_of_answer(old: _Version, new: _Version, times: Times) -> Iterator[Edit]:
    if old.meta.body_hash and new.meta.body_hash and old.meta.body_hash != new.meta.body_hash:
        old_answer = answer_of(old.content, old.meta, old.page.size)
        new_answer = answer_of(new.content, new.meta, new.page.size)
        yield from value_edits("answer", "answer", old_answer, new_answer, times)


def _edits_of_extract(
    kind: str, old: _Version, new: _Version, times: Times, boxes: Sequence[RotatedBox]
) -> Iterator[Edit]:
    old_value = old.extracted.get(kind)  # None if it was not extracted, or its extractor failed.
    new_value = new.extracted.get(kind)
    if old_value is None or new_value is None or old_value == new_value:
        return
    old_value = _with_strings(old_value, with_plain_urls)
    new_value = _with_strings(new_value, with_plain_urls)
    if boxes and kind != "structured":
        old_value = _without_boxes(kind, old_value, boxes)
        new_value = _without_boxes(kind, new_value, boxes)
    yield from value_edits(kind, kind, old_value, new_value, times)


def _edits_of_data(old: _Version, new: _Version, times: Times) -> Iterator[Edit]:
    is_same_hook = (old.meta.hook_mark, old.meta.callback) == (new.meta.hook_mark, new.meta.callback)
    old_data = old.extracted.get("data")
    new_data = new.extracted.get("data")
    has_failed = (old.meta.error and old_data is None) or (new.meta.error and new_data is None)
    if is_same_hook and not has_failed:
        yield from value_edits("data", "data", old_data, new_data, times)


def _without_boxes(kind: str, value: Any, boxes: Sequence[RotatedBox]) -> Any:
    """The edits of the text stand for these."""
    both_versions = [version for box in boxes for version in (box.old, box.new)]
    if kind == "headlines":
        return [headline for headline in value if not any(headline["url"] in box.urls for box in both_versions)]
    return _with_strings(value, partial(without_boxes, boxes=both_versions))


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A value with all its strings changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_with_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {key: _with_strings(item, change) for key, item in value.items()}
    return value


def _within_limit(edits: Iterable[Edit]) -> list[Edit]:
    kept = list(islice(edits, _MOST_EDITS + 1))
    if len(kept) > _MOST_EDITS:
        part = kept.pop().part
        kept.append(Edit(part, f"{part} … and more", is_overflow=True))
    return kept
