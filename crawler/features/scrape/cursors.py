"""Give an answer's long lists a part at a time.

A cursor holds its place and a hash of the lists, so that it cannot skip or repeat items without saying so.
"""

import hashlib
import re
from typing import Any, cast

from msgspec import json

from crawler.core.errors import ListChangedError, UsageError
from crawler.features.scrape.results import Scrape

_LIST_KINDS = ("headlines", "links", "tables")
_HASH_DIGITS = 16
_CURSOR = re.compile(rf"[0-9]{{1,9}}\.[0-9a-f]{{{_HASH_DIGITS}}}")


def check_limit(limit: object) -> None:
    if limit is not None and (type(limit) is not int or limit < 1):
        raise UsageError("Bad --limit: it should be a whole number from 1 up.")


def check_cursor(cursor: object) -> None:
    if cursor in (None, ""):
        return
    if not isinstance(cursor, str) or not _CURSOR.fullmatch(cursor):
        raise UsageError("The cursor is not one that a scrape gave. Begin again without it.")


def paginate(answer: Scrape, limit: int | None, cursor: str | None) -> Scrape:
    """Cut the answer's lists to `limit` items from the cursor on, and fill in its `totals` and next `cursor`."""
    by_kind = cast(dict[str, Any], answer)
    lists = {kind: by_kind[kind] for kind in _LIST_KINDS if by_kind.get(kind) is not None}
    answer["totals"] = {kind: len(items) for kind, items in lists.items()}
    if not (limit or cursor) or not answer["kinds"]:
        return answer

    lists_hash = hashlib.sha256(json.encode(lists)).hexdigest()[:_HASH_DIGITS]
    start = _position_of(cursor, lists_hash) if cursor else 0
    end = start + limit if limit else None
    for kind, items in lists.items():
        by_kind[kind] = items[start:end]

    has_more = end is not None and end < max(answer["totals"].values(), default=0)
    answer["cursor"] = f"{end}.{lists_hash}" if has_more else None
    return answer


def _position_of(cursor: str, lists_hash: str) -> int:
    position, _, cursor_hash = cursor.partition(".")
    if cursor_hash != lists_hash:
        raise ListChangedError("The list has changed since that cursor was given. Begin again without it.")
    return int(position)
