"""The dashboard's page of a crawl's runs, and of the changes between two of them."""

from http import HTTPStatus

from fastapi import Request, Response

from crawler.api.lookup import open_crawl
from crawler.core.errors import UsageError
from crawler.core.runs import Run
from crawler.core.states import LIVE
from crawler.core.times import iso_time
from crawler.features.changes.diff_marks import marked_lines
from crawler.features.changes.listing import KINDS, changes_between, listing_of
from crawler.models import runs
from crawler.models.session import Session
from crawler.ui.server.access import config_of
from crawler.ui.server.pages import render
from crawler.ui.server.routers import operator_pages
from crawler.ui.server.wording import about_field

pages = operator_pages()

_LABELS = {"old": "From run", "new": "To run", "url": "URL contains", "each_page": "Site-wide edits page by page"}
_RUNS_SHOWN = 10
_MOST_DIGITS = 9


@pages.get("/dashboard/{name}/changes")
def changes(
    request: Request,
    name: str,
    old: str = "",
    new: str = "",
    kind: str = "",
    url: str = "",
    each_page: bool = False,
    page: int = 1,
) -> Response:
    """The default is the latest run and the one before it. Run 0 stands for the time before the first."""
    if kind and kind not in KINDS:
        raise UsageError(f"There is no kind of change {kind!r}. Choose from {', '.join(KINDS)}.")

    with open_crawl(name, config_of(request).data) as found:
        latest = found.run.number
        new = new.strip() or str(latest)
        new_run = _number_within(new, 1, latest)
        old = old.strip() or str((new_run or latest) - 1)
        old_run = _number_within(old, 0, (new_run or latest) - 1)

        faults = {}
        listing = None
        if new_run is None:
            faults["new"] = about_field("new", f"it should be a run from 1 to {latest}.", _LABELS)
        elif old_run is None:
            cause = f"it should be a run before {new_run}, or 0 for the time before the first."
            faults["old"] = about_field("old", cause, _LABELS)
        else:
            between = changes_between(found, old_run, new_run, each_page=each_page)
            listing = listing_of(between, kind=kind, contains=url.strip(), page=page)
        shown_runs = found.database.read(_runs_around, found.crawl.id, new_run or latest, latest)

    return render(
        request,
        "changes",
        HTTPStatus.BAD_REQUEST if faults else HTTPStatus.OK,
        form={"old": old, "new": new, "url": url, "each_page": "on" if each_page else ""},
        faults=faults,
        labels=_LABELS,
        kind=kind,
        listing=listing,
        runs=shown_runs,
        latest=latest,
        is_unfinished=new_run == latest and found.run.state in LIVE,
        marked_lines=marked_lines,
        iso_time=iso_time,
    )


def _number_within(text: str, least: int, most: int) -> int | None:
    if text.isdecimal() and len(text) <= _MOST_DIGITS and least <= int(text) <= most:
        return int(text)
    return None


def _runs_around(db: Session, crawl_id: int, number: int, latest: int) -> list[Run]:
    """A few runs on either side of one, the newest first."""
    last = min(max(number + _RUNS_SHOWN // 2, _RUNS_SHOWN), latest)
    ids = runs.ids_by_number(db, crawl_id, set(range(last - _RUNS_SHOWN + 1, last + 1)))
    found = (runs.get(db, ids[each]) for each in sorted(ids, reverse=True))
    return [run for run in found if run]
