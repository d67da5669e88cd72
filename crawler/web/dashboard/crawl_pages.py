"""A crawl's page in the dashboard, and its buttons. None of them lifts a budget."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Literal

from fastapi import Request, Response

import crawler
from crawler.api import pagination
from crawler.api.lookup import open_crawl
from crawler.api.progress import Sample, run_progress
from crawler.api.selection import UrlFilter
from crawler.api.status import Status, status_of
from crawler.core.errors import UsageError
from crawler.core.options import BUDGETS
from crawler.core.states import LIVE
from crawler.ui.server.access import config_of
from crawler.ui.server.forms import Form
from crawler.ui.server.pages import crawl_path, redirect, render
from crawler.ui.server.routers import operator_pages
from crawler.ui.server.wording import WHOLE_FORM
from crawler.web import actions, crawl_routes
from crawler.web.actions import Action
from crawler.web.dashboard.option_fields import FIELDS, Field, changes_in
from crawler.web.dashboard.plots import Plot, plot
from crawler.web.dashboard.refusals import explain
from crawler.web.dashboard.standing import error_answers, shown_state

pages = operator_pages()

_HOSTS_SHOWN = 20


@pages.get("/dashboard/{name}")
def crawl(request: Request, name: str, hosts: str | None = None) -> Response:
    """One crawl. `hosts` is the cursor for its list of hosts."""
    data = config_of(request).data
    with open_crawl(name, data) as (settings, database, found, run):
        status = database.read(status_of, settings, found, run)
    progress = run_progress(name, data=data)
    has_ended_early = run.may_go_on and run.state not in LIVE
    return render(
        request,
        "crawl",
        status=status,
        shown_state=shown_state(status),
        errors=error_answers(status),
        may_go_on=run.may_go_on,
        spent_budget=FIELDS[run.spent_budget] if run.spent_budget and has_ended_early else None,
        budgets=_budget_fields(status),
        option_fields=[field for field in FIELDS.values() if field.name in status["options"]],
        is_saved="saved" in request.query_params,
        plots=_plots(progress["samples"]),
        failures=progress["failures"],
        hosts=pagination.host_slice(name, hosts, _HOSTS_SHOWN, data=data),
    )


@pages.post("/dashboard/{name}/again")
def again(request: Request, name: str) -> Response:
    config = config_of(request)
    if crawler.status(name, data=config.data)["state"] in LIVE:  # The page was out of date.
        raise UsageError(f"{name!r} has a run that has not ended. Let it end, or cancel it first.")
    actions.start_again(config, name, {"force": True})
    return redirect(crawl_path(name))


@pages.get("/dashboard/{name}/resume")
@pages.get("/dashboard/{name}/retry")
def budgets_page(request: Request, name: str) -> Response:
    return _budgets_form(request, crawler.status(name, data=config_of(request).data), HTTPStatus.OK, {}, {})


@pages.post("/dashboard/{name}/resume")
def resume(request: Request, name: str, form: Form) -> Response:
    return _go_on(request, name, form, retrying=None)


@pages.post("/dashboard/{name}/retry")
def retry(request: Request, name: str, form: Form) -> Response:
    return _go_on(request, name, form, retrying=UrlFilter())


@pages.post("/dashboard/{name}/release")
def release(request: Request, name: str, form: Form) -> Response:
    config = config_of(request)
    pattern = form.get("pattern", "")
    if pattern not in crawler.status(name, data=config.data)["traps"]:
        raise UsageError(f"The pattern {pattern!r} is not parked in {name!r}.")
    actions.release(config, name, pattern)
    return redirect(crawl_path(name))


@pages.get("/dashboard/{name}/cancel")
def ask_to_cancel(request: Request, name: str) -> Response:
    return _ask(request, name, "cancel")


@pages.get("/dashboard/{name}/delete")
def ask_to_delete(request: Request, name: str) -> Response:
    return _ask(request, name, "delete")


@pages.post("/dashboard/{name}/delete")
def delete(request: Request, name: str) -> Response:
    crawl_routes.delete(request, name)
    return redirect("/dashboard")


@pages.post("/dashboard/{name}/{action}")
def control(request: Request, name: str, action: Action) -> Response:
    crawl_routes.control(request, name, action)
    return redirect(crawl_path(name))


def _ask(request: Request, name: str, template: Literal["cancel", "delete"]) -> Response:
    return render(request, template, status=crawler.status(name, data=config_of(request).data))


def _go_on(request: Request, name: str, form: Mapping[str, str], *, retrying: UrlFilter | None) -> Response:
    config = config_of(request)
    status = crawler.status(name, data=config.data)
    changes = changes_in(form, _budget_fields(status), status["options"])
    try:
        actions.go_on(config, name, changes, retrying=retrying)
    except UsageError as error:
        status_code, faults = explain(config, changes | {"name": name}, error, fields=BUDGETS, kept={})
        if WHOLE_FORM in faults:  # No budget is to blame.
            raise
        return _budgets_form(request, status, status_code, form, faults)
    return redirect(crawl_path(name))


def _budgets_form(
    request: Request, status: Status, status_code: int, form: Mapping[str, str], faults: Mapping[str, str]
) -> Response:
    budgets = _budget_fields(status)
    return render(request, "budgets", status_code, status=status, budgets=budgets, form=form, faults=faults)


def _budget_fields(status: Status) -> list[Field]:
    return [FIELDS[name] for name in BUDGETS if name in status["options"]]


def _plots(samples: list[Sample]) -> list[Plot]:
    return [
        plot("Pages done or failed", [(sample["seconds"], sample["finished"]) for sample in samples]),
        plot("Queued", [(sample["seconds"], sample["queued"]) for sample in samples]),
        plot("Pages a second", [(sample["seconds"], sample["pages_per_second"]) for sample in samples]),
    ]
