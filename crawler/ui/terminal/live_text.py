"""Text that is redrawn in place on a terminal. Rich draws it, and is imported only once there is one to draw on."""

import sys
from functools import cached_property
from typing import TYPE_CHECKING

from crawler.ui.terminal.output import safe

if TYPE_CHECKING:
    from rich.console import Console
    from rich.live import Live


class LiveText:
    """Some lines at the foot of standard error, which each `draw` replaces."""

    def __init__(self) -> None:
        self._live: Live | None = None

    @property
    def can_draw(self) -> bool:
        """Whether standard error is a terminal whose cursor can be moved."""
        return sys.stderr.isatty() and self._console.is_interactive

    def draw(self, lines: list[str]) -> None:
        from rich.live import Live
        from rich.text import Text

        if self._live is None:
            self._live = Live(
                console=self._console,
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            self._console.show_cursor()  # Rich hides it, and Ctrl-Z or a kill would leave the shell without one.

        # The lines may quote a site. In a Text, Rich looks for no markup and no emoji codes.
        self._live.update(Text(safe("\n".join(lines))), refresh=True)

    def erase(self) -> None:
        if self._live is not None:
            self._live.update("")  # Rich draws once more as it stops, in full even if that overflows the screen.
            self._live.stop()
            self._live = None

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(stderr=True, color_system=None)
