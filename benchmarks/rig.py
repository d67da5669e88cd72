"""Servers and commands for a benchmark."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CRAWLER = str(Path(sys.executable).with_name("crawler"))
MANUALS = {
    "postgresql-doc-15": Path("/usr/share/doc/postgresql-doc-15/html"),
    "python3.11-doc": Path("/usr/share/doc/python3.11/html"),
    "sqlite3-doc": Path("/usr/share/doc/sqlite3"),
}


def require(*programs: str, manuals: bool = False) -> None:
    """Also keeps the benchmark away from any cluster or proxy that the environment names."""
    missing = [program for program in programs if not shutil.which(program)]
    missing += [package for package, folder in MANUALS.items() if manuals and not (folder / "index.html").exists()]
    if missing:
        sys.exit(f"This benchmark needs these Debian packages: {' '.join(missing)}")
    for name in [name for name in os.environ if name.startswith("CRAWLER_") or name.lower().endswith("_proxy")]:
        del os.environ[name]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def listening(command: list[str], port: int) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            while not _answers(port):
                if server.poll() is not None:
                    sys.exit(f"{' '.join(command)} did not start.")
                time.sleep(0.05)
            yield server
        finally:
            server.terminate()


@contextmanager
def nginx(root: Path, work: Path, hosts: int = 1, settings: str = "") -> Iterator[list[str]]:
    """Each host is a port. The log, in `work`, has each request's time, port, path, status and bytes."""
    ports, config = set[int](), work / "nginx.conf"
    while len(ports) < hosts:
        ports.add(free_port())
    temporary = " ".join(f"{each}_temp_path {work};" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    listen = " ".join(f"listen 127.0.0.1:{port};" for port in ports)
    config.write_text(
        f"daemon off; master_process off; pid {work}/nginx.pid; events {{}} http {{ {temporary} "
        f"log_format brief '$msec $server_port $uri $status $bytes_sent'; access_log {work}/access.log brief; "
        f"types {{ text/html html; }} default_type application/zip; server {{ {listen} root {root}; {settings} }} }}"
    )
    with listening(["nginx", "-e", "stderr", "-c", str(config)], max(ports)):
        yield [f"http://127.0.0.1:{port}/" for port in sorted(ports)]


def take_log(work: Path) -> list[list[str]]:
    lines = (work / "access.log").read_text().splitlines()
    (work / "access.log").write_text("")
    return [line.split() for line in lines]


def crawl(url: str, name: str, data: Path, *options: str) -> dict[str, Any]:
    """The final status, with the whole command's time as `wall`."""
    command = [CRAWLER, "crawl", url, "--name", name, "--data", str(data), "--rate", "0", "--host-concurrency", "8"]
    began = time.perf_counter()
    result = subprocess.run([*command, "--json", *options], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return {**json.loads(result.stdout), "wall": time.perf_counter() - began}


def family(pid: int) -> list[int]:
    children = (path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for some in children for child in some for each in family(int(child)))]


def peak_megabytes(pid: int) -> float:
    """The peak resident size of the largest among a process and its children."""
    statuses = (Path(f"/proc/{each}/status").read_text() for each in family(pid))
    return max(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    """Of a process and its children."""
    stats = (Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split() for each in family(pid))
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
