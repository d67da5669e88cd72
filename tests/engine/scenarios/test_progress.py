"""Live progress on a terminal."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

from tests.support.deployment import wait_until
from tests.support.site import tree

COLUMNS = 60


def test_progress_fits_the_terminal_names_the_limit_and_makes_way_for_the_summary(laptop, serve):
    site = serve(tree(35))
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, COLUMNS))
    environment = {name: value for name, value in laptop.environment.items() if name != "COLUMNS"}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": terminal}

    shown = b""
    with subprocess.Popen(["crawler", "crawl", site.url], cwd=laptop.folder, env=environment, **streams) as command:
        os.close(terminal)
        with suppress(OSError):  # How Linux says that the other end has closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert (command.stdout.read(), command.wait()) == (b"", 0)

    *drawn, summary = re.split(r"\r(?:\x1b\[A)*\x1b\[J", shown.decode().partition("\r\n")[2])
    assert max(len(line) for frame in drawn for line in frame.split("\r\n")) < COLUMNS
    line = r"\d+ discovered, \d+ queued, \d+ fetching, \d+ done, 0 failed, [\d.]+ pages/s, held by .*rate"
    assert any(re.match(line, " ".join(frame.split())) for frame in drawn), drawn
    assert ": complete" in summary.splitlines()[0]


def test_status_names_the_rate_whenever_it_is_the_limit(laptop, serve):
    site = serve(tree(1500))
    laptop.spawn("crawler", "crawl", site.url)
    wait_until(lambda: len(site.paths) >= 20, "some pages")
    code = "import crawler, time\nfor _ in range(15): time.sleep(0.15); print(len(crawler.status()['waiting']), end='')"

    assert laptop.python(code).stdout == "1" * 15
