"""Counts of the searches that this process has answered, for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Histogram

REGISTRY = CollectorRegistry()


_searches = Counter("crawler_searches", "Searches answered.", ["crawl", "outcome"], registry=REGISTRY)


_seconds = Histogram(
    "crawler_search_seconds", "Time to search.", buckets=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1), registry=REGISTRY
)


def searched(crawl: str, found: bool, seconds: float) -> None:
    _searches.labels(crawl, "found" if found else "nothing").inc()
    _seconds.observe(seconds)
