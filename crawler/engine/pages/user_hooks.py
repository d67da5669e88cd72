"""Call the user's functions for a page and for a URL. Whatever one raises marks only that page or URL."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from crawler.core import hooks
from crawler.core.records import Link
from crawler.extract.anchors import MAX_LINKS
from crawler.extract.page import Page
from crawler.rules.urls import is_web, resolve

_MOST_DATA = 10_000_000  # Bytes of JSON for one page.


class Hooked(NamedTuple):
    data: Any = None
    urls: tuple[str, ...] = ()
    error: str | None = None


def run_page_hook(hook: Callable[[Page], Any], page: Page, base: str) -> Hooked:
    """What a generator gave before it raised is kept."""
    items, urls, error, is_many, size = list[Any](), list[str](), None, False, 0
    try:
        result = hook(page)
        is_many = isinstance(result, Iterable) and not isinstance(result, str | bytes) and not _is_record(result)
        for count, each in enumerate(result if is_many else [result], 1):
            if isinstance(each, str | Link):
                url = resolve(base, each.url if isinstance(each, Link) else each)
                urls += [url] if url and is_web(url) else []
            elif _is_record(each):
                record = each._asdict() if isinstance(each, tuple) else each  # type: ignore[attr-defined]
                items.append(msgspec.Raw(msgspec.json.encode(record, enc_hook=_plain)))
                size += len(items[-1])
            elif each is not None:
                raise TypeError(f"it should give dicts of data or URLs, not {type(each).__name__}")
            if size > _MOST_DATA:
                return Hooked(None, tuple(urls), f"the page hook gave more than {_MOST_DATA // 10**6} MB of data")
            if count > MAX_LINKS:
                error = f"the page hook was stopped after {MAX_LINKS:,} items"
                break
    except hooks.FAULTS as fault:
        error = f"the page hook raised {hooks.describe(fault)}"
    return Hooked((items or None) if is_many else next(iter(items), None), tuple(urls), error)


def run_url_hook(hook: Callable[[str], Any], url: str) -> tuple[str, str | None] | None:
    """The reason for skipping the URL, if there is one, and a sentence about any fault."""
    try:
        return None if hook(url) else ("hook", None)
    except hooks.FAULTS as fault:
        return "hook_error", f"the URL hook raised {hooks.describe(fault)}"


def _is_record(value: object) -> bool:
    is_model = dataclasses.is_dataclass(value) or hasattr(value, "model_dump") or hasattr(value, "_asdict")
    return is_model or isinstance(value, Mapping | msgspec.Struct)


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):  # lxml and Beautiful Soup give subclasses.
        return str.__str__(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers.
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be stored as JSON")
