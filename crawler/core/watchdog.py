"""A last resort for a parser that hangs."""

import faulthandler

_STDERR = 2  # As a descriptor, because Celery replaces `sys.stderr` with an object that has none.


def watchdog(seconds: float | None) -> None:
    """End this process unless called again in time, even if it is stuck in C code. None turns that off."""
    if seconds is None:
        faulthandler.cancel_dump_traceback_later()
    else:
        faulthandler.dump_traceback_later(seconds, exit=True, file=_STDERR)
