"""A form's field for each option, and the changes that a filled form asks for."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, get_args, get_origin

from crawler.core.option_flags import as_typed
from crawler.core.options import Options, is_switch
from crawler.ui.server.wording import OPTION_LABELS, worded

_SHAPES = {"RE": "regular expression", "CSS": "selector", "ORIGIN": "address"}  # For terse names of values.
_CHOICE_WORDS = {
    "scope": {"site": "The site", "prefix": "The URL's folder", "domain": "The domain", "any": "Anywhere"},
    "public": {"": "Unless it may hold secrets", "on": "Yes", "off": "No"},
}


class Field(NamedTuple):
    """An option as a form shows it."""

    name: str
    label: str
    help: str
    group: str
    kind: Literal["text", "lines", "switch", "choice"]
    choices: Mapping[str, str]  # The words for each value.
    default: str  # As it would be typed.

    @property
    def placeholder(self) -> str:
        """What a blank field means."""
        if self.default:
            return self.default
        return "No limit" if self.name.startswith("max_") else "Not set"

    def text(self, options: Mapping[str, Any]) -> str:
        """What the field holds for a crawl with these options."""
        if self.name in options:
            return _as_text(self.name, options[self.name])
        return self.default if self.kind in ("switch", "choice") else ""

    def choices_from(self, text: str) -> dict[str, str]:
        """Those for a field that holds this. Once a crawl's `public` is chosen, there is no way back to the default."""
        return {value: words for value, words in self.choices.items() if value or not text}

    def words(self, text: str) -> str:
        """Some text of the field as it is read out."""
        return self.choices.get(text) or text or self.placeholder

    def value(self, text: str) -> object:
        """What some text of the field asks for. None stands for the default."""
        if not text or (text == self.default and self.kind in ("switch", "choice")):
            return None
        if self.kind == "lines":
            return [line.strip() for line in text.splitlines() if line.strip()]
        return text


def changes_in(form: Mapping[str, str], fields: Iterable[Field], options: Mapping[str, Any]) -> dict[str, Any]:
    """The request for the fields that the operator has changed in a crawl with these options.

    A form says what each field held at first, so that it undoes nothing that has been changed elsewhere since.
    """
    changes: dict[str, Any] = {"reset": []}
    for field in fields:
        before = form.get(f"was-{field.name}", field.text(options))
        text = form.get(field.name, before)
        if text == before:
            continue

        value = field.value(text)
        if value is not None:
            changes[field.name] = value
        if value is None or field.kind == "lines":  # The form has the whole list, so nothing is dropped by mistake.
            changes["reset"].append(field.name)
    return changes


def _as_text(name: str, value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int | float):
        return as_typed(name, value)
    if isinstance(value, list | tuple):
        return "\n".join(value)
    return str(value)


def _field_for(name: str) -> Field:
    definition = Options.model_fields[name]
    extra: Any = definition.json_schema_extra
    choices = _CHOICE_WORDS.get(name, {})
    if not choices and get_origin(definition.annotation) is Literal:
        choices = {value: value for value in get_args(definition.annotation)}

    kind: Literal["text", "lines", "switch", "choice"] = "text"
    if choices:
        kind = "choice"
    elif is_switch(name):
        kind = "switch"
    elif isinstance(definition.default, tuple):
        kind = "lines"

    return Field(
        name=name,
        label=OPTION_LABELS[name],
        help=_help_for(definition.description or "", extra["metavar"], is_list=kind == "lines"),
        group=extra["group"],
        kind=kind,
        choices=choices,
        default=_as_text(name, definition.default),
    )


def _help_for(description: str, value_name: str, *, is_list: bool) -> str:
    help_text = worded(description)
    if not is_list:
        return help_text
    shape = value_name.strip("'")
    return f"{help_text} One {_SHAPES.get(shape, shape)} a line."


FIELDS = {name: _field_for(name) for name in Options.model_fields}
