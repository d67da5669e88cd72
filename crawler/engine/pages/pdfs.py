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

from crawler.core.processes import python_calling, signals_blocked
from crawler.core.quantities import show_size
from crawler.core.records import Pdf

_SECONDS, _MEMORY = 300, 1_000_000_000


def read_apart(body: bytes, tick: Callable[[], object]) -> Pdf:
    with tempfile.TemporaryFile() as source:
        source.write(body)
        source.seek(0)
        with _start_reader(source) as reader:
            try:
                deadline = time.monotonic() + _SECONDS
                while time.monotonic() < deadline:
                    with suppress(subprocess.TimeoutExpired):
                        output = reader.communicate(timeout=1)[0]
                        if reader.returncode:
                            cause = f"reading it crashed, or took more than {show_size(_MEMORY)} of memory"
                            return Pdf(fault=("pdf_broken", cause))
                        return msgpack.decode(output, type=Pdf)
                    tick()
            finally:
                reader.kill()
    return Pdf(fault=("pdf_broken", f"reading it took more than {_SECONDS} s"))


def _start_reader(source: IO[bytes]) -> subprocess.Popen[bytes]:
    """Ctrl-C to a worker's group must not be taken for a PDF that crashes."""
    command = python_calling("crawler.engine.pages.pdfs", "main")
    with signals_blocked():
        return subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def main() -> None:
    from crawler.extract.pdf import read_pdf

    # The limit on time ends it even if its parent has been killed.
    for kind, most in ((resource.RLIMIT_AS, _MEMORY), (resource.RLIMIT_CPU, _SECONDS), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError, OSError):  # macOS has no limit on memory.
            resource.setrlimit(kind, (most, most))
    sys.stdout.buffer.write(msgpack.encode(read_pdf(sys.stdin.buffer.read())))
