"""The dashboard's form for a crawl's options. Saving it starts nothing."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response

import crawler
from crawler.api.status import Status
from crawler.core.credentials import MASK, is_masked
from crawler.core.errors import UsageError
from crawler.core.hooks import HOOKS
from crawler.core.options import flag
from crawler.ui.server.access import config_of
from crawler.ui.server.config import Config
from crawler.ui.server.forms import REFUSALS, Form, without_secrets
from crawler.ui.server.pages import crawl_path, redirect, render
from crawler.ui.server.routers import operator_pages
from crawler.ui.server.wording import OPTION_LABELS
from crawler.web import actions
from crawler.web.dashboard.option_fields import FIELDS, Field, changes_in
from crawler.web.dashboard.refusals import explain
from crawler.web.start_policy import may_set

pages = operator_pages()


@pages.get("/dashboard/{name}/options")
def options(request: Request, name: str, show: str = "") -> Response:
    """`show` is the option that a link leads to."""
    status = crawler.status(name, data=config_of(request).data)
    return _form(request, status, HTTPStatus.OK, form={}, faults={}, show=show)


@pages.post("/dashboard/{name}/options")
def save(request: Request, name: str, form: Form) -> Response:
    config = config_of(request)
    status = crawler.status(name, data=config.data)
    stored = status["options"]
    changes = changes_in(form, FIELDS.values(), stored)
    if "hook_path" in form and not changes.keys().isdisjoint(HOOKS):  # A new hook is looked for there too.
        changes.setdefault("hook_path", FIELDS["hook_path"].value(form["hook_path"]))

    try:
        _check_masks(changes, stored)
        actions.edit(config, name, changes)
    except REFUSALS as error:
        status_code, faults = explain(config, changes | {"name": name}, error, fields=FIELDS, kept=stored)
        form, faults = without_secrets(form, faults, OPTION_LABELS)
        return _form(request, status, status_code, form=form, faults=faults)
    return redirect(crawl_path(name), saved="options")


def _form(
    request: Request,
    status: Status,
    status_code: int,
    *,
    form: Mapping[str, str],
    faults: Mapping[str, str],
    show: str = "",
) -> Response:
    wanted = {*status["options"], *faults, show}
    groups = _fields_by_group(config_of(request), wanted)
    return render(
        request, "options", status_code, status=status, groups=groups, wanted=wanted, form=form, faults=faults
    )


def _fields_by_group(config: Config, wanted: Collection[str]) -> dict[str, list[Field]]:
    """An option that the server does not allow has a field too if it is `wanted`: to be cleared, say."""
    groups = defaultdict(list)
    for name, field in FIELDS.items():
        if may_set(config, name) or name in wanted:
            groups[field.group].append(field)
    return groups


def _check_masks(changes: Mapping[str, Any], stored: Mapping[str, Any]) -> None:
    """Refuse a changed value that still has the mask in it, which would be stored in place of the secret."""
    problem = f"{MASK} stands for a secret only in the value as it was. Type the whole of the new one."
    for name, value in changes.items():
        if name == "header":
            has_mask = any(is_masked(line) and line not in stored.get(name, ()) for line in value)
        else:
            has_mask = isinstance(value, str) and MASK in value and MASK in str(stored.get(name))
        if has_mask:
            raise UsageError(f"Bad {flag(name)}: {problem}")
