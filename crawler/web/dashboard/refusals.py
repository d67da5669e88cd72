"""Find every field that is to blame when a form with a crawl's options is refused."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from crawler.core.errors import UsageError
from crawler.core.options import Options, check_together
from crawler.ui.server.config import Config
from crawler.ui.server.forms import REFUSALS, message_of, status_of
from crawler.ui.server.wording import WHOLE_FORM, about_field, fields_in
from crawler.web.start_policy import admit

_NO_CRAWL = "a new crawl"  # The name to try fields with, if the request has no good one.


class Refusal(NamedTuple):
    """Why a form was refused."""

    status: int
    faults: dict[str, str]  # By the names of the fields.


def explain(
    config: Config, request: Mapping[str, Any], error: Exception, *, fields: Collection[str], kept: Mapping[str, Any]
) -> Refusal:
    """Find every bad one of a form's `fields`, once its request has failed. Its crawl has the options `kept`."""
    status = status_of(error)
    messages = _faults_of_each(config, request)

    for message in filter(None, (_conflict(request, kept), message_of(error))):
        named = [name for name in fields_in(message) if name in fields]
        if message not in messages.values() and messages.keys().isdisjoint(named):
            messages.setdefault(named[0] if named else WHOLE_FORM, message)

    return Refusal(status, {name: about_field(name, text) for name, text in messages.items()})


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
