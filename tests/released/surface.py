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
from crawler.features.audit.findings import QUERIES
from crawler.features.exports import api as exporting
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


def commands(command=None, path="crawler"):
    command = command or main._command()
    yield f"command {path}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    yield f"command {path} needs {[each.opts[0] for each in command.params if each.required]}"
    for place, each in enumerate(arguments):
        yield f"command {path} argument {place} {each.name}{'...' * (each.nargs == -1)}"
    for each in (each for each in command.params if each not in arguments):
        takes = "" if each.is_flag else " VALUE..." if each.multiple else " VALUE"
        default = f" = {each.default}" * (each.default not in (None, False))
        yield from (f"command {path} {name}{takes}{default}" for name in (*each.opts, *each.secondary_opts))
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{path} {name}")


def options():
    for kind, model in (("option", Options), ("watch option", Target)):
        for name, field in model.model_fields.items():
            is_fixed = name != "user_agent" and not field.is_required()
            yield f"{kind} {name}" + (f" = {json.dumps(field.default)}" if is_fixed else "")
            if typing.get_origin(field.annotation) is typing.Literal:
                yield from (f"{kind} {name} takes {word}" for word in typing.get_args(field.annotation))


def python():
    for name in crawler.__all__:
        value, path = getattr(crawler, name), f"python crawler.{name}"
        yield path
        if inspect.isfunction(value):
            yield from _parameters(path, value)
        elif is_typeddict(value):
            yield from _keys(path, value)
        elif inspect.isclass(value) and issubclass(value, Exception):
            yield from (f"{path} is a {base.__name__}" for base in value.__mro__[1:-2])
    for name in {*crawler.Page.__annotations__, *dir(crawler.Page)}:
        yield from [f"python crawler.Page.{name}"] * (name[0] != "_")
    yield from (f"python crawler.Page.links.{name}" for name in Link.__struct_fields__)
    for name, result in (("doctor", Check), ("apply", Applied), ("prune", Pruned)):
        yield from _keys(f"python crawler.{name}()", result)


def _parameters(path, function):
    parameters = inspect.signature(function).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    yield f"{path} needs {[each.name for each in named if each.default is each.empty]}"
    for place, each in enumerate(parameters):
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        position = f"{place} " * (each.kind == each.POSITIONAL_OR_KEYWORD)
        yield f"{path}({position}{stars}{each.name}{f'={each.default!r}' * (each.default is not each.empty)})"


def _keys(path, annotation):
    if is_typeddict(annotation):
        for key, inner in typing.get_type_hints(annotation).items():
            yield f"{path}.{key}"
            yield from _keys(f"{path}.{key}", inner)
    for inner in typing.get_args(annotation):
        yield from _keys(path, inner)


def http():
    spec = create_app(CONFIG).openapi()
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            yield (route := f"http {method.upper()} {path}")
            parameters = operation.get("parameters", ())
            yield f"{route} needs {[each['name'] for each in parameters if each['required']]}"
            for each in parameters:
                yield f"{route} {each['in']} {each['name']}"
                yield from (f"{route} {each['name']} takes {word}" for word in each["schema"].get("enum", ()))
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            yield from (f"{route} body {name}" for name in body.get("properties", ()))
            for status, answer in operation["responses"].items():
                if status.startswith("2"):
                    yield f"{route} gives {status}"
                    yield from (f"{route} gives {key}" for key in _properties(answer, spec["components"]["schemas"]))
    yield from (f"http page {route.path}" for route in search_routes.pages.routes)


def _properties(schema, named, path=""):
    """A type that Python exports is named, because its keys are listed there."""
    if isinstance(schema, list):
        yield from (key for each in schema for key in _properties(each, named, path))
    elif isinstance(schema, dict):
        if name := schema.get("$ref", "").rpartition("/")[2]:
            is_listed = name in crawler.__all__
            yield from [f"{path}<{name}>"] if is_listed else _properties(named[name], named, path)
        for key, inner in schema.get("properties", {}).items():
            yield f"{path}.{key}"
            yield from _properties(inner, named, f"{path}.{key}")
        yield from _properties([inner for key, inner in schema.items() if key != "properties"], named, path)


def tools():
    for tool in asyncio.run(agents.create_server(CONFIG).list_tools()):
        yield f"mcp {tool.name} needs {tool.input_schema.get('required', [])}"
        yield from (f"mcp {tool.name} {name}" for name in tool.input_schema["properties"])


def words():
    source = "".join(path.read_text() for path in SOURCE.rglob("*.py"))
    for kind, found in {
        "task": [name for name in crawler.start.app.tasks if name.startswith("crawler.")],
        "queue": list(Stage),
        "URL state": [each.word for each in State],
        "run state": list(RunState),
        "link kind": typing.get_args(LinkKind),
        "extract kind": KINDS,
        "scrape kind": SCRAPE_KINDS,
        "export format": exporting.FORMATS,
        "report format": auditing.FORMATS,
        "report kind": QUERIES,
        "metric": re.findall(r'"(crawler_\w+)"', "".join(path.read_text() for path in SOURCE.rglob("metrics.py"))),
        "variable": re.findall(r"\bCRAWLER_[A-Z_]*[A-Z]\b", source)
        + [f"CRAWLER_{name}" for name in re.findall(r'\bread\("([A-Z_]+)"\)', source)]
        + [f"CRAWLER_{name.upper()}" for name in Config.__struct_fields__ if name not in _NOT_VARIABLES],
    }.items():
        yield from (f"{kind} {word}" for word in found)


def today():
    return {line for part in (commands, options, python, http, tools, words) for line in part()}


def pinned():
    return set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | today())))
