"""The dashboard's form for a crawl's options. Saving it starts nothing."""

from collections import defaultdict
from collections.abc import Mapping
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
from crawler.ui.server.pages import render
from crawler.ui.server.routers import operator_pages
from crawler.web import actions, forms
from crawler.web.forms import Form
from crawler.web.option_fields import FIELDS, Field, changes_in
from crawler.web.start_policy import may_set

pages = operator_pages()


@pages.get("/dashboard/{name}/options")
def options(request: Request, name: str) -> Response:
    return _form(request, crawler.status(name, data=config_of(request).data), HTTPStatus.OK, form={}, faults={})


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
    except forms.REFUSALS as error:
        status_code, faults = forms.explain(config, changes | {"name": name}, error, fields=FIELDS, kept=stored)
        return _form(request, status, status_code, form=form, faults=faults)
    return forms.redirect_to_crawl(name, "?saved=options")


def _form(
    request: Request, status: Status, status_code: int, *, form: Mapping[str, str], faults: Mapping[str, str]
) -> Response:
    groups = _fields_by_group(config_of(request), status["options"], faults)
    return render(request, "options", status_code, status=status, groups=groups, form=form, faults=faults)


def _fields_by_group(config: Config, stored: Mapping[str, Any], faults: Mapping[str, str]) -> dict[str, list[Field]]:
    """An option that the server does not allow has a field too if the crawl has it, so that it can be cleared."""
    groups = defaultdict(list)
    for name, field in FIELDS.items():
        if may_set(config, name) or name in stored or name in faults:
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
