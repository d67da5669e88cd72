"""Read the dashboard's forms, and find the fields that are to blame when one is refused."""

from collections.abc import Collection, Mapping
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from crawler.core.errors import NotFoundError, UsageError
from crawler.core.options import Options, check_together
from crawler.ui.server.config import Config
from crawler.ui.server.pages import step
from crawler.web.start_policy import admit
from crawler.web.wording import about_field, for_dashboard, options_in

REFUSALS = (UsageError, HTTPException)
WHOLE_FORM = ""  # Stands for a field's name, where a fault is that of none.
_NO_CRAWL = "a new crawl"  # The name to try fields with, if the request has no good one.


class Refusal(NamedTuple):
    """Why a form was refused."""

    status: int
    faults: dict[str, str]  # By the names of the fields.


async def _read_form(request: Request) -> dict[str, str]:
    """Of several values with one name the last counts, which lets a ticked box win over its hidden `off`."""
    fields = await request.form()
    return {name: value.replace("\r\n", "\n").strip() for name, value in fields.items() if isinstance(value, str)}


Form = Annotated[dict[str, str], Depends(_read_form)]


def redirect_to_crawl(name: str, page: str = "") -> Response:
    return RedirectResponse(f"/dashboard/{step(name)}{page}", HTTPStatus.SEE_OTHER)


def message_of(error: Exception) -> str:
    return error.detail if isinstance(error, HTTPException) else str(error)


def status_of(error: Exception) -> int:
    """The HTTP status for a form that is shown again. There is no form to show for a crawl that is gone."""
    if isinstance(error, NotFoundError):
        raise error
    return error.status_code if isinstance(error, HTTPException) else HTTPStatus.BAD_REQUEST


def explain(
    config: Config, request: Mapping[str, Any], error: Exception, *, fields: Collection[str], kept: Mapping[str, Any]
) -> Refusal:
    """Find every bad one of a form's `fields`, once its request has failed. Its crawl has the options `kept`."""
    status = status_of(error)
    messages = _faults_of_each(config, request)

    for message in filter(None, (_conflict(request, kept), message_of(error))):
        named = [name for name in options_in(message) if name in fields]
        if message not in messages.values() and messages.keys().isdisjoint(named):
            messages.setdefault(named[0] if named else WHOLE_FORM, message)

    faults = {name: about_field(name, text) if name else for_dashboard(text) for name, text in messages.items()}
    return Refusal(status, faults)


def _faults_of_each(config: Config, request: Mapping[str, Any]) -> dict[str, str]:
    """A start names only its first fault, so each field is tried alone, with the good ones that it depends on."""
    faults = {}
    context: dict[str, Any] = {"name": _NO_CRAWL}
    first = [name for name in ("name", "url", "hook_path") if name in request]
    others = [name for name in request if name in Options.model_fields and name not in first]

    trials = [(name, {name: request[name]}) for name in (*first, *others)]
    trials += [(name, {"reset": [name]}) for name in request.get("reset", ()) if name not in request]
    for name, trial in trials:
        try:
            admit(config, context | trial)
        except REFUSALS as error:
            faults[name] = message_of(error)
        else:
            if name in first:
                context |= trial
    return faults


def _conflict(request: Mapping[str, Any], kept: Mapping[str, Any]) -> str | None:
    """The message if some options do not go together. Their values need not be well-formed for that."""
    remaining = {name: value for name, value in kept.items() if name not in request.get("reset", ())}
    options = {name: value for name, value in (remaining | dict(request)).items() if name in Options.model_fields}
    try:
        check_together(Options.model_construct(**options))
    except UsageError as error:
        return str(error)
    return None
