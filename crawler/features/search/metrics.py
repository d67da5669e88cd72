"""Counts of the searches that this process has answered, for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Histogram

# One for the process, because prometheus_client keeps a server's counts in a file for each of its processes.
REGISTRY = CollectorRegistry()

_SEARCHES = Counter("crawler_searches", "Searches answered.", labelnames=["crawl", "outcome"], registry=REGISTRY)
_SECONDS = Histogram(
    "crawler_search_seconds", "Time to search.", buckets=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1), registry=REGISTRY
)


def record_search(crawl: str, *, has_results: bool, seconds: float) -> None:
    """Count one search. `crawl` is empty unless it was of exactly one crawl."""
    outcome = "found" if has_results else "nothing"
    _SEARCHES.labels(crawl, outcome).inc()
    _SECONDS.observe(seconds)
