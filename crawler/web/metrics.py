"""Prometheus metrics. Searches are counted by each process, and the rest is read when it is asked for."""

import os
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from crawler.api.pagination import crawl_slice
from crawler.api.progress import cluster_backlog, run_progress
from crawler.api.status import Status
from crawler.core.errors import CrawlerError
from crawler.features.search import metrics as search_metrics
from crawler.features.search.service import SearchService

_NEWEST_CRAWLS = 200


def exposition(data: str, search_service: SearchService) -> bytes:
    """Every metric, in Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(_StateCollector(data, search_service))

    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # The server has several processes, whose counts are in files there.
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)
    return generate_latest(registry) + generate_latest(search_metrics.REGISTRY)


class _StateCollector:
    """Reads the gauges from the open indexes, and from the database if that answers."""

    def __init__(self, data: str, search_service: SearchService) -> None:
        self._data = data
        self._search_service = search_service

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "crawler_store_up", "Whether the store could last be read.", self._search_service.is_current
        )
        yield self._index_pages()

        try:
            from_database = [self._backlog(), *self._runs()]
        except CrawlerError:
            from_database = []
        yield GaugeMetricFamily("crawler_database_up", "Whether the database answers.", bool(from_database))
        yield from from_database

    def _index_pages(self) -> Metric:
        gauge = GaugeMetricFamily("crawler_index_pages", "Pages that can be found.", labels=["crawl"])
        for name, index in self._search_service.indexes.items():
            gauge.add_metric([name], index.version.served.pages)
        return gauge

    def _backlog(self) -> Metric:
        description = "The cluster's hosts to fetch and pages to parse."
        gauge = GaugeMetricFamily("crawler_backlog", description, labels=["queue"])
        for queue, count in cluster_backlog(data=self._data).items():
            gauge.add_metric([queue], count)
        return gauge

    def _runs(self) -> list[Metric]:
        urls = GaugeMetricFamily("crawler_urls", "URLs of the latest run.", labels=["crawl", "state"])
        states = GaugeMetricFamily("crawler_run_state", "1 for the state of the latest run.", labels=["crawl", "state"])
        size = GaugeMetricFamily("crawler_run_bytes", "Bytes that the latest run has downloaded.", labels=["crawl"])
        rate = GaugeMetricFamily("crawler_pages_per_second", "Pages finished lately.", labels=["crawl"])
        stuck = GaugeMetricFamily("crawler_index_stuck", "Whether indexing keeps failing.", labels=["crawl"])

        for status in crawl_slice(cursor=None, limit=_NEWEST_CRAWLS, data=self._data)["items"]:
            name = status["name"]
            for state, count in status["counts"].items():
                urls.add_metric([name, state], count)
            states.add_metric([name, status["state"]], 1)
            size.add_metric([name], status["bytes"])
            rate.add_metric([name], self._current_rate(status))
            stuck.add_metric([name], bool(status["index"] and status["index"]["fault"]))
        return [urls, states, size, rate, stuck]

    def _current_rate(self, status: Status) -> float:
        if status["state"] != "running":
            return 0
        latest_sample = run_progress(status["name"], data=self._data)["samples"][-1]
        return latest_sample["pages_per_second"]
