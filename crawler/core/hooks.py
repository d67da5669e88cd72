"""Name the user's functions so that any process can find them, and find them."""

import importlib
import inspect
import os
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from crawler.core.errors import HookError, UsageError

HOOKS = ("page_hook", "url_hook", "login_hook", "sink_hook")
ENTRY_POINTS = "crawler.hooks"
FAULTS = (Exception, SystemExit)  # What a hook may raise without stopping its worker.
_NO_GUARD = "it starts a crawl when it is imported. Put that under `if __name__ == '__main__':`"
_loading = threading.local()
_files: dict[Path, tuple[int, ModuleType]] = {}


def name_of(hook: object) -> tuple[object, str | None]:
    """As `module:function`, with the folder in which other processes must look for it, if any."""
    if isinstance(hook, str):
        module, _, function = hook.strip().rpartition(":")
        if module.endswith(".py"):
            path = Path(module).expanduser().absolute()
            return f"{path.stem}:{function}", str(path.parent)
        return hook.strip(), _folder_of(module) if module else None
    if not callable(hook):
        return hook, None
    module, function = getattr(hook, "__module__", ""), getattr(hook, "__qualname__", "<")
    file = getattr(sys.modules.get(module), "__file__", None)
    if "<" in function or hasattr(hook, "__self__") or not file or not Path(file).is_file():
        raise ValueError("other processes must import it, so it should be a plain function at the top of a file")
    if module == "__main__":
        spec = sys.modules[module].__spec__
        return name_of(f"{spec.name if spec else file}:{function}")
    return name_of(f"{module}:{function}")


def load(name: str, folders: Sequence[str]) -> Callable[..., Any]:
    module, _, function = name.rpartition(":")
    _loading.active = True
    try:
        found = reduce(getattr, function.split("."), _import(module, folders)) if module else _entry_point(name)
        if inspect.iscoroutinefunction(found) or inspect.isasyncgenfunction(found):
            raise UsageError("it is async, and a hook is a plain function")
    except FAULTS as error:
        cause = str(error) if isinstance(error, UsageError | ImportError | AttributeError) else describe(error)
        raise HookError(f"The hook {name} cannot be loaded: {cause.rstrip('.')}.") from None
    finally:
        _loading.active = False
    if not callable(found):
        raise HookError(f"The hook {name} is not a function.")
    return found  # type: ignore[no-any-return]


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


def _folder_of(module: str) -> str | None:
    """None for a package that is installed, and so is found anywhere."""
    top = module.partition(".")[0]
    for folder in (Path(each).absolute() for each in ("", *sys.path)):
        if (folder / f"{top}.py").is_file() or any((folder / top).glob("*.py")):
            is_installed = "-packages" in folder.name or folder.is_relative_to(Path(os.__file__).parent)
            return None if is_installed else str(folder)
    return None


def _import(module: str, folders: Sequence[str]) -> ModuleType:
    """A lone file is read again when it has changed, and two crawls may each have a hooks.py."""
    folders = [*folders, str(Path.cwd())]
    sys.path += [folder for folder in folders if folder not in sys.path]
    importlib.invalidate_caches()
    if not (path := next((each for folder in folders if (each := Path(folder, f"{module}.py")).is_file()), None)):
        return importlib.import_module(module)
    changed_at = path.stat().st_mtime_ns
    if path not in _files or _files[path][0] != changed_at:
        made = ModuleType(f"{module}_{abs(hash(path)):x}")
        made.__file__, sys.modules[made.__name__] = str(path), made
        exec(compile(path.read_bytes(), path, "exec"), made.__dict__)  # Cached bytecode can miss a quick edit.
        _files[path] = changed_at, made
    return _files[path][1]


def _entry_point(name: str) -> Any:
    from importlib.metadata import entry_points

    for found in entry_points(group=ENTRY_POINTS, name=name):
        return found.load()
    raise UsageError(f"write it as MODULE:FUNCTION, or install a package with that entry point in {ENTRY_POINTS}")
