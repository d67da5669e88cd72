"""Describe how two versions of a page differ, for the event log."""

from crawler.core.records import Event, Value
from crawler.models.pages import PageVersion
from crawler.rules.diffs import diff


def change_event(url: str, old: PageVersion | None, new: PageVersion) -> Event:
    """The event that says how a page differs from its last good version.

    It has no kind if the text, the title and the fields that both have are the same.
    """
    if not old:
        return Event(new.url_id, kind="added", url=url, title=new.title)

    fields = _changed_fields(old, new)
    text_diff = None
    if old.fingerprint != new.fingerprint:
        text_diff = diff(old.read_text(), new.read_text())  # Empty if only white space has moved.
    if not fields and not text_diff:
        return Event(new.url_id)
    return Event(new.url_id, kind="changed", url=url, title=new.title, diff=text_diff or None, fields=fields)


def _changed_fields(old: PageVersion, new: PageVersion) -> dict[str, tuple[Value, Value]]:
    """The old and the new value of the title, and of each field that both versions have, where those differ."""
    before = {"title": old.title} | old.read_meta().fields
    after = {"title": new.title} | new.read_meta().fields
    return {name: (before[name], value) for name, value in after.items() if name in before and before[name] != value}
