"""Read a form, and get ready to show it again when it is refused."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from crawler.core.errors import NotFoundError, UsageError
from crawler.core.states import State
from crawler.ui.server.wording import Labels, about_field

STATE_CHOICES = {"": "Any"} | {state.word: state.word for state in State}
REFUSALS = (UsageError, HTTPException)
SECRET_FIELDS = ("auth", "header", "proxy", "webhook", "webhook_secret")


async def _read_form(request: Request) -> dict[str, str]:
    """Of several values with one name the last counts, which lets a ticked box win over its hidden `off`."""
    fields = await request.form()
    return {name: value.replace("\r\n", "\n").strip() for name, value in fields.items() if isinstance(value, str)}


Form = Annotated[dict[str, str], Depends(_read_form)]


def message_of(error: Exception) -> str:
    return error.detail if isinstance(error, HTTPException) else str(error)


def status_of(error: Exception) -> int:
    """The HTTP status for a form that is shown again. There is no form to show for a crawl that is gone."""
    if isinstance(error, NotFoundError):
        raise error
    if isinstance(error, HTTPException):
        return error.status_code
    return HTTPStatus.BAD_REQUEST if isinstance(error, UsageError) else HTTPStatus.SERVICE_UNAVAILABLE


def without_secrets(
    form: Mapping[str, str], faults: Mapping[str, str], labels: Labels
) -> tuple[dict[str, str], dict[str, str]]:
    """A refused form and its faults. A secret that was typed is not sent back, so its field asks for it again."""
    shown = dict(form)
    all_faults = dict(faults)
    for name in SECRET_FIELDS:
        if form.get(name) and form[name] != form.get(f"was-{name}"):
            del shown[name]
            all_faults.setdefault(name, about_field(name, "type it again, as a secret is not sent back.", labels))
    return shown, all_faults
