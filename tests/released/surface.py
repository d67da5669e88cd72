"""Today's public surface, as one line for each thing that a user's program may rely on.

`python -m tests.released.surface` adds new lines to surface.txt. It never removes one.
"""

import asyncio
import inspect
import json
import re
import typing
from pathlib import Path

from typing_extensions import is_typeddict

import crawler
from crawler.cli import main
from crawler.core.extracts import KINDS, SCRAPE_KINDS
from crawler.core.options import Options
from crawler.core.records import Link, LinkKind
from crawler.core.states import RunState, Stage, State
from crawler.features.audit import api as auditing
from crawler.features.audit.kinds import KINDS_BY_NAME
from crawler.features.exports import formats
from crawler.features.recovery.checks import Check
from crawler.features.retention.api import Pruned
from crawler.features.schedules.api import Applied
from crawler.features.search import routes as search_routes
from crawler.features.watches.target import Target
from crawler.ui.server.config import Config
from crawler.web import agents
from crawler.web.application import create_app

PINNED = Path(__file__).with_name("surface.txt")
SOURCE = Path(crawler.__file__).parent
CONFIG = Config(data="unused")
_NOT_VARIABLES = ("host", "key", "has_given_key", "link_token")
_STARS = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


def commands(command=None, path="crawler"):
    """A command with its arguments and flags, and then its subcommands."""
    command = command or main._command()
    yield f"command {path}"
    yield f"command {path} needs {[parameter.opts[0] for parameter in command.params if parameter.required]}"

    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    for place, argument in enumerate(arguments):
        dots = "..." if argument.nargs == -1 else ""
        yield f"command {path} argument {place} {argument.name}{dots}"
    for parameter in command.params:
        if parameter not in arguments:
            yield from _flag(f"command {path}", parameter)

    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{path} {name}")


def _flag(path, flag):
    if flag.is_flag:
        takes = ""
    elif flag.multiple:
        takes = " VALUE..."
    else:
        takes = " VALUE"
    default = "" if flag.default in (None, False) else f" = {flag.default}"
    for name in (*flag.opts, *flag.secondary_opts):
        yield f"{path} {name}{takes}{default}"


def options():
    """The options of crawls and of watches, with their defaults and choices."""
    for kind, model in (("option", Options), ("watch option", Target)):
        for name, field in model.model_fields.items():
            has_fixed_default = name != "user_agent" and not field.is_required()
            default = f" = {json.dumps(field.default)}" if has_fixed_default else ""
            yield f"{kind} {name}{default}"
            if typing.get_origin(field.annotation) is typing.Literal:
                yield from (f"{kind} {name} takes {word}" for word in typing.get_args(field.annotation))


def python():
    """What the package exports."""
    for name in crawler.__all__:
        yield from _export(f"python crawler.{name}", getattr(crawler, name))
    for name in {*crawler.Page.__annotations__, *dir(crawler.Page)}:
        if not name.startswith("_"):
            yield f"python crawler.Page.{name}"
    yield from (f"python crawler.Page.links.{name}" for name in Link.__struct_fields__)
    for name, result in (("doctor", Check), ("apply", Applied), ("prune", Pruned)):
        yield from _keys(f"python crawler.{name}()", result)


def _export(path, value):
    yield path
    if inspect.isfunction(value):
        yield from _parameters(path, value)
    elif is_typeddict(value):
        yield from _keys(path, value)
    elif inspect.isclass(value) and issubclass(value, Exception):
        bases = value.__mro__[1:-2]  # Without itself, BaseException and object.
        yield from (f"{path} is a {base.__name__}" for base in bases)


def _parameters(path, function):
    parameters = inspect.signature(function).parameters.values()
    named = [parameter for parameter in parameters if parameter.kind not in _STARS]
    yield f"{path} needs {[parameter.name for parameter in named if parameter.default is parameter.empty]}"

    for place, parameter in enumerate(parameters):
        position = f"{place} " if parameter.kind == parameter.POSITIONAL_OR_KEYWORD else ""
        stars = _STARS.get(parameter.kind, "")
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{path}({position}{stars}{parameter.name}{default})"


def _keys(path, annotation):
    if is_typeddict(annotation):
        for key, inner in typing.get_type_hints(annotation).items():
            yield f"{path}.{key}"
            yield from _keys(f"{path}.{key}", inner)
    for inner in typing.get_args(annotation):
        yield from _keys(path, inner)


def http():
    """The server's routes, with what they take and give."""
    spec = create_app(CONFIG).openapi()
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            route = f"http {method.upper()} {path}"
            yield route
            yield from _request(route, operation)
            yield from _responses(route, operation, spec["components"]["schemas"])
    yield from (f"http page {route.path}" for route in search_routes.pages.routes)


def _request(route, operation):
    parameters = operation.get("parameters", ())
    yield f"{route} needs {[parameter['name'] for parameter in parameters if parameter['required']]}"
    for parameter in parameters:
        name = parameter["name"]
        yield f"{route} {parameter['in']} {name}"
        yield from (f"{route} {name} takes {word}" for word in parameter["schema"].get("enum", ()))

    content = operation.get("requestBody", {}).get("content", {})
    body = content.get("application/json", {}).get("schema", {})
    yield from (f"{route} body {name}" for name in body.get("properties", ()))


def _responses(route, operation, named_schemas):
    for status, response in operation["responses"].items():
        if status.startswith("2"):
            yield f"{route} gives {status}"
            yield from (f"{route} gives {key}" for key in _properties(response, named_schemas))


def _properties(schema, named_schemas, path=""):
    """The path of every key in a schema. A type that Python exports is only named: its keys are listed there."""
    if isinstance(schema, list):
        for inner in schema:
            yield from _properties(inner, named_schemas, path)
    if not isinstance(schema, dict):
        return

    name = schema.get("$ref", "").rpartition("/")[2]
    if name in crawler.__all__:
        yield f"{path}<{name}>"
    elif name:
        yield from _properties(named_schemas[name], named_schemas, path)

    for key, inner in schema.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from _properties(inner, named_schemas, f"{path}.{key}")
    other_parts = [inner for key, inner in schema.items() if key != "properties"]
    yield from _properties(other_parts, named_schemas, path)


def tools():
    """The MCP tools and their parameters."""
    for tool in asyncio.run(agents.create_server(CONFIG).list_tools()):
        yield f"mcp {tool.name} needs {tool.input_schema.get('required', [])}"
        yield from (f"mcp {tool.name} {name}" for name in tool.input_schema["properties"])


def words():
    """The names and values that users type or match on."""
    words_by_kind = {
        "task": [name for name in crawler.start.app.tasks if name.startswith("crawler.")],
        "queue": list(Stage),
        "URL state": [state.word for state in State],
        "run state": list(RunState),
        "link kind": typing.get_args(LinkKind),
        "extract kind": KINDS,
        "scrape kind": SCRAPE_KINDS,
        "export format": formats.FORMATS,
        "report format": auditing.FORMATS,
        "report kind": KINDS_BY_NAME,
        "metric": re.findall(r'"(crawler_\w+)"', _source_of("metrics.py")),
        "variable": _environment_variables(),
    }
    for kind, kind_words in words_by_kind.items():
        yield from (f"{kind} {word}" for word in kind_words)


def _environment_variables():
    source = _source_of("*.py")
    yield from re.findall(r"\bCRAWLER_[A-Z_]*[A-Z]\b", source)
    yield from (f"CRAWLER_{name}" for name in re.findall(r'\bread\("([A-Z_]+)"\)', source))
    yield from (f"CRAWLER_{name.upper()}" for name in Config.__struct_fields__ if name not in _NOT_VARIABLES)


def _source_of(pattern):
    return "".join(path.read_text() for path in SOURCE.rglob(pattern))


def today():
    return {*commands(), *options(), *python(), *http(), *tools(), *words()}


def pinned():
    return set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | today())))
