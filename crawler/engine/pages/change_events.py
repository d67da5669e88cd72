"""The events that say what has become of a page."""

from collections.abc import Sequence
from typing import Literal

from msgspec import json
from msgspec.structs import replace

from crawler.core.edits import Edit
from crawler.core.records import Event, UrlRow
from crawler.core.request_records import HookRequest
from crawler.models.pages import PageVersion
from crawler.rules.edits.sites import EditedPage, SharedChange
from crawler.rules.edits.wording import diff_of, parts_of, values_of

_FIELD_PARTS = ("title", "fields")


def page_event(row: UrlRow, kind: Literal["added", "removed"], title: str | None, reason: str | None = None) -> Event:
    """The event of a page that has come or gone."""
    return Event(row.url_id, kind, url=row.url, title=title, reason=reason, request=_shown_request(row))


def edited_page(row: UrlRow, old: PageVersion, new: PageVersion, edits: Sequence[Edit]) -> EditedPage:
    """All that is needed to weigh and to word a page's edits, whatever becomes of its versions."""
    return EditedPage(
        url_id=row.url_id,
        url=row.url,
        title=new.title,
        edits=edits,
        changed_at=new.changed_at,
        old_version=old.version,
        content_type=new.content_type,
        request=_shown_request(row),
    )


def changed_event(page: EditedPage, edits: Sequence[Edit]) -> Event:
    """The event that words some of a page's edits."""
    values = values_of(edit for edit in edits if edit.part not in ("text", *_FIELD_PARTS))
    return Event(
        page.url_id,
        "changed",
        url=page.url,
        title=page.title,
        diff=diff_of([edit for edit in edits if edit.part == "text"]),
        fields={edit.path: (edit.old, edit.new) for edit in edits if edit.part in _FIELD_PARTS},
        parts=parts_of(edits),
        values=json.encode(values) if values else b"",
        request=page.request,
    )


def shared_event(change: SharedChange) -> Event:
    """The one event for an edit that is the same across a site."""
    return replace(changed_event(change.example, change.edits), pages=change.pages, urls=sorted(change.urls))


def _shown_request(row: UrlRow) -> HookRequest | None:
    request = row.request
    if not request:
        return None
    return HookRequest(method=request.method, callback=request.callback, download=request.download)
