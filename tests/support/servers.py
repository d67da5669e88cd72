"""Throwaway Postgres and Redis servers, each on a free loopback port with its data in a temporary folder.

`stop` keeps the port and the data for the next `start`. `close`, or leaving a `with` block, removes the data too.
"""

import os
import pwd
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from glob import glob
from pathlib import Path
from typing import Any, Self

HOST = "127.0.0.1"
PATIENCE = 60
VALKEY = "valkey-server"

# Debian and Homebrew keep Postgres's server programs off PATH.
FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/opt/homebrew/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/bin",
    "/usr/local/opt/postgresql*/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
)


class ServerError(RuntimeError):
    """A server is not installed, or would not start."""


def find_program(name: str) -> Path | None:
    """Look on PATH, then in the package managers' folders, newest version first."""
    folders = list(os.get_exec_path())
    for pattern in FOLDERS:
        matches = glob(pattern)  # noqa: PTH207 (Path.glob takes no absolute pattern)
        folders += sorted(matches, key=lambda folder: [int(n) for n in re.findall(r"\d+", folder)], reverse=True)
    found = shutil.which(name, path=os.pathsep.join(folders))
    return Path(found) if found else None


def free_port() -> int:
    """Below the range that clients are given, or one of them could take the port while its server restarts."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, 20_000 + secrets.randbelow(12_000)))
            return probe.getsockname()[1]


class Server(ABC):
    program: str
    debian_package: str
    homebrew_package: str
    stop_signal: signal.Signals

    def __init__(self) -> None:
        path = find_program(self.program)
        if path is None:
            install = (
                f"brew install {self.homebrew_package}"
                if sys.platform == "darwin"
                else f"sudo apt-get install {self.debian_package}"
            )
            raise ServerError(f"The tests need {self.program}. Install it with `{install}`, or run `make test`.")
        self.path = path
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"crawler-test-{self.debian_package}-"))
        self.process: subprocess.Popen[bytes] | None = None
        self._has_run = False

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> Self:
        """Return once the server takes connections."""
        if self.process is not None and self.process.poll() is None:
            return self
        self._prepare()
        log = self.folder / "server.log"
        for _ in range(5):
            if self._launch(log):
                self._has_run = True
                return self
            # A parallel test may have taken the port since we chose it. After a first run, clients know the port.
            if self._has_run or "already in use" not in log.read_text(errors="replace"):
                break
            self.port = free_port()
        raise ServerError(f"{self.debian_package} did not start:\n{log.read_text(errors='replace')}")

    def stop(self) -> None:
        process, self.process = self.process, None
        if process is None:
            return
        process.send_signal(self.stop_signal)
        process.send_signal(signal.SIGCONT)  # A test may have frozen it.
        try:
            process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _launch(self, log: Path) -> bool:
        with log.open("wb") as output:
            self.process = subprocess.Popen(self._command(), stdout=output, **self._process_options())
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            # The log, unlike a probe of the port, cannot be answered by some other server.
            if b"ready to accept connections" in log.read_bytes().lower():
                return True
            time.sleep(0.005)
        self.stop()
        return False

    def _process_options(self) -> dict[str, Any]:
        # A fixed locale keeps the log in English, and Postgres on macOS will not start without one.
        environment = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
        return {"cwd": self.folder, "env": environment, "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}

    def _prepare(self) -> None:  # noqa: B027 (optional step)
        """Make whatever must be in the folder before the server starts."""

    @abstractmethod
    def _command(self) -> list[str]: ...


class Postgres(Server):
    program = "initdb"
    debian_package = "postgresql"
    homebrew_package = "postgresql@17"
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    @property
    def url(self) -> str:
        return self._url_of("postgres")

    def create_database(self, copy_of: str = "template1") -> str:
        """Make a database and return its URL. It is empty, unless it is to be a copy of the one with another URL."""
        name = f"test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {copy_of.rpartition('/')[2]}")
        return self._url_of(name)

    def drop_database(self, url: str) -> None:
        self._execute(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} WITH (FORCE)")

    def _url_of(self, database: str) -> str:
        return f"postgresql://postgres@{HOST}:{self.port}/{database}"

    def _execute(self, statement: str) -> None:
        import psycopg2  # Imported late, so that finding the programs needs only the standard library.

        with closing(psycopg2.connect(self.url)) as connection:
            connection.autocommit = True
            connection.cursor().execute(statement)

    def _process_options(self) -> dict[str, Any]:
        options = super()._process_options()
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        return options

    def _prepare(self) -> None:
        data = self.folder / "data"
        if data.exists():
            return
        options = self._process_options()
        if "user" in options:
            os.chown(self.folder, options["user"], options["group"])
        command = [
            self.path,
            "-D",
            data,
            "-U",
            "postgres",
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ]
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, **options)
        if result.returncode:
            raise ServerError(f"initdb failed:\n{result.stdout}")

    def _command(self) -> list[str]:
        settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "fsync": "off",
            "full_page_writes": "off",
        }
        # The server beside initdb is sure to be of the same version.
        postgres = self.path.resolve().with_name("postgres")
        return [str(postgres), "-D", str(self.folder / "data"), *(f"--{k}={v}" for k, v in settings.items())]


class Redis(Server):
    """Valkey where that is installed, unless `program` says which. `arguments` go on the server's command line."""

    program = "redis-server"
    debian_package = "redis-server"
    homebrew_package = "redis"
    stop_signal = signal.SIGTERM

    def __init__(self, *arguments: object, program: str | None = None) -> None:
        if program:
            self.program = program
        elif find_program(VALKEY):
            self.program = VALKEY
        super().__init__()
        self.arguments = [str(argument) for argument in arguments]

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}/0"

    def _command(self) -> list[str]:
        # With any save point Redis saves as it stops. This one is too far off to be reached sooner.
        return [str(self.path), "--bind", HOST, "--port", str(self.port), "--save", "86400", "1", *self.arguments]


class TlsRedis(Redis):
    """Speaks only TLS, with the key and the certificate that are in one PEM file."""

    def __init__(self, pem: Path, *arguments: object, program: str | None = None) -> None:
        tls = ("--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no")
        super().__init__(*tls, *arguments, program=program)

    @property
    def url(self) -> str:
        return f"rediss://{HOST}:{self.port}/0"

    def _command(self) -> list[str]:
        return [*super()._command(), "--port", "0", "--tls-port", str(self.port)]
