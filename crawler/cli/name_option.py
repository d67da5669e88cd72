"""`crawl` and `search` take a crawl's name as --name, so the commands that take it as NAME accept that too."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from crawler.core.errors import UsageError


def accept_name_as_option(commands: Iterable[Any]) -> None:
    """Add --name to each of these built commands that has an argument NAME."""
    option = _name_option()
    for command in commands:
        argument = next((parameter for parameter in command.params if parameter.opts == ["name"]), None)
        if argument:
            argument.callback = _refuse_two_names
            command.params.append(option)


def _name_option() -> Any:
    """Typer makes an option only from a function's parameter, so this takes it from a command that is never run."""
    option = typer.Option(
        "--name",
        metavar="NAME",
        help="The same as NAME.",
        is_eager=True,  # It is read before the argument, whose default it sets.
        expose_value=False,
        callback=_use_as_default,
    )
    app = typer.Typer(add_completion=False)

    @app.command()
    def placeholder(named: Annotated[str | None, option] = None) -> None:
        pass

    return typer.main.get_command(app).params[0]


def _use_as_default(context: typer.Context, name: str | None) -> None:
    context.default_map = None if name is None else {"name": name}


def _refuse_two_names(context: typer.Context, _parameter: object, name: str | None) -> str | None:
    if context.default_map and context.default_map["name"] != name:
        raise UsageError("Name the crawl once: as NAME, or with --name.")
    return name
