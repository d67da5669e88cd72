"""What a user sees of a run's progress, on a terminal and elsewhere."""

import os
import pty
import re
import signal
import subprocess
import sys
import termios

from tests.support.site import tree

COLUMNS = 60
ROWS = 24
PROGRESS = r"\d+ discovered, \d+ queued, \d+ fetching, \d+ done, 0 failed, [\d.]+ pages/s, held by .*rate"
DRAW = "from crawler.ui.terminal.live_text import LiveText\ntext = LiveText()\n"


class Terminal:
    """Runs a command with its standard error on a terminal, and plays what it writes on a model of the screen."""

    def __init__(self, laptop, *command, term="xterm"):
        self._screen, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (ROWS, COLUMNS))
        environment = {"PATH": laptop.environment["PATH"], "TERM": term, "PYTHONUTF8": "1"}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": terminal}
        self.process = subprocess.Popen(command, cwd=laptop.folder, env=environment, **streams)
        os.close(terminal)

        self.written = b""
        self.lines = []
        self.frames = []  # Each block of lines that was erased.
        self.has_cursor = True

    def read_until(self, text):
        while text.encode() not in self.written:
            self.written += os.read(self._screen, 4096)

    def finish(self):
        """Gives the exit status."""
        try:
            while chunk := os.read(self._screen, 4096):
                self.written += chunk
        except OSError:  # How Linux says that the other end has closed.
            pass
        os.close(self._screen)
        self._play()
        assert self.process.communicate()[0] == b""
        return self.process.returncode

    def _play(self):
        lines = [""]
        erased = []
        for token in re.findall(r"\x1b\[[?\d]*\w|\r?\n|\r|[^\x1b\r\n]+|\x1b", self.written.decode()):
            if token == "\x1b[2K":
                erased.insert(0, lines[-1])
                lines[-1] = ""
            elif token == "\x1b[1A":
                assert lines.pop() == ""
            elif token in ("\x1b[?25l", "\x1b[?25h"):
                self.has_cursor = token.endswith("h")
            elif token.endswith("\n"):
                lines.append("")
            elif token != "\r":
                assert token.isprintable(), token
                lines[-1] += token
                if erased:
                    self.frames.append(erased)
                    erased = []
        self.lines = [line for line in lines if line]


def test_progress_fits_the_terminal_names_the_limit_and_makes_way_for_the_summary(laptop, serve):
    terminal = Terminal(laptop, "crawler", "crawl", serve(tree(35)).url)

    assert terminal.finish() == 0
    assert max(len(line) for frame in terminal.frames for line in frame) <= COLUMNS
    assert any(re.match(PROGRESS, " ".join(" ".join(frame).split())) for frame in terminal.frames), terminal.frames
    assert " run 1 of " in terminal.lines[0]
    assert ": complete" in terminal.lines[1]


def test_ctrl_c_erases_the_progress_and_says_how_to_go_on(laptop, serve):
    terminal = Terminal(laptop, "crawler", "crawl", serve(tree(1500)).url, "--name", "slow")
    terminal.read_until("pages/s")

    terminal.process.send_signal(signal.SIGINT)

    assert terminal.finish() == 130
    assert terminal.lines[1:] == ["Stopped. Nothing is lost. To go on: crawler resume slow"]
    assert terminal.has_cursor


def test_a_site_s_text_stays_text(laptop):
    line = "[bold]a[/bold] [/oops] :smile: \x1b[2J\x07\x9b"
    terminal = Terminal(laptop, sys.executable, "-c", f"{DRAW}text.draw([{line!r}])")

    assert terminal.finish() == 0
    assert terminal.lines == [r"[bold]a[/bold] [/oops] :smile: \x1b[2J\x07\x9b"]
    assert terminal.has_cursor  # Though the program ended without erasing.


def test_text_that_is_taller_than_the_screen_is_cut_and_erased_whole(laptop):
    code = f"{DRAW}for _ in range(2): text.draw(['line'] * 99); text.erase(); print('kept', file=sys.stderr)"
    terminal = Terminal(laptop, sys.executable, "-c", f"import sys\n{code}")

    assert terminal.finish() == 0
    assert terminal.written.count(b"line") <= 2 * ROWS
    assert terminal.lines == ["kept", "kept"]


def test_nothing_is_drawn_on_a_terminal_that_cannot_move_its_cursor(laptop):
    assert Terminal(laptop, sys.executable, "-c", f"{DRAW}assert not text.can_draw", term="dumb").finish() == 0


def test_without_a_terminal_rich_is_not_loaded_even_if_colour_is_forced(laptop):
    code = f"import sys\n{DRAW}text.erase()\nprint(text.can_draw, 'rich' in sys.modules)"

    assert laptop.python(code, FORCE_COLOR="1").stdout == "False False\n"
