"""Headless Chromium."""

import os
import subprocess
import tempfile

from tests.support.servers import ServerError, find_program

_QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"


class Chromium:
    program = debian_package = homebrew_package = "chromium"

    def load(self, url: str, *flags: str) -> str:
        """The page's DOM once its scripts have run. Nothing but loopback can be reached."""
        if not (path := find_program(self.program)):
            raise ServerError("The tests need chromium. Install it, or run `make test`.")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
            command = [str(path), "--headless", f"--user-data-dir={profile}", *(f"--{flag}" for flag in _QUIET.split())]
            command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--virtual-time-budget=3000"]
            command += ["--no-sandbox"] * (os.geteuid() == 0)
            return subprocess.run(
                [*command, *flags, "--dump-dom", url], capture_output=True, text=True, timeout=90
            ).stdout
