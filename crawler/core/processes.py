"""Starting a process, and its limits."""

import gc
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def python_calling(module: str, function: str, *arguments: object) -> list[str]:
    """A fresh interpreter on this same copy of the package. -P keeps a stray crawler.py from being taken for it."""
    code = f"import sys; sys.path.append(sys.argv[1]); from {module} import {function}; {function}(*sys.argv[2:])"
    return [sys.executable, "-P", "-c", code, str(Path(__file__).parents[2]), *map(str, arguments)]


@contextmanager
def signals_blocked() -> Iterator[None]:
    """A child started meanwhile inherits the mask, so a signal to the whole group reaches only its parent."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10240 if hard < 0 else min(hard, 65536)), hard))


def tune_memory() -> None:
    """For a process that has loaded its code, and will now make many short-lived objects and next to no cycles."""
    import ctypes

    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    # glibc would hand each page's memory back to the kernel, and take it again for the next page.
    with suppress(AttributeError, OSError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 16_000_000)
        mallopt(_M_MMAP_THRESHOLD, 4_000_000)
