"""Scale the Compose services `fetch` and `parse` to the backlog."""

import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from typing import NoReturn

from crawler.core.errors import CrawlerError, UnavailableError, UsageError
from crawler.core.settings import Settings
from crawler.features.autoscale.scaler import Scaler
from crawler.models import backlog
from crawler.models.schema import open_database


def autoscale(
    each: dict[str, int], least: int, most: int, interval: float, calm: float, report: Callable[[str], None]
) -> NoReturn:
    """`each` is the backlog that one container of a queue is to take."""
    settings = Settings.load()
    if not settings.database_url:
        raise UsageError(
            "Set CRAWLER_DATABASE_URL to the cluster's Postgres. `docker compose run --rm backends` prints it."
        )
    if least > most:
        raise UsageError(f"--min {least} is more than --max {most}.")
    scalers, applied = {queue: Scaler(share, least, most, calm) for queue, share in each.items()}, dict[str, int]()
    with closing(open_database(settings)) as database:
        while True:
            try:
                figures = database.read(backlog.figures)
                wanted = {queue: scaler.wanted(figures[queue], time.monotonic()) for queue, scaler in scalers.items()}
                if wanted != applied:
                    _scale(wanted)
                    report(
                        ", ".join(f"{queue}: {wanted[queue]} for a backlog of {figures[queue]:,}" for queue in wanted)
                    )
                    applied = wanted
            except UnavailableError as error:
                if not applied:  # A fault at the start is a mistake in the set-up. A later one may pass.
                    raise
                report(str(error))
            time.sleep(interval)


def _scale(wanted: dict[str, int]) -> None:
    counts = [word for queue, count in wanted.items() for word in ("--scale", f"{queue}={count}")]
    command = ["docker", "compose", "up", "--detach", "--no-deps", "--no-recreate", *counts, *wanted]
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise CrawlerError(f"Cannot run docker: {error.strerror}. Install Docker with Compose.") from None
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2].rstrip(".")
        raise UnavailableError(f"`docker compose up` failed: {cause}. Run this beside docker-compose.yml.")
