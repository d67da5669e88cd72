"""Name a user's function in such a way that any other process can import it."""

import ast
import os
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

NO_MAIN_GUARD = "its file starts a crawl when it is imported. Put that under `if __name__ == '__main__':`"
_NOT_IMPORTABLE = "other processes must import it, so it should be a plain function at the top of a file"


class HookName(NamedTuple):
    """Where to find a hook."""

    name: object  # `module:function`, or an entry point. A value that is no hook is left for `Options` to refuse.
    folder: str | None  # Where to look for the module. None if it is installed.


def name_from_text(text: str) -> HookName:
    """Name a hook that was written as MODULE:FUNCTION, FILE.py:FUNCTION or an entry point."""
    text = text.strip()
    module, _, function = text.rpartition(":")
    if not module:
        return HookName(text, folder=None)
    if module.endswith(".py"):
        return _name_in_file(Path(module).expanduser().absolute(), function)
    return HookName(text, _folder_of(module))


def name_from_function(hook: Callable[..., Any]) -> HookName:
    """Name a function object. Raises ValueError if another process could not import it."""
    function = getattr(hook, "__qualname__", "<unnamed>")
    module = sys.modules.get(getattr(hook, "__module__", ""))
    if not module or _look_up(module, function) != hook:
        raise ValueError(_NOT_IMPORTABLE)
    file = Path(getattr(module, "__file__", None) or "").absolute()
    if not file.is_file():
        raise ValueError(_NOT_IMPORTABLE)
    if module.__name__ == "__main__":
        _check_main_guard(module, file, function)

    module_name = module.__spec__.name if module.__spec__ else "__main__"
    package_depth = module_name.count(".")
    if file.stem == "__init__":
        package_depth += 1

    folder = file.parents[package_depth]
    if package_depth:
        name: object = f"{module_name}:{function}"
    else:
        name = _name_in_file(file, function).name
    return HookName(name, _unless_installed(folder))


def _look_up(module: ModuleType, dotted_name: str) -> object:
    value: object = module
    for name in dotted_name.split("."):
        value = getattr(value, name, None)
    return value


def _name_in_file(path: Path, function: str) -> HookName:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    if not re.fullmatch(r"[\w.-]+\.py", path.name):
        raise ValueError(f"rename {path.name!r}, so that it ends in .py and has only letters, digits, - and _")
    return HookName(f"{path.stem}:{function}", str(path.parent))


def _check_main_guard(script: ModuleType, file: Path, function: str) -> None:
    """Refuse a script that workers could not import. It is only read, so that none of it runs twice."""
    running_line = _running_line(script)
    for statement in ast.parse(file.read_bytes()).body:
        if isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test):
            if any(isinstance(child, ast.FunctionDef) and child.name == function for child in statement.body):
                raise ValueError("other processes must import it, so define it above `if __name__ == '__main__':`")
            return
        if statement.lineno <= running_line <= (statement.end_lineno or 0):
            raise ValueError(NO_MAIN_GUARD)


def _running_line(script: ModuleType) -> int:
    """The line at the script's top level that led to this call, or 0 if none did."""
    for frame, line_number in traceback.walk_stack(sys._getframe()):
        if frame.f_locals is vars(script):
            return line_number
    return 0


def _folder_of(module: str) -> str | None:
    """The folder from which this process would import a module, unless it is installed."""
    top_level = module.partition(".")[0]
    for entry in ("", *sys.path):
        folder = Path(entry).absolute()
        if (folder / f"{top_level}.py").is_file() or any((folder / top_level).glob("*.py")):
            return _unless_installed(folder)
    return None


def _unless_installed(folder: Path) -> str | None:
    """None for a folder of installed packages or of the standard library, which every process has."""
    standard_library = Path(os.__file__).parent
    if "-packages" in folder.name or folder.is_relative_to(standard_library):
        return None
    return str(folder)
