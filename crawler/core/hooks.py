"""Name the user's functions so that any process can find them, and find them."""

import ast
import importlib
import inspect
import os
import re
import sys
import threading
import traceback
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from crawler.core.errors import HookError, UsageError

HOOKS = ("page_hook", "url_hook", "login_hook", "sink_hook")
ENTRY_POINTS = "crawler.hooks"
FAULTS = (Exception, SystemExit)  # What a hook may raise without stopping its worker.
_NO_GUARD = "its file starts a crawl when it is imported. Put that under `if __name__ == '__main__':`"
_NOT_PLAIN = "other processes must import it, so it should be a plain function at the top of a file"
_ARGUMENTS = {"page_hook": "a page", "url_hook": "a URL", "sink_hook": "a list of records"}
_loading = threading.local()
_files: dict[Path, tuple[bytes, ModuleType]] = {}


def name_of(hook: object) -> tuple[object, str | None]:
    """As `module:function`, with the folder in which other processes must look for it, if any."""
    if isinstance(hook, str):
        module, _, function = hook.strip().rpartition(":")
        if module.endswith(".py"):
            return _in_file(Path(module).expanduser().absolute(), function)
        return hook.strip(), _folder_of(module) if module else None
    if not callable(hook):
        return hook, None
    function, home = getattr(hook, "__qualname__", "<"), sys.modules.get(getattr(hook, "__module__", ""))
    found: object = reduce(lambda owner, name: getattr(owner, name, None), function.split("."), home)
    if not home or found != hook or not (file := Path(getattr(home, "__file__", None) or "").absolute()).is_file():
        raise ValueError(_NOT_PLAIN)
    if home.__name__ == "__main__":
        _check_guard(home, file, function)
    module = home.__spec__.name if home.__spec__ else "__main__"
    if "." not in module and file.stem != "__init__":
        name, folder = _in_file(file, function)
    else:
        name, folder = f"{module}:{function}", file.parents[module.count(".") + (file.stem == "__init__")].as_posix()
    return name, None if _is_installed(Path(folder)) else folder


def load(name: str, folders: Sequence[str]) -> Callable[..., Any]:
    module, _, function = name.rpartition(":")
    _loading.active = True
    try:
        found = _find(module, function, folders) if module else _entry_point(name)
    except FAULTS as error:
        cause = str(error) if isinstance(error, UsageError | ImportError) else describe(error)
        raise HookError(f"The hook {name} cannot be loaded: {cause.rstrip('.')}.") from None
    finally:
        _loading.active = False
    if not callable(found):
        raise HookError(f"The hook {name} is not a function.")
    return found  # type: ignore[no-any-return]


def mark_of(hook: Callable[..., Any]) -> int:
    """Of the source of its module, or 0 if that cannot be read."""
    file = getattr(sys.modules.get(getattr(hook, "__module__", "")), "__file__", None)
    try:
        return zlib.crc32(Path(file).read_bytes()) if file else 0
    except OSError:
        return 0


def check_shape(option: str, hook: Callable[..., Any]) -> None:
    """Raises ValueError for a function that would fail at every call, or whose body would never run."""
    if inspect.iscoroutinefunction(hook) or inspect.isasyncgenfunction(hook):
        raise ValueError("it is async, and a hook is a plain function")
    if option in ("url_hook", "sink_hook") and inspect.isgeneratorfunction(hook):
        raise ValueError("it should return, and not yield")
    if not (_takes(hook, 1) or (option == "login_hook" and _takes(hook, 0))):
        raise ValueError(f"it should take one argument, {_ARGUMENTS.get(option, 'an origin, or none')}")


def wants_origin(hook: Callable[..., Any]) -> bool:
    """An argument with a default, such as a user's name, is left alone unless it is called `origin`."""
    with suppress(ValueError):
        return not _takes(hook, 0) or next(iter(inspect.signature(hook).parameters), "") == "origin"
    return False


def refuse_while_loading() -> None:
    """Or each worker that imported a script for its hook would start the script's crawl again."""
    if getattr(_loading, "active", False):
        raise UsageError(_NO_GUARD)


def describe(error: BaseException) -> str:
    """One line, with the last place in the user's own code."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = (str(Path(__file__).parents[1]) + os.sep, sys.prefix, sys.base_prefix + "/lib", "<")
    own = [frame for frame in frames if not frame.filename.startswith(ours)]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    message = "".join(each if each.isprintable() else " " for each in str(error)[:300])
    return f"{type(error).__name__}{': ' * bool(message)}{message}{place}"


def _takes(hook: Callable[..., Any], count: int) -> bool:
    try:
        with suppress(ValueError):  # Some built-in functions do not say.
            inspect.signature(hook, follow_wrapped=False).bind(*range(count))
    except TypeError:
        return False
    return True


def _in_file(path: Path, function: str) -> tuple[str, str]:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    if not re.fullmatch(r"[\w.-]+\.py", path.name):
        raise ValueError(f"rename {path.name!r}, so that it ends in .py and has only letters, digits, - and _")
    return f"{path.stem}:{function}", str(path.parent)


def _check_guard(script: ModuleType, file: Path, function: str) -> None:
    """Workers import the script. Reading it finds what would go wrong there, without running any of it twice."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    line = next((each.f_lineno for each in frames if each.f_locals is vars(script)), 0)
    for statement in ast.parse(file.read_bytes()).body:
        if isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test):
            if any(isinstance(each, ast.FunctionDef) and each.name == function for each in statement.body):
                raise ValueError("other processes must import it, so define it above `if __name__ == '__main__':`")
            return
        if statement.lineno <= line <= (statement.end_lineno or 0):
            raise ValueError(_NO_GUARD)


def _is_installed(folder: Path) -> bool:
    return "-packages" in folder.name or folder.is_relative_to(Path(os.__file__).parent)


def _folder_of(module: str) -> str | None:
    """None for a package that is installed, and so is found anywhere."""
    top = module.partition(".")[0]
    for folder in (Path(each).absolute() for each in ("", *sys.path)):
        if (folder / f"{top}.py").is_file() or any((folder / top).glob("*.py")):
            return None if _is_installed(folder) else str(folder)
    return None


def _find(module: str, function: str, folders: Sequence[str]) -> Any:
    """Two crawls, or two hooks of one, may each have a hooks.py."""
    folders = list(dict.fromkeys([*folders, str(Path.cwd())]))
    sys.path += [folder for folder in folders if folder not in sys.path]
    importlib.invalidate_caches()
    files = [path for folder in folders if (path := Path(folder, f"{module}.py")).is_file()]
    for home in map(_read, files) if files else [importlib.import_module(module)]:
        with suppress(AttributeError):
            return reduce(getattr, function.split("."), home)
    raise UsageError(f"{files[0] if files else module} has no {function}")


def _read(path: Path) -> ModuleType:
    """Again if it has changed. Cached bytecode, or its time, could miss a quick edit."""
    source = path.read_bytes()
    if path not in _files or _files[path][0] != source:
        made = ModuleType(f"{path.stem}_{abs(hash(path)):x}")
        made.__file__, sys.modules[made.__name__] = str(path), made
        exec(compile(source, path, "exec"), made.__dict__)
        _files[path] = source, made
    return _files[path][1]


def _entry_point(name: str) -> Any:
    from importlib.metadata import entry_points

    for found in entry_points(group=ENTRY_POINTS, name=name):
        return found.load()
    raise UsageError(f"write it as MODULE:FUNCTION, or install a package with that entry point in {ENTRY_POINTS}")
