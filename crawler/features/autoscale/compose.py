"""Scale the Compose services `fetch` and `parse` to the backlog."""

import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import NoReturn

from crawler.core.errors import CrawlerError, UnavailableError, UsageError
from crawler.core.settings import Settings
from crawler.features.autoscale.scaler import Scaler
from crawler.models import backlog
from crawler.models.schema import open_database


def autoscale(
    backlog_per_container: Mapping[str, int],
    *,
    least: int,
    most: int,
    interval: float,
    calm: float,
    report: Callable[[str], None],
) -> NoReturn:
    """Every `interval` seconds, scale the service of each queue in `backlog_per_container`, and `report` any change."""
    settings = Settings.load()
    if not settings.database_url:
        raise UsageError(
            "Set CRAWLER_DATABASE_URL to the cluster's Postgres. `docker compose run --rm backends` prints it."
        )
    if least > most:
        raise UsageError(f"--min {least} is more than --max {most}.")

    scalers = {
        queue: Scaler(backlog_per_container=share, least=least, most=most, calm=calm)
        for queue, share in backlog_per_container.items()
    }
    applied: dict[str, int] = {}
    with closing(open_database(settings)) as database:
        while True:
            try:
                backlogs = database.read(backlog.figures)
                wanted = {queue: scaler.wanted(backlogs[queue], time.monotonic()) for queue, scaler in scalers.items()}
                if wanted != applied:
                    _scale(wanted)
                    report(_describe(wanted, backlogs))
                    applied = wanted
            except UnavailableError as error:
                if not applied:  # A fault at the start is a mistake in the set-up. A later one may pass.
                    raise
                report(str(error))
            time.sleep(interval)


def _describe(containers: Mapping[str, int], backlogs: Mapping[str, int]) -> str:
    return ", ".join(f"{queue}: {count} for a backlog of {backlogs[queue]:,}" for queue, count in containers.items())


def _scale(containers: Mapping[str, int]) -> None:
    command = ["docker", "compose", "up", "--detach", "--no-deps", "--no-recreate"]
    for service, count in containers.items():
        command += ["--scale", f"{service}={count}"]
    command += containers.keys()

    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise CrawlerError(f"Cannot run docker: {error.strerror}. Install Docker with Compose.") from None
    if result.returncode:
        last_line = result.stderr.strip().split("\n")[-1]
        cause = last_line.rstrip(".")
        raise UnavailableError(f"`docker compose up` failed: {cause}. Run this beside docker-compose.yml.")
