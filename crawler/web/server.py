"""Run the application under uvicorn, in one process or several."""

import logging
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
import uvicorn

from crawler.core.errors import CrawlerError
from crawler.core.logs import use_chosen_format
from crawler.core.processes import allow_many_sockets, python_calling, tune_memory
from crawler.store.base import open_store
from crawler.ui.server import keys
from crawler.ui.server.config import Config
from crawler.web.request_guard import BoundedProtocol

_HANDOVER = "_CRAWLER_SERVER"  # It holds the key, which a command line would show to everyone.
_SAFE_KEY = 16


def run(config: Config, port: int, processes: int, say: Callable[[str], None]) -> None:
    if store := config.settings.store_url:
        open_store(store)  # A mistake in it should stop the command, not be tried again for ever.
    with _bound(config.host, port) as probe:
        port = probe.getsockname()[1]
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.host, config.host)
    url = f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
    note = None
    if not config.has_given_key:
        config, note = _with_own_key(config)
    say(f"Search is at {url}/ and the dashboard at {url}/dashboard")
    if note:
        say(note)
        say(f"To sign in, open {url}/sign-in?token={config.link_token}")
    elif len(config.key) < _SAFE_KEY:
        say(f"CRAWLER_API_KEY could be guessed. Use at least {_SAFE_KEY} random characters.")
    allow_many_sockets()
    if processes == 1:
        _serve(config, port, None)
        return
    with tempfile.TemporaryDirectory() as metrics:
        handover = msgspec.json.encode((config, port, os.getpid())).decode()
        _supervise(processes, os.environ | {_HANDOVER: handover, "PROMETHEUS_MULTIPROC_DIR": metrics})


def serve_for_parent() -> None:
    with suppress(KeyboardInterrupt):
        _serve(*msgspec.json.decode(os.environ.pop(_HANDOVER), type=tuple[Config, int, int]))


def _with_own_key(config: Config) -> tuple[Config, str]:
    """And what to tell the operator of it."""
    path = keys.key_file(config.settings)
    try:
        key = keys.kept_key(config.settings)
    except keys.NotKeptError as error:
        return config, f"No API key can be kept in {path}: {error}. To use the API, set CRAWLER_API_KEY."
    return msgspec.structs.replace(config, key=key), f"The API key is in {path}"


def _supervise(count: int, environment: dict[str, str]) -> None:
    """uvicorn's own processes share one socket, and whichever is awake takes a whole burst of connections."""

    def spawn() -> subprocess.Popen[bytes]:
        return subprocess.Popen(python_calling(__name__, serve_for_parent.__name__), env=environment)

    children, deaths = [spawn() for _ in range(count)], list[float]()
    try:
        while len(deaths) <= 3 * count:
            time.sleep(0.5)
            deaths = [at for at in deaths if at > time.monotonic() - 60]
            for number in [number for number, child in enumerate(children) if child.poll() is not None]:
                children[number] = spawn()
                deaths.append(time.monotonic())
        raise CrawlerError("The server's processes keep dying.")
    finally:
        for child in children:
            child.terminate()
        for child in children:
            child.wait()


def _serve(config: Config, port: int, parent: int | None) -> None:
    from crawler.web.application import create_app

    def end_with_parent() -> None:
        if parent and parent != os.getppid():
            os.kill(os.getpid(), signal.SIGTERM)

    logging.basicConfig(format="crawler: %(message)s")
    use_chosen_format(logging.getLogger())
    settings = uvicorn.Config(
        create_app(config, end_with_parent),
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
    tune_memory()
    with _bound(config.host, port, is_shared=parent is not None) as listener:
        uvicorn.Server(settings).run([listener])


def _bound(host: str, port: int, *, is_shared: bool = False) -> socket.socket:
    """Linux deals connections out among the sockets that share a port."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, is_shared)
        listener.bind((host, port))
    except (OSError, TypeError) as error:
        listener.close()
        cause = getattr(error, "strerror", None) or error
        raise CrawlerError(f"Cannot listen on {host} port {port}: {cause}. Choose another --port or --host.") from None
    return listener
