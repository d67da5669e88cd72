"""Run the application under uvicorn, in one process or several."""

import gc
import logging
import os
import signal
import socket
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import msgspec
import uvicorn

from crawler.core.errors import CrawlerError
from crawler.core.logs import use_chosen_format
from crawler.core.processes import allow_many_sockets
from crawler.store.base import open_store
from crawler.web.config import Config, is_loopback
from crawler.web.gate import BoundedProtocol

if TYPE_CHECKING:
    from fastapi import FastAPI

_HANDOVER = "_CRAWLER_SERVER"  # uvicorn's processes start afresh, and inherit only the environment.
_SAFE_KEY = 16


def run(config: Config, port: int, processes: int, say: Callable[[str], None]) -> None:
    if store := config.settings.store_url:
        open_store(store)  # A mistake in it should stop the command, not be tried again for ever.
    port = _free_port(config.host, port)
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.host, config.host)
    url = f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
    say(f"Search is at {url}/ and the dashboard at {url}/dashboard")
    if not config.key and is_loopback(config.host):
        say("With no CRAWLER_API_KEY set, anyone on this machine can use the dashboard. Set one before adding a proxy.")
    elif not config.key:
        say("With no CRAWLER_API_KEY set, only public search is served on this address.")
    elif len(config.key) < _SAFE_KEY:
        say(f"CRAWLER_API_KEY could be guessed. Use at least {_SAFE_KEY} random characters.")
    allow_many_sockets()
    os.environ[_HANDOVER] = msgspec.json.encode((config, os.getpid())).decode()
    with ExitStack() as stack:
        if processes > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        uvicorn.run(
            f"{__name__}:{application.__name__}",
            factory=True,
            host=config.host,
            port=port,
            workers=processes,
            http=BoundedProtocol,
            ws="none",
            forwarded_allow_ips="*",  # A proxy may be anywhere. Only the scheme is used, for the asker's own links.
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            backlog=4096,
            timeout_graceful_shutdown=5,
        )


def application() -> "FastAPI":
    from crawler.web.application import create_app

    logging.basicConfig(format="crawler: %(message)s")
    use_chosen_format(logging.getLogger())
    config, parent = msgspec.json.decode(os.environ[_HANDOVER], type=tuple[Config, int])

    def end_with_parent() -> None:
        if parent not in (os.getpid(), os.getppid()):
            os.kill(os.getpid(), signal.SIGTERM)

    app = create_app(config, end_with_parent)
    gc.freeze()
    gc.set_threshold(20_000)  # A search makes many short-lived objects and next to no cycles.
    return app


def _free_port(host: str, port: int) -> int:
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
            return int(probe.getsockname()[1])
    except (OSError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CrawlerError(f"Cannot listen on {host} port {port}: {cause}. Choose another --port or --host.") from None
