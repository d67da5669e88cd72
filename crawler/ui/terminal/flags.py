"""The flags that commands share, and those made from the one definition of the options."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, get_origin

import typer

from crawler.core.quantities import show_size

if TYPE_CHECKING:
    from pydantic import BaseModel

Command = Callable[..., Any]

Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="The crawl. The default is the latest.")]
SoleName = Annotated[str | None, typer.Argument(metavar="[NAME]", help="The crawl, if there are several.")]
Data = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Folder for SQLite and the store. Default: ./crawl-data.")
]
Format = Annotated[str | None, typer.Option(metavar="text|json", help="How to print the result.")]
Json = Annotated[bool, typer.Option("--json", help="Short for --format json.")]
Output = Annotated[str, typer.Option("--output", "-o", metavar="PATH", help="Where to write; - for standard output.")]
Reset = Annotated[list[str] | None, typer.Option(metavar="OPTION", help="Clear an option that was kept.")]
FailOn = Annotated[
    list[str] | None,
    typer.Option(metavar="KIND|PROBLEM", help="Exit with 3 on a finding, such as broken, no_title or redirects:loop."),
]
BaselineFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="An earlier report in JSON. Only new findings then fail.")
]
Detach = Annotated[
    bool | None, typer.Option("--detach/--no-detach", help="Leave it to the cluster and return at once.")
]


class OptionSet(NamedTuple):
    """The options that a command takes as flags."""

    model: type["BaseModel"]
    names: Iterable[str]
    defaults: Mapping[str, object] = {}  # Where they differ from the model's.


def with_options(load_options: Callable[[], OptionSet]) -> Callable[[Command], Command]:
    """Mark a command whose `**options` stand for a flag for each option of a set.

    The flags are made later, by `add_option_flags`, because the options' models take long to import.
    """

    def mark(command: Command) -> Command:
        named = [parameter for parameter in _parameters_of(command) if parameter.kind != parameter.VAR_KEYWORD]
        _set_parameters(command, named)  # Typer cannot take **options.
        vars(command)["load_options"] = load_options
        return command

    return mark


def add_option_flags(command: Command) -> None:
    """Give a command the flags that `with_options` has marked it for, unless it has them already."""
    load_options = vars(command).pop("load_options", None)
    if load_options is None:
        return

    options = load_options()
    # A watch's URL is a field of its model, but an argument of its command.
    added = [_parameter_for(options, name) for name in options.names if name != "url"]
    _set_parameters(command, [*_parameters_of(command), *added])


def given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options whose flags were on the command line."""
    return {name: value for name, value in options.items() if value not in (None, [])}


def _parameters_of(command: Command) -> list[inspect.Parameter]:
    return list(inspect.signature(command).parameters.values())


def _set_parameters(command: Command, parameters: list[inspect.Parameter]) -> None:
    """Typer makes a command's flags from its signature."""
    vars(command)["__signature__"] = inspect.signature(command).replace(parameters=parameters)


def _parameter_for(options: OptionSet, name: str) -> inspect.Parameter:
    """The parameter from which Typer makes one option's flag. Values stay text, for the model to check."""
    from crawler.core.options import flag, is_switch

    field = options.model.model_fields[name]
    extra: Any = field.json_schema_extra
    spelling = flag(name)

    value_type: Any = str
    if is_switch(name, options.model):
        value_type = bool
        spelling += "/" + flag(f"no_{name}")
    elif get_origin(field.annotation) is tuple:
        value_type = list[str]

    default = options.defaults.get(name, field.default)
    help_text = f"{field.description}{_default_note(default, extra['metavar'])}"
    option = typer.Option(spelling, metavar=extra["metavar"] or None, help=help_text, rich_help_panel=extra["group"])
    annotation = Annotated[value_type | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _default_note(default: Any, metavar: str) -> str:
    """The end of a flag's help. It is not in the usual [brackets], which Rich would take for markup."""
    if default in (None, ()):
        return ""
    if isinstance(default, bool):
        return " Default: on." if default else " Default: off."
    if metavar == "SIZE":
        return f" Default: {show_size(default)}."
    return f" Default: {default}."
