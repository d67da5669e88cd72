"""Compare a site as two runs left it, from the versions of its pages."""

from collections.abc import Iterator

from crawler.core.records import Event, UrlRow
from crawler.core.results import Change
from crawler.engine.pages.changes import change_event
from crawler.features.changes.feed import as_change
from crawler.features.changes.readings import Rereader
from crawler.models import pages, scans
from crawler.models.database import Database

_URLS_PER_CHUNK = 500


def compare_runs(database: Database, crawl_id: int, old_run: int, new_run: int, rereader: Rereader) -> Iterator[Change]:
    """The pages that were added, changed or removed between the ends of the runs with these numbers."""
    for rows in scans.urls(database, crawl_id, _URLS_PER_CHUNK):
        yield from _differences(database, rows, old_run, new_run, rereader)


def _differences(
    database: Database, rows: list[UrlRow], old_run: int, new_run: int, rereader: Rereader
) -> list[Change]:
    url_ids = [row.url_id for row in rows]
    before = database.read(pages.as_of, url_ids, old_run, with_content=False)
    after = database.read(pages.as_of, url_ids, new_run, with_content=False)

    # Text is read only for the pages that need a diff.
    revised = [url_id for url_id in before.keys() & after.keys() if before[url_id].version != after[url_id].version]
    before |= database.read(pages.as_of, revised, old_run)
    after |= database.read(pages.as_of, revised, new_run)
    for url_id in revised:
        before[url_id], after[url_id] = rereader.in_one_reading(before[url_id], after[url_id])

    differences = []
    for row in rows:
        old = before.get(row.url_id)
        new = after.get(row.url_id)
        if new:
            event = change_event(row.url, old, new)
            if event.kind:
                differences.append(as_change(event, cursor=None, run=new_run, at=new.changed_at))
        elif old:
            event = Event(row.url_id, "removed", url=row.url, title=old.title)
            differences.append(as_change(event, cursor=None, run=new_run, at=None))
    return differences
