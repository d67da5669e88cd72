"""Prometheus metrics. Searches are counted by each process, and the rest is read when it is asked for."""

import os
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from crawler.api import pagination
from crawler.core.errors import CrawlerError
from crawler.features.search import metrics as search_metrics
from crawler.features.search.index.index_registry import SearchableSite

_CRAWLS = 200  # The newest.


def exposition(data: str, sites: Mapping[str, SearchableSite], is_current: bool) -> bytes:
    class Figures:
        def collect(self) -> Iterator[Metric]:
            yield GaugeMetricFamily("crawler_store_up", "Whether the store could last be read.", is_current)
            pages = GaugeMetricFamily("crawler_index_pages", "Pages that can be found.", labels=["crawl"])
            for name, site in sites.items():
                pages.add_metric([name], site.version.served.pages)
            yield pages
            try:
                found = _crawling(data)
            except CrawlerError:
                found = []
            yield GaugeMetricFamily("crawler_database_up", "Whether the database answers.", bool(found))
            yield from found

    registry = CollectorRegistry()
    registry.register(Figures())
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(registry) + generate_latest(search_metrics.REGISTRY)
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


def _crawling(data: str) -> list[Metric]:
    backlog = GaugeMetricFamily("crawler_backlog", "The cluster's hosts to fetch and pages to parse.", labels=["queue"])
    for queue, count in pagination.cluster_backlog(data=data).items():
        backlog.add_metric([queue], count)
    urls = GaugeMetricFamily("crawler_urls", "URLs of the latest run.", labels=["crawl", "state"])
    states = GaugeMetricFamily("crawler_run_state", "1 for the state of the latest run.", labels=["crawl", "state"])
    size = GaugeMetricFamily("crawler_run_bytes", "Bytes that the latest run has downloaded.", labels=["crawl"])
    rate = GaugeMetricFamily("crawler_pages_per_second", "Pages finished lately.", labels=["crawl"])
    stuck = GaugeMetricFamily("crawler_index_stuck", "Whether indexing keeps failing.", labels=["crawl"])
    for status in pagination.crawl_slice(None, _CRAWLS, data=data)["items"]:
        name = status["name"]
        for state, count in status["counts"].items():
            urls.add_metric([name, state], count)
        states.add_metric([name, status["state"]], 1)
        size.add_metric([name], status["bytes"])
        is_running = status["state"] == "running"
        rate.add_metric(
            [name], pagination.progress(name, data=data)["samples"][-1]["pages_per_second"] if is_running else 0
        )
        stuck.add_metric([name], bool(status["index"] and status["index"]["fault"]))
    return [backlog, urls, states, size, rate, stuck]
