"""The dashboard's first page, which lists the crawls and starts one. Scripts only keep its pages up to date."""

from collections.abc import Mapping
from http import HTTPStatus
from itertools import count
from typing import Any

from fastapi import Request, Response

import crawler
from crawler.api import pagination
from crawler.api.status import Status
from crawler.core.errors import NotFoundError
from crawler.ui.server.access import config_of
from crawler.ui.server.config import Config
from crawler.ui.server.forms import REFUSALS, Form
from crawler.ui.server.pages import crawl_path, redirect, render
from crawler.ui.server.routers import operator_pages
from crawler.web import actions
from crawler.web.dashboard.option_fields import FIELDS, changes_in
from crawler.web.dashboard.refusals import explain
from crawler.web.dashboard.standing import error_answers, shown_state
from crawler.web.start_policy import admit

pages = operator_pages()

_START_OPTIONS = (
    "scope",
    "exclude",
    "max_pages",
    "max_depth",
    "rate",
    "every",
    "alias",
    "replaces",
    "pdf",
    "check_files",
    "check_external",
)
_START_FIELDS = [FIELDS[name] for name in _START_OPTIONS]
_CRAWLS_SHOWN = 50


@pages.get("/dashboard")
def overview(request: Request, cursor: str | None = None) -> Response:
    return _overview(request, HTTPStatus.OK, cursor=cursor, form={}, faults={})


@pages.post("/dashboard")
def start(request: Request, form: Form) -> Response:
    """Start a new crawl. One that has the name already is changed only if the form's `existing` names it."""
    config = config_of(request)
    asked = _start_request(form, options={})
    try:
        existing = _status_if_any(config, admit(config, asked).name)
        if existing and form.get("existing") != existing["name"]:
            return _ask_which_crawl(request, form, existing)
        if existing:
            asked = _start_request(form, existing["options"])
            status = actions.start_again(config, existing["name"], asked)
        else:
            status = actions.start(config, asked)
    except REFUSALS as error:
        status_code, faults = explain(config, asked, error, fields=_START_OPTIONS, kept={})
        return _overview(request, status_code, cursor=None, form=form, faults=faults)
    return redirect(crawl_path(status["name"]))


def _overview(
    request: Request, status_code: int, *, cursor: str | None, form: Mapping[str, str], faults: Mapping[str, str]
) -> Response:
    return render(
        request,
        "dashboard",
        status_code,
        crawls=pagination.crawl_slice(cursor, _CRAWLS_SHOWN, data=config_of(request).data),
        shown_state=shown_state,
        error_answers=error_answers,
        fields=_START_FIELDS,
        form=form,
        faults=faults,
    )


def _start_request(form: Mapping[str, str], options: Mapping[str, Any]) -> dict[str, Any]:
    """The form as the API would be sent it, for a crawl that has these options. A blank field clears its option."""
    texts = {field.name: form.get(field.name, field.text({})) for field in _START_FIELDS}
    asked = changes_in(texts, _START_FIELDS, options)
    asked["url"] = form.get("url", "").split() or [""]  # That is refused as any other bad URL is.
    if form.get("name"):
        asked["name"] = form["name"]
    if "private" in form:
        asked["public"] = False
    return asked


def _ask_which_crawl(request: Request, form: Mapping[str, str], existing: Status) -> Response:
    """Offer a crawl of another name, or the existing one with what the form would change in it."""
    options = existing["options"]
    asked = _start_request(form, options)
    changed = [field for field in _START_FIELDS if field.name in asked or field.name in asked["reset"]]
    return render(
        request,
        "name_taken",
        HTTPStatus.CONFLICT,
        status=existing,
        state=shown_state(existing),
        form={name: text for name, text in form.items() if name not in ("name", "existing")},
        free_name=_free_name(config_of(request), existing["name"]),
        changed=changed,
        kept=[FIELDS[name] for name in options if name not in _START_OPTIONS and name not in asked],
    )


def _free_name(config: Config, name: str) -> str:
    candidates = (f"{name}-{number}" for number in count(2))
    return next(candidate for candidate in candidates if not _status_if_any(config, candidate))


def _status_if_any(config: Config, name: str) -> Status | None:
    try:
        return crawler.status(name, data=config.data)
    except NotFoundError:
        return None
