"""The remedies of an explanation as forms, and what pressing one does."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from fastapi import HTTPException

from crawler.api.remedies import Ask, Remedy, only
from crawler.api.selection import UrlFilter
from crawler.api.status import Status
from crawler.api.why import Answer
from crawler.core.errors import UsageError
from crawler.core.option_flags import as_typed
from crawler.core.options import BUDGETS, Options, check
from crawler.core.states import RunState
from crawler.rules.urls import origin_of
from crawler.ui.server import policy
from crawler.ui.server.config import Config
from crawler.ui.server.forms import REFUSALS, SECRET_FIELDS, message_of, without_secrets
from crawler.ui.server.wording import OPTION_LABELS, WHOLE_FORM, about_field
from crawler.web import actions, start_policy

# What an empty field shows. The server's settings are asked about these too, before anything is typed.
_EXAMPLES = {
    "auth": "user:password",
    "ca_file": "/path/on/the/server/ca.pem",
    "cookies": "/path/on/the/server/cookies.txt",
    "proxy": "http://proxy.example:3128",
}


class RemedyForm(NamedTuple):
    """A remedy as the page offers it."""

    remedy: Remedy
    effect: str  # What pressing it will do.
    commands: list[str]  # That do the same.
    refusal: str | None  # Why this server may not do it. It then has no button.
    texts: Mapping[str, str]  # What its fields hold.
    faults: Mapping[str, str] = {}

    def attributes(self, option: str) -> dict[str, str | None]:
        """Those of the input for one of the options that it asks for."""
        return {"placeholder": _EXAMPLES.get(option), "type": "password" if option in SECRET_FIELDS else None}


def forms_for(config: Config, status: Status, answers: Iterable[Answer]) -> list[RemedyForm]:
    """A form for each remedy. Several requests for one URL may have the same."""
    forms = {}
    for answer in answers:
        for remedy in answer.remedies:
            forms[remedy.label] = RemedyForm(
                remedy=remedy,
                effect=_effect(remedy, status),
                commands=remedy.commands(status["name"]),
                refusal=_refusal(config, status["name"], remedy, answer.explanation["url"]),
                texts={ask.option: _suggestion(remedy, ask) for ask in remedy.asks},
            )
    return list(forms.values())


def press(config: Config, name: str, form: RemedyForm, typed: Mapping[str, str]) -> RemedyForm:
    """Apply a remedy with the values that were typed. Gives the form back, with its faults if nothing was done."""
    values = {ask.option: typed.get(ask.option, "") for ask in form.remedy.asks}
    causes = {ask.option: cause for ask in form.remedy.asks if (cause := _fault_in(values[ask.option], ask))}
    if not causes:
        try:
            _apply(config, name, form.remedy, values)
            return form
        except REFUSALS as error:
            message = message_of(error)
            causes = {_field_named_in(message, values): message}

    faults = {option: about_field(option, cause) for option, cause in causes.items()}
    texts, faults = without_secrets(values, faults, OPTION_LABELS)
    return form._replace(texts=texts, faults=faults)


def _apply(config: Config, name: str, remedy: Remedy, values: Mapping[str, str]) -> None:
    if remedy.is_start:
        actions.start_again(config, name, _request(remedy, values))
    if remedy.retry:
        actions.go_on(config, name, {}, retrying=UrlFilter(match=only(remedy.retry)))
    if remedy.resume:
        actions.go_on(config, name, {})


def _request(remedy: Remedy, values: Mapping[str, str]) -> dict[str, Any]:
    """The changes as the API would be sent them."""
    request = {**remedy.options, **values, "reset": list(remedy.reset), "force": remedy.force}
    if remedy.seed:
        request["url"] = remedy.seed
    return request


def _refusal(config: Config, name: str, remedy: Remedy, url: str) -> str | None:
    """What the server's settings have against a remedy, if anything."""
    if not remedy.is_start:
        return None
    if "crawl_host" in remedy.options and not policy.may_ask(config, origin_of(url)):  # The start would undo it.
        return f"This server may fetch only {', '.join(config.crawl_host)}. That needs another --crawl-host."

    examples = {ask.option: _EXAMPLES[ask.option] for ask in remedy.asks if ask.blank}
    try:
        with suppress(UsageError):  # An example names no real file.
            start_policy.admit(config, {**_request(remedy, examples), "name": name})
    except HTTPException as error:
        return error.detail
    return None


def _effect(remedy: Remedy, status: Status) -> str:
    run = status["run"]
    if remedy.begins_run:
        pages = "the pages that are due" if "every" in status["options"] and not remedy.force else "every page"
        effect = f"This begins run {run + 1}, which asks again for {pages}."
        if status["state"] in (RunState.RUNNING, RunState.PAUSED):
            effect += f" Run {run} is cancelled."
    elif status["state"] == RunState.RUNNING:
        effect = f"This applies to run {run} as it goes."
    elif status["state"] == RunState.COMPLETE or (status["state"] == RunState.LIMITED and not remedy.is_start):
        effect = f"This opens run {run} again, for this URL and whatever it leads to."
    else:
        effect = f"This goes on with run {run}, and all that it has queued."

    if remedy.seed:
        effect += " The crawl keeps the seed, and takes in the pages of its site that it leads to."
    elif not {*remedy.options, *remedy.reset, *(ask.option for ask in remedy.asks)} <= set(BUDGETS):
        effect += " The crawl keeps the change."
    for budget in BUDGETS:
        if budget in status["options"]:
            effect += f" {_budget_effect(remedy, budget, status['options'][budget])}"
    return effect


def _budget_effect(remedy: Remedy, budget: str, limit: float) -> str:
    label = f"“{OPTION_LABELS[budget]}”"
    figure = as_typed(budget, limit)
    if budget in remedy.reset:
        return f"{label}, now {figure}, is lifted."
    if budget in remedy.options:
        return f"{label}, now {figure}, is used up, and is raised to the figure below."
    return f"{label} stays at {figure}."


def _suggestion(remedy: Remedy, ask: Ask) -> str:
    return "" if ask.blank else as_typed(ask.option, remedy.options[ask.option])


def _fault_in(text: str, ask: Ask) -> str | None:
    if not text:
        return "fill this in."
    try:
        value = getattr(Options.model_validate(check({ask.option: text})), ask.option)
    except UsageError as error:
        return str(error)
    if ask.above and value <= ask.above:
        return f"it should be more than {as_typed(ask.option, ask.above)}."
    return None


def _field_named_in(message: str, values: Mapping[str, str]) -> str:
    """For a fault that only the start has found. One that names a file is about the field for that."""
    named = (option for option, text in values.items() if option in _EXAMPLES and text in message)
    return next(named, WHOLE_FORM)
