"""Run `crawler` in a fork of a process that has loaded it already, since loading is most of a short command's time.

The docs' examples and every test that spawns or signals the command still start a fresh interpreter.
"""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, "crawler.cli.main", "crawler.api.follow", "crawler.features.exports.api"])
_STREAMS = ("stdin", "stdout", "stderr")


def run_forked(command, *, cwd, env, input, timeout):
    """Gives what `subprocess.run` would."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stdin").write_text(input)
        process = _forks.Process(target=_become, args=(command, cwd, env, folder))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            process.join()
            raise subprocess.TimeoutExpired(command, timeout)
        stdout = (folder / "stdout").read_text()
        stderr = (folder / "stderr").read_text()
        return subprocess.CompletedProcess(command, process.exitcode, stdout, stderr)


def _become(command, cwd, env, folder):
    from crawler.__main__ import main

    for descriptor, name in enumerate(_STREAMS):
        os.dup2(os.open(folder / name, os.O_RDWR | os.O_CREAT | os.O_APPEND), descriptor)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115  multiprocessing has replaced it.
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = command
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # multiprocessing would leave without them.
