"""The figures behind the dashboard's plots and the server's metrics."""

from collections.abc import Sequence
from contextlib import closing

from typing_extensions import TypedDict

from crawler.api.lookup import Data, has_database, open_crawl
from crawler.core.settings import Settings
from crawler.core.states import Stage
from crawler.core.times import iso_time
from crawler.models import backlog, overview, samples
from crawler.models.schema import open_database
from crawler.rules.rates import recent_rate

_RATE_SAMPLES = 26  # How many samples, up to and with its own, a sample's rate is worked out from.


class Sample(TypedDict):
    """A run's counts after some seconds of running."""

    seconds: float
    finished: int
    queued: int
    pages_per_second: float


class FailedAttempt(TypedDict):
    """A request that gave no usable answer."""

    url: str
    at: str | None
    reason: str
    detail: str | None


class RunProgress(TypedDict):
    """A run's counts over time, and its latest failed attempts."""

    samples: list[Sample]
    failures: list[FailedAttempt]


def run_progress(name: str, *, data: Data = None) -> RunProgress:
    """The progress of a crawl's latest run."""
    with open_crawl(name, data) as found:
        counts = found.database.read(samples.of_run, found.run)
        failures = found.database.read(overview.failures, found.crawl.id, found.run.number)

    attempts = [
        FailedAttempt(url=url, at=iso_time(at), reason=reason, detail=detail) for url, at, reason, detail in failures
    ]
    return RunProgress(samples=_with_rates(counts), failures=attempts)


def cluster_backlog(*, data: Data = None) -> dict[str, int]:
    """How much work waits on each of the cluster's queues."""
    settings = Settings.load(data)
    if not has_database(settings):
        return {stage.value: 0 for stage in Stage}

    with closing(open_database(settings)) as database:
        return database.read(backlog.figures)


def _with_rates(counts: Sequence[tuple[float, int, int]]) -> list[Sample]:
    history = []
    rated = []
    for seconds, finished, queued in counts:
        history.append((seconds, finished))
        rate = round(recent_rate(history[-_RATE_SAMPLES:]), 2)
        rated.append(Sample(seconds=round(seconds, 2), finished=finished, queued=queued, pages_per_second=rate))
    return rated
