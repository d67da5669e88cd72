"""Starting a process, and its limits."""

import resource
import sys
from contextlib import suppress
from pathlib import Path


def python_calling(module: str, function: str, *arguments: object) -> list[str]:
    """A fresh interpreter on this same copy of the package. -P keeps a stray crawler.py from being taken for it."""
    code = f"import sys; sys.path.append(sys.argv[1]); from {module} import {function}; {function}(*sys.argv[2:])"
    return [sys.executable, "-P", "-c", code, str(Path(__file__).parents[2]), *map(str, arguments)]


def allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10240 if hard < 0 else min(hard, 65536)), hard))
