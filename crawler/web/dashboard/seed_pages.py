"""The dashboard's list of a crawl's seeds, where they are added and dropped. Neither starts a run."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response

import crawler
from crawler.api.seeds import loss_by, seed_page
from crawler.core.errors import UsageError
from crawler.engine.runs.seed_list import seed_url
from crawler.ui.server.access import config_of
from crawler.ui.server.forms import REFUSALS, Form, message_of, status_of
from crawler.ui.server.pages import crawl_path, redirect, render
from crawler.ui.server.routers import operator_pages
from crawler.ui.server.wording import about_field
from crawler.web import actions
from crawler.web.start_policy import admit

pages = operator_pages()

_LABELS = {"urls": "URLs", "drop": "Seeds to drop"}
_SEEDS_SHOWN = 100
_BAD_LINES_SHOWN = 5


@pages.get("/dashboard/{name}/seeds")
def seeds(request: Request, name: str, page: int = 1, contains: str = "") -> Response:
    return _list(request, name, HTTPStatus.OK, page=page, contains=contains, form={}, faults={})


@pages.post("/dashboard/{name}/seeds")
def change(request: Request, name: str, form: Form) -> Response:
    """Do what the form's `do` says: `add` its URLs, `sync` to them, or `drop` the ticked seeds. A loss is confirmed."""
    config = config_of(request)
    is_drop = form.get("do") == "drop"
    try:
        changes = _drop_request(form) if is_drop else _list_request(form)
        if form.get("do") != "add" and "confirmed" not in form:
            loss = loss_by(admit(config, changes | {"name": name}), data=config.data)
            if loss.seeds:
                status = crawler.status(name, data=config.data)
                return render(request, "drop_seeds", status=status, loss=loss, form=form)
        actions.edit(config, name, changes)
    except REFUSALS as error:
        field = "drop" if is_drop else "urls"
        faults = {field: about_field(field, message_of(error), _LABELS)}
        return _list(request, name, status_of(error), page=1, contains="", form=form, faults=faults)
    return redirect(f"{crawl_path(name)}/seeds", saved="seeds")


def _list(
    request: Request,
    name: str,
    status_code: int,
    *,
    page: int,
    contains: str,
    form: Mapping[str, str],
    faults: Mapping[str, str],
) -> Response:
    data = config_of(request).data
    return render(
        request,
        "seeds",
        status_code,
        status=crawler.status(name, data=data),
        seeds=seed_page(name, page, _SEEDS_SHOWN, contains=contains, data=data),
        contains=contains,
        is_saved="saved" in request.query_params,
        form=form,
        faults=faults,
        labels=_LABELS,
    )


def _drop_request(form: Mapping[str, str]) -> dict[str, Any]:
    ticked = [url for name, url in form.items() if name.startswith("seed-")]
    if not ticked:
        raise UsageError("Tick at least one.")
    return {"drop_seed": ticked}


def _list_request(form: Mapping[str, str]) -> dict[str, Any]:
    """Raises UsageError that names the first few bad lines."""
    urls: list[str] = []
    faults = []
    for number, line in enumerate(form.get("urls", "").splitlines(), start=1):
        try:
            urls += map(seed_url, line.split())
        except UsageError as error:
            faults.append(f"Line {number}: {error}")

    if len(faults) > _BAD_LINES_SHOWN:
        faults[_BAD_LINES_SHOWN:] = [f"In all, {len(faults):,} lines are bad."]
    if faults:
        raise UsageError(" ".join(faults))
    if not urls:
        raise UsageError("Give at least one.")
    return {"url": urls, "sync_seeds": form.get("do") == "sync"}
