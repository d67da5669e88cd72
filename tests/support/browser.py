"""Headless Chromium."""

import os
import subprocess
import tempfile
from contextlib import closing, contextmanager

from crawler.net.browser_flags import DISABLE_FEATURES
from tests.support.servers import ServerError, find_program

_QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
_ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


class Chromium:
    program = debian_package = homebrew_package = "chromium"

    def load(self, url: str, *flags: str) -> str:
        """The page's DOM once its scripts have run. Nothing but loopback can be reached."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
            command = [
                self._path(),
                "--headless",
                f"--user-data-dir={profile}",
                *(f"--{flag}" for flag in _QUIET.split()),
            ]
            command += [_ONLY_LOOPBACK, DISABLE_FEATURES, "--virtual-time-budget=3000"]
            command += ["--no-sandbox"] * (os.geteuid() == 0)
            return subprocess.run(
                [*command, *flags, "--dump-dom", url], capture_output=True, text=True, timeout=90
            ).stdout

    @contextmanager
    def driven(self):
        """A Playwright browser. Nothing but loopback can be reached."""
        from playwright.sync_api import sync_playwright

        flags = [_ONLY_LOOPBACK, DISABLE_FEATURES, *(f"--{flag}" for flag in _QUIET.split())]
        with sync_playwright() as tool, closing(tool.chromium.launch(executable_path=self._path(), args=flags)) as made:
            yield made

    def _path(self) -> str:
        if not (path := find_program(self.program)):
            raise ServerError("The tests need chromium. Install it, or run `make test`.")
        return str(path)
