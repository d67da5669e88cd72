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
from crawler.core.options import BUDGETS, Options, check, flag
from crawler.core.states import RunState
from crawler.rules.urls import origin_of
from crawler.ui.server import policy
from crawler.ui.server.config import Config
from crawler.web import actions, start_policy

_LABELS = {
    "auth": "User and password",
    "ca_file": "Certificates to trust",
    "cookies": "Cookie file",
    "give_up_after": "Longest wait",
    "max_bytes": "Most bytes",
    "max_host_pages": "Most pages from each host",
    "max_page_size": "Largest page",
    "max_pages": "Most pages",
    "max_pdf_size": "Largest PDF",
    "max_redirects": "Most redirects",
    "max_time": "Most time",
    "proxy": "Proxy",
    "rate": "Requests a second",
    "timeout": "Time for a request",
}
# What an empty field shows. The server's settings are asked about these too, before anything is typed.
_EXAMPLES = {
    "auth": "user:password",
    "ca_file": "/path/on/the/server/ca.pem",
    "cookies": "/path/on/the/server/cookies.txt",
    "proxy": "http://proxy.example:3128",
}
_SECRETS = ("auth", "proxy")


class Field(NamedTuple):
    """An input for one option."""

    name: str
    label: str
    value: str
    example: str
    is_secret: bool
    fault: str | None = None


class RemedyForm(NamedTuple):
    """A remedy as the page offers it."""

    remedy: Remedy
    effect: str  # What pressing it will do.
    fields: list[Field]
    commands: list[str]  # That do the same.
    refusal: str | None  # Why this server may not do it. It then has no button.
    fault: str | None = None

    @property
    def has_fault(self) -> bool:
        return bool(self.fault) or any(field.fault for field in self.fields)


def forms_for(config: Config, status: Status, answers: Iterable[Answer]) -> list[RemedyForm]:
    """A form for each remedy. Several requests for one URL may have the same."""
    forms = {}
    for answer in answers:
        for remedy in answer.remedies:
            forms[remedy.label] = RemedyForm(
                remedy=remedy,
                effect=_effect(remedy, status),
                fields=[_field(remedy, ask) for ask in remedy.asks],
                commands=remedy.commands(status["name"]),
                refusal=_refusal(config, status["name"], remedy, answer.explanation["url"]),
            )
    return list(forms.values())


def press(config: Config, name: str, form: RemedyForm, typed: Mapping[str, str]) -> RemedyForm:
    """Apply a remedy with the values that were typed. Gives the form back, with its faults if nothing was done."""
    remedy = form.remedy
    values = {ask.option: typed.get(ask.option, "").strip() for ask in remedy.asks}
    fields = [_filled(field, ask, values[ask.option]) for field, ask in zip(form.fields, remedy.asks, strict=True)]
    form = form._replace(fields=fields)
    if form.has_fault:
        return form

    try:
        if remedy.is_start:
            actions.start_again(config, name, _request(remedy, values))
        if remedy.retry:
            actions.go_on(config, name, {}, retrying=UrlFilter(match=only(remedy.retry)))
        if remedy.resume:
            actions.act(config, name, "resume")
    except HTTPException as error:
        return form._replace(fault=error.detail)
    except UsageError as error:
        return _with_fault(form, str(error))
    return form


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
    label = f"“{_LABELS[budget]}”"
    figure = as_typed(budget, limit)
    if budget in remedy.reset:
        return f"{label}, now {figure}, is lifted."
    if budget in remedy.options:
        return f"{label}, now {figure}, is used up, and is raised to the figure below."
    return f"{label} stays at {figure}."


def _field(remedy: Remedy, ask: Ask) -> Field:
    option = ask.option
    value = "" if ask.blank else as_typed(option, remedy.options[option])
    return Field(option, _LABELS[option], value, _EXAMPLES.get(option, ""), is_secret=option in _SECRETS)


def _filled(field: Field, ask: Ask, value: str) -> Field:
    """The field with what was typed, unless that is a secret, and with what is wrong with it."""
    field = field._replace(value="" if field.is_secret else value)
    if not value:
        return field._replace(fault=f"{field.label}: fill this in.")
    try:
        checked = getattr(Options.model_validate(check({ask.option: value})), ask.option)
    except UsageError as error:
        return field._replace(fault=_by_label(field, str(error)))
    if ask.above and checked <= ask.above:
        return field._replace(fault=f"{field.label}: it should be more than {as_typed(ask.option, ask.above)}.")
    return field


def _with_fault(form: RemedyForm, message: str) -> RemedyForm:
    """A fault that only the start has found. One that names a file is about the field for that."""
    for index, field in enumerate(form.fields):
        if field.example and field.value and field.value in message:
            fields = [*form.fields]
            fields[index] = field._replace(fault=_by_label(field, message))
            return form._replace(fields=fields)
    return form._replace(fault=message)


def _by_label(field: Field, message: str) -> str:
    return f"{field.label}: {message.removeprefix(f'Bad {flag(field.name)}: ')}"
