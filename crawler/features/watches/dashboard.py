"""The dashboard's pages for watches."""

from contextlib import closing, suppress
from http import HTTPStatus
from typing import NamedTuple

from fastapi import HTTPException, Request, Response

import crawler
from crawler.api.lookup import has_database, open_crawl
from crawler.core.errors import NotFoundError
from crawler.core.options import WATCHES
from crawler.core.results import Change
from crawler.core.settings import Settings
from crawler.core.states import RunState
from crawler.engine.workers import missing_workers
from crawler.features.changes.diff_marks import marked_lines
from crawler.features.changes.feed import Feed
from crawler.features.watches.api import find_watch, store_targets, watch_slice
from crawler.features.watches.policy import admit_target
from crawler.features.watches.polls import BEFORE_WALL_REMEDY
from crawler.features.watches.standing_run import latest_run, open_watches, start_run
from crawler.models.schema import open_database
from crawler.ui.server.access import config_of
from crawler.ui.server.config import Config
from crawler.ui.server.forms import REFUSALS, Form, message_of, status_of, without_secrets
from crawler.ui.server.pages import redirect, render
from crawler.ui.server.routers import operator_pages
from crawler.ui.server.wording import fault_by_field

pages = operator_pages()

_HOME = "/dashboard/watches"
_LABELS = {
    "url": "URL to watch",
    "name": "Name",
    "selector": "Only this part",
    "ignore_selector": "Leave out",
    "json_path": "Only this JSON path",
    "compare": "Compare",
    "interval": "First interval",
    "min_interval": "Shortest interval",
    "max_interval": "Longest interval",
    "header": "Extra header",
    "auth": "User and password",
    "replace": "Replace that watch",
}
_WATCHES_SHOWN = 50
_CHANGES_SHOWN = 25
_MOST_CHANGES_READ = 20_000  # For one page of a single watch's, which lie among all the others'.


class _Polling(NamedTuple):
    """What keeps all the watches from being polled, if anything."""

    is_stopped: bool
    missing_workers: list[str]


class _ChangePage(NamedTuple):
    changes: list[Change]
    cursor: str | None  # For older ones.


@pages.get(_HOME)
def watches(request: Request, cursor: str | None = None) -> Response:
    return _list_page(request, HTTPStatus.OK, cursor=cursor, form={}, faults={})


@pages.post(_HOME)
def add(request: Request, sent: Form) -> Response:
    form = {name: text for name, text in sent.items() if name in _LABELS}
    try:
        _add(config_of(request), form)
    except REFUSALS as error:
        faults = fault_by_field(message_of(error), _LABELS, otherwise=_refused_field(error, form))
        form, faults = without_secrets(form, faults, _LABELS)
        return _list_page(request, status_of(error), cursor=None, form=form, faults=faults)
    return redirect(_HOME)


@pages.get(f"{_HOME}/changes")
def changes(request: Request, name: str = "", before: str | None = None, accepted: bool = False) -> Response:
    """The changes of one watch, which may have been removed, or of all."""
    data = config_of(request).data
    return render(
        request,
        "watch_changes",
        name=name,
        watch=find_watch(name, data=data) if name else None,
        page=_change_page(data, name, before),
        before=before,
        is_accepted=accepted,
        labels=_LABELS,
        marked_lines=marked_lines,
        before_wall_remedy=BEFORE_WALL_REMEDY,
    )


@pages.get(f"{_HOME}/remove")
def ask_to_remove(request: Request, name: str) -> Response:
    watch = find_watch(name, data=config_of(request).data)
    if not watch:
        raise NotFoundError(f"There is no watch named {name!r}.")
    return render(request, "watch_removal", watch=watch)


@pages.post(f"{_HOME}/remove")
def remove(request: Request, name: str) -> Response:
    crawler.remove_watch(name, data=config_of(request).data)
    return redirect(_HOME)


@pages.post(f"{_HOME}/accept")
def accept(request: Request, name: str) -> Response:
    crawler.accept_watch(name, data=config_of(request).data)
    return redirect(f"{_HOME}/changes", name=name, accepted="true")


@pages.post(f"{_HOME}/pause")
def pause(request: Request) -> Response:
    crawler.pause(WATCHES, data=config_of(request).data)
    return redirect(_HOME)


@pages.post(f"{_HOME}/resume")
def resume(request: Request) -> Response:
    settings = config_of(request).settings
    with open_watches(settings) as (database, _):
        start_run(settings, database, shared={}, once=False)
    return redirect(_HOME)


def _add(config: Config, form: dict[str, str]) -> None:
    """The API replaces a watch of the same name. The form asks first."""
    target = admit_target(config, {name: value for name, value in form.items() if value and name != "replace"})
    if not form.get("replace") and find_watch(target["name"], data=config.data):
        message = f"A watch is named {target['name']!r} already. Give another name, or tick “{_LABELS['replace']}”."
        raise HTTPException(HTTPStatus.CONFLICT, message)
    store_targets(config.settings, [target], shared={}, may_be_private=config.allow_private)


def _refused_field(refusal: Exception, form: dict[str, str]) -> str:
    """For a refusal that names no field."""
    if status_of(refusal) == HTTPStatus.CONFLICT:
        return "name"
    if message_of(refusal).startswith("env:"):
        return "auth" if form.get("auth", "").startswith("env:") else "header"
    return "url"


def _list_page(
    request: Request, status_code: int, *, cursor: str | None, form: dict[str, str], faults: dict[str, str]
) -> Response:
    config = config_of(request)
    return render(
        request,
        "watches",
        status_code,
        watches=watch_slice(cursor, _WATCHES_SHOWN, data=config.data),
        is_first_page=not cursor,
        polling=_polling(config.settings),
        form=form,
        faults=faults,
        labels=_LABELS,
        may_replace=status_code == HTTPStatus.CONFLICT or bool(form.get("replace")),
        before_wall_remedy=BEFORE_WALL_REMEDY,
    )


def _polling(settings: Settings) -> _Polling | None:
    """None if there has never been a watch."""
    if not has_database(settings):
        return None
    with closing(open_database(settings)) as database:
        run = latest_run(database)
        if not run:
            return None
        is_stopped = run.state in (RunState.PAUSED, RunState.CANCELLED)
        return _Polling(is_stopped, database.read(missing_workers) if settings.redis_url else [])


def _change_page(data: str, name: str, before: str | None) -> _ChangePage:
    found: list[Change] = []
    with suppress(NotFoundError), open_crawl(WATCHES, data) as source:  # There may never have been a watch.
        cursor = before
        for count, change in enumerate(Feed(source.database, source.crawl).read_back(before)):
            is_chosen = name in ("", change["watch"])
            if count == _MOST_CHANGES_READ or (is_chosen and len(found) == _CHANGES_SHOWN):
                return _ChangePage(found, cursor)
            if is_chosen:
                found.append(change)
            cursor = change["cursor"]
    return _ChangePage(found, cursor=None)
