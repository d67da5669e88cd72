"""Run the application under uvicorn, in one process or several."""

import logging
import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import partial

import msgspec
import uvicorn

from crawler.core.errors import CrawlerError
from crawler.core.logs import use_chosen_format
from crawler.core.processes import allow_many_sockets, python_command, tune_memory
from crawler.store.base import open_store
from crawler.ui.server import keys
from crawler.ui.server.config import Config
from crawler.ui.terminal.output import say
from crawler.web.request_guard import BoundedProtocol

_CHILD_VARIABLE = "_CRAWLER_SERVER"  # It holds the key, which a command line would show to everyone.
_SHORTEST_SAFE_KEY = 16
_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}

_CHECK_SECONDS = 0.5
_MOST_DEATHS_EACH = 3  # On average for each process, within the window.
_DEATH_WINDOW_SECONDS = 60


class _ChildSettings(msgspec.Struct):
    config: Config
    port: int
    parent_pid: int


def run(config: Config, *, port: int, processes: int) -> None:
    """Say where the server is and how to sign in, and serve until it is stopped. Port 0 takes any free one."""
    store_url = config.settings.store_url
    if store_url:
        open_store(store_url)  # A mistake in it should stop the command, not be tried again for ever.
    with _bind(config.host, port) as probe:
        port = probe.getsockname()[1]

    url = _url_of(config.host, port)
    config, key_notes = _settle_key(config, url)
    say(f"Search is at {url}/ and the dashboard at {url}/dashboard", *key_notes)

    allow_many_sockets()
    if processes == 1:
        _serve(config, port, parent_pid=None)
        return

    child_settings = msgspec.json.encode(_ChildSettings(config, port, os.getpid())).decode()
    with tempfile.TemporaryDirectory() as metrics_folder:
        variables = {_CHILD_VARIABLE: child_settings, "PROMETHEUS_MULTIPROC_DIR": metrics_folder}
        _supervise(processes, os.environ | variables)


def serve_for_parent() -> None:
    """The entry point of each process of a server that has several."""
    with suppress(KeyboardInterrupt):
        child = msgspec.json.decode(os.environ.pop(_CHILD_VARIABLE), type=_ChildSettings)
        _serve(child.config, child.port, parent_pid=child.parent_pid)


def _url_of(host: str, port: int) -> str:
    """Where a browser on this machine finds the server."""
    host = _LOOPBACK_OF_WILDCARD.get(host, host)
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def _settle_key(config: Config, url: str) -> tuple[Config, list[str]]:
    """The config with the key to use, which is the data folder's unless one was given, and what to say of it."""
    if config.has_given_key:
        if len(config.key) < _SHORTEST_SAFE_KEY:
            return config, [f"CRAWLER_API_KEY could be guessed. Use at least {_SHORTEST_SAFE_KEY} random characters."]
        return config, []

    path = keys.key_file(config.settings)
    try:
        config = msgspec.structs.replace(config, key=keys.kept_key(config.settings))
        note = f"The API key is in {path}"
    except keys.NotKeptError as error:
        note = f"No API key can be kept in {path}: {error}. To use the API, set CRAWLER_API_KEY."
    return config, [note, f"To sign in, open {url}/sign-in?token={config.link_token}"]


def _supervise(count: int, environment: dict[str, str]) -> None:
    """Keep `count` processes up, each with a socket of its own.

    uvicorn's own processes share one socket, and whichever is awake takes a whole burst of connections.
    """

    def spawn() -> subprocess.Popen[bytes]:
        return subprocess.Popen(python_command(__name__, serve_for_parent.__name__), env=environment)

    children = [spawn() for _ in range(count)]
    death_times: list[float] = []
    try:
        while len(death_times) <= _MOST_DEATHS_EACH * count:
            time.sleep(_CHECK_SECONDS)
            window_start = time.monotonic() - _DEATH_WINDOW_SECONDS
            death_times = [died_at for died_at in death_times if died_at > window_start]
            for index, child in enumerate(children):
                if child.poll() is not None:
                    children[index] = spawn()
                    death_times.append(time.monotonic())
        raise CrawlerError("The server's processes keep dying.")
    finally:
        for child in children:
            child.terminate()
        for child in children:
            child.wait()


def _serve(config: Config, port: int, *, parent_pid: int | None) -> None:
    from crawler.web.application import create_app

    logging.basicConfig(format="crawler: %(message)s")
    use_chosen_format(logging.getLogger())

    on_poll = partial(_end_if_orphaned, parent_pid) if parent_pid else None
    uvicorn_config = uvicorn.Config(
        create_app(config, on_poll),
        http=BoundedProtocol,
        ws="none",
        forwarded_allow_ips="*",  # A proxy may be anywhere. Only the scheme is used, for the client's own links.
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        backlog=4096,
        timeout_graceful_shutdown=5,
    )
    tune_memory()
    with _bind(config.host, port, is_shared=parent_pid is not None) as listener:
        uvicorn.Server(uvicorn_config).run([listener])


def _end_if_orphaned(parent_pid: int) -> None:
    if os.getppid() != parent_pid:
        os.kill(os.getpid(), signal.SIGTERM)


def _bind(host: str, port: int, *, is_shared: bool = False) -> socket.socket:
    """A socket bound to the port. Linux deals connections out among those that share one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, is_shared)
        listener.bind((host, port))
    except (OSError, TypeError) as error:
        listener.close()
        cause = getattr(error, "strerror", None) or error
        raise CrawlerError(f"Cannot listen on {host} port {port}: {cause}. Choose another --port or --host.") from None
    return listener
