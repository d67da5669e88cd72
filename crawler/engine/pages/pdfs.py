"""Read a PDF in a process of its own, so that one which crashes, hangs or swells costs only itself."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from msgspec import msgpack

from crawler.core.processes import python_command, signals_blocked
from crawler.core.quantities import show_size
from crawler.core.records import Pdf

_MAX_SECONDS = 300
_MAX_MEMORY = 1_000_000_000
_SECONDS_PER_TICK = 1


def read_in_subprocess(body: bytes, tick: Callable[[], object]) -> Pdf:
    """Read a PDF, and call `tick` about once a second meanwhile."""
    with tempfile.TemporaryFile() as source:
        source.write(body)
        source.seek(0)
        with _start_reader(source) as reader:
            try:
                return _wait_for(reader, tick)
            finally:
                reader.kill()


def _start_reader(source: IO[bytes]) -> subprocess.Popen[bytes]:
    command = python_command("crawler.engine.pages.pdfs", "main")
    with signals_blocked():  # Ctrl-C to a worker's group must not be taken for a PDF that crashes.
        return subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def _wait_for(reader: subprocess.Popen[bytes], tick: Callable[[], object]) -> Pdf:
    deadline = time.monotonic() + _MAX_SECONDS
    while time.monotonic() < deadline:
        try:
            output, _ = reader.communicate(timeout=_SECONDS_PER_TICK)
        except subprocess.TimeoutExpired:
            tick()
            continue
        if reader.returncode:
            cause = f"reading it crashed, or took more than {show_size(_MAX_MEMORY)} of memory"
            return Pdf(fault=("pdf_broken", cause))
        return msgpack.decode(output, type=Pdf)
    return Pdf(fault=("pdf_broken", f"reading it took more than {_MAX_SECONDS} s"))


def main() -> None:
    """The reader's process: a PDF comes on standard input, and the result goes to standard output."""
    from crawler.extract.pdf import read_pdf

    _set_limit(resource.RLIMIT_AS, _MAX_MEMORY)
    _set_limit(resource.RLIMIT_CPU, _MAX_SECONDS)  # This ends it even if its parent has been killed.
    _set_limit(resource.RLIMIT_CORE, limit=0)

    pdf = read_pdf(sys.stdin.buffer.read())
    sys.stdout.buffer.write(msgpack.encode(pdf))


def _set_limit(kind: int, limit: int) -> None:
    with suppress(ValueError, OSError):  # macOS has no limit on memory.
        resource.setrlimit(kind, (limit, limit))
