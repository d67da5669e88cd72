"""A crawl's items: a row for each dict that a hook gave, or else for a page's fields."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from crawler.api.lookup import OpenCrawl
from crawler.api.selection import StoredPage, UrlFilter
from crawler.core import logs
from crawler.core.errors import UsageError
from crawler.features.exports.column_types import ColumnType, as_list
from crawler.features.exports.columns import user_fields

_EMPTY: tuple[object, ...] = (None, "", [], {})


class Item(NamedTuple):
    """A row of data, and where it came from."""

    row: dict[str, Any]  # As users get it.
    own: Mapping[str, Any]  # Only what the hook or the fields gave.
    is_from_hook: bool
    position: int  # Among its page's items.
    stored: StoredPage


def can_have_items(options: Mapping[str, Any]) -> bool:
    """Whether a crawl with these options can have any."""
    return bool(options.get("page_hook") or options.get("field"))


def check_has_items(source: OpenCrawl) -> None:
    if not can_have_items(source.crawl.options):
        name = source.crawl.name
        remedy = f"`crawler reparse {name} --field NAME=SELECTOR` takes some from its stored pages."
        raise UsageError(f"{name!r} has no items, because it has no --field and no --page-hook. {remedy}")


def read_items(source: OpenCrawl, choice: UrlFilter) -> Iterator[Item]:
    """The items of the chosen live pages. If there are none, a warning says why."""
    options = source.crawl.options
    fields = user_fields(options)
    has_hook = bool(options.get("page_hook"))
    page_count = 0
    error = None
    has_items = False

    for stored in choice.stored(source.database, source.crawl.id, with_content=has_hook):
        if not stored.record["live"]:
            continue
        page_count += 1
        error = error or stored.record["error"]
        for item in _items_of(stored, fields):
            has_items = True
            yield item

    if not has_items:
        logs.about(source.crawl.name, logging.WARNING, f"there are no items: {_why_none(options, page_count, error)}")


def is_empty(value: object) -> bool:
    return value in _EMPTY


def _items_of(stored: StoredPage, fields: Mapping[str, ColumnType | None]) -> Iterator[Item]:
    """A hook is given the page's fields, so its dicts take their place."""
    dicts = as_list(stored.record["data"])
    for position, own in enumerate(dicts):
        yield Item(_row_of(own, stored), own, is_from_hook=True, position=position, stored=stored)
    if dicts:
        return

    found = stored.record["fields"] or {}
    own = {name: as_list(found.get(name)) if list_type else found.get(name) for name, list_type in fields.items()}
    if not all(map(is_empty, own.values())):
        yield Item(_row_of(own, stored), own, is_from_hook=False, position=0, stored=stored)


def _row_of(own: Mapping[str, Any], stored: StoredPage) -> dict[str, Any]:
    """An item's own values, with its page's `url`, and its `seed` if that has columns."""
    from_page: dict[str, Any] = {"url": stored.row.url}
    seed = stored.record["seed"]
    if seed and seed.keys() != {"url"}:
        from_page["seed"] = seed

    row = {"url": stored.row.url, **own}
    for name, value in from_page.items():
        while row.get(name, value) != value:  # The item's own value wins, and the page's goes beside it.
            name = f"page_{name}"
        row[name] = value
    return row


def _why_none(options: Mapping[str, Any], page_count: int, error: str | None) -> str:
    if not page_count:
        return "no live page is chosen. Check --match, --status and --state, and `crawler status`."

    causes = []
    if options.get("page_hook"):
        causes.append("the page hook gave no dict")
    if options.get("field"):
        causes.append("no --field matched")
    cause = f"{' and '.join(causes)} on any of the live pages ({page_count:,})."
    if options.get("keep"):
        cause += " Only those that match --keep are tried."
    if error:
        cause += f" On one, {error}"
    return cause
