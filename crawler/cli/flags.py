"""Make the flags of `crawler crawl` from the one definition of the options."""

import inspect
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from crawler.core.quantities import show_size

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


_OF_OPTIONS: list[Command] = []


def with_options(command: Command) -> Command:
    """Its `**options` become a flag each when it is called. Defining them takes a third of the time of `--help`."""
    signature = inspect.signature(command)
    named = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    command.__signature__ = signature.replace(parameters=named)  # type: ignore[attr-defined]
    _OF_OPTIONS.append(command)
    return command


def add_flags(words: Collection[str] | None) -> None:
    """To the commands among these words, or to all."""
    for command in [each for each in _OF_OPTIONS if words is None or each.__name__ in words]:
        _OF_OPTIONS.remove(command)
        _add_flags(command)


def given_of(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [])}


def _add_flags(command: Command) -> None:
    """Values stay text, for the model to check."""
    from crawler.core.options import REPARSING, Options, flag, is_switch
    from crawler.core.scrapes import SCRAPING
    from crawler.core.targets import SHARED, Target

    model = Target if command.__name__ == "add" else Options
    only = {"reparse": REPARSING, "scrape": SCRAPING, "run": SHARED}.get(command.__name__, model.model_fields)
    defaults = {"retries": 1} if command.__name__ == "scrape" else {}
    signature = inspect.signature(command)
    parameters = list(signature.parameters.values())
    for name, field in ((name, model.model_fields[name]) for name in only if name != "url"):
        extra: Any = field.json_schema_extra
        kind: Any = list[str] if get_origin(field.annotation) is tuple else str
        names, default = (
            flag(name),
            show_size(field.default)
            if extra["metavar"] == "SIZE" and field.default
            else defaults.get(name, field.default),
        )
        if is_switch(name, model):
            kind, names, default = (
                bool,
                f"{names}/--no-{names[2:]}",
                None if default is None else "on" if default else "off",
            )
        shown = "" if default in (None, ()) else f" Default: {default}."  # Rich takes [brackets] for markup.
        option = typer.Option(
            names, metavar=extra["metavar"] or None, help=f"{field.description}{shown}", rich_help_panel=extra["group"]
        )
        annotation = Annotated[kind | None, option]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
        command.__annotations__[name] = annotation
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
