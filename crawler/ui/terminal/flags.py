"""The flags that commands share, and those made from the one definition of the options."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, get_origin

import typer

from crawler.core.errors import UsageError
from crawler.core.quantities import show_size

if TYPE_CHECKING:
    from pydantic import BaseModel

Command = Callable[..., Any]
Data = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Folder for SQLite and the store. Default: ./crawl-data.")
]
Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="The crawl. The default is the latest.")]
SoleName = Annotated[str | None, typer.Argument(metavar="[NAME]", help="The crawl, if there are several.")]
Format = Annotated[str | None, typer.Option(metavar="text|json", help="How to print the result.")]
Json = Annotated[bool, typer.Option("--json", help="Short for --format json.")]
Reset = Annotated[list[str] | None, typer.Option(metavar="OPTION", help="Clear an option that was kept.")]
FailOn = Annotated[
    list[str] | None, typer.Option(metavar="KIND", help="Exit with 3 if this report, such as broken, finds any.")
]
Detach = Annotated[
    bool | None, typer.Option("--detach/--no-detach", help="Leave it to the cluster and return at once.")
]


class OptionSet(NamedTuple):
    """The options that a command takes as flags."""

    model: type["BaseModel"]
    names: Iterable[str]
    defaults: Mapping[str, object] = {}  # Where they differ from the model's.


_waiting: dict[Command, Callable[[], OptionSet]] = {}


def with_options(which: Callable[[], OptionSet]) -> Callable[[Command], Command]:
    """Its `**options` become a flag each when it is called. Defining them takes a third of the time of `--help`."""

    def note(command: Command) -> Command:
        _set_parameters(command, [each for each in _parameters(command) if each.kind != each.VAR_KEYWORD])
        _waiting[command] = which
        return command

    return note


def add_flags(words: Collection[str] | None) -> None:
    """To the commands among these words, or to all."""
    for command in [each for each in _waiting if words is None or each.__name__ in words]:
        added = _parameters_for(_waiting.pop(command)())
        command.__annotations__ |= {each.name: each.annotation for each in added}
        _set_parameters(command, [*_parameters(command), *added])


def take_name_as_option(commands: Iterable[Any]) -> None:
    """`crawl` and `search` take a crawl's name as --name, so the commands that take it as NAME accept that too."""

    def offer(context: typer.Context, name: str | None) -> None:
        context.default_map = None if name is None else {"name": name}

    def agree(context: typer.Context, _: object, name: str | None) -> str | None:
        if context.default_map and context.default_map["name"] != name:
            raise UsageError("Name the crawl once: as NAME, or with --name.")
        return name

    option = typer.Option(
        "--name", metavar="NAME", help="The same as NAME.", is_eager=True, expose_value=False, callback=offer
    )

    def lender(named: Annotated[str | None, option] = None) -> None:
        """Typer makes an option only from a function's parameter."""

    (app := typer.Typer(add_completion=False)).command()(lender)
    made = typer.main.get_command(app).params[0]
    for command in commands:
        for argument in [each for each in command.params if each.opts == ["name"]]:
            argument.callback = agree
            command.params.append(made)


def given_of(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [])}


def _parameters(command: Command) -> list[inspect.Parameter]:
    return list(inspect.signature(command).parameters.values())


def _set_parameters(command: Command, parameters: list[inspect.Parameter]) -> None:
    command.__signature__ = inspect.signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]


def _parameters_for(options: OptionSet) -> list[inspect.Parameter]:
    model, names, defaults = options
    return [
        _parameter(model, name, defaults.get(name, model.model_fields[name].default)) for name in names if name != "url"
    ]


def _parameter(model: type["BaseModel"], name: str, default: Any) -> inspect.Parameter:
    """Values stay text, for the model to check."""
    from crawler.core.options import flag, is_switch

    field, spelling = model.model_fields[name], flag(name)
    extra: Any = field.json_schema_extra
    kind: Any = list[str] if get_origin(field.annotation) is tuple else str
    if is_switch(name, model):
        kind, spelling = bool, f"{spelling}/--no-{spelling[2:]}"
        default = {True: "on", False: "off"}.get(default)
    elif extra["metavar"] == "SIZE" and default:
        default = show_size(default)
    shown = "" if default in (None, ()) else f" Default: {default}."  # Rich takes [brackets] for markup.
    option = typer.Option(
        spelling, metavar=extra["metavar"] or None, help=f"{field.description}{shown}", rich_help_panel=extra["group"]
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


Output = Annotated[str, typer.Option("--output", "-o", metavar="PATH", help="Where to write; - for standard output.")]
