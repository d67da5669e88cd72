"""A last resort for a parser that hangs."""

import faulthandler


def watchdog(seconds: float | None) -> None:
    """End this process unless called again in time, even if it is stuck in C code."""
    if seconds is None:
        faulthandler.cancel_dump_traceback_later()
    else:
        faulthandler.dump_traceback_later(seconds, exit=True, file=2)
