"""A set of URLs that, once it is large, takes eight bytes for each."""

from array import array
from bisect import bisect_left
from collections.abc import Container, Iterable

from crawler.core.records import Link
from crawler.rules.links import secured
from crawler.rules.urls import plain_escapes

_PLAIN_SET_LIMIT = 300_000  # Short URLs. A real set is several times quicker, and ten times as big.
_SHORT_URL = 100  # Characters. A longer URL counts as several.
_BUCKETS = 256  # Sorting makes an object of each number, so it is done a bucket at a time.
_INT64 = "q"


class _HashSet:
    """The hashes of URLs, in sorted arrays."""

    def __init__(self, buckets: list["array[int]"]) -> None:
        self._buckets = [array(_INT64, sorted(bucket)) for bucket in buckets]

    def __contains__(self, url: object) -> bool:
        url_hash = hash(url)
        bucket = self._buckets[url_hash % _BUCKETS]
        position = bisect_left(bucket, url_hash)
        return position < len(bucket) and bucket[position] == url_hash


def url_set(urls: Iterable[str]) -> Container[str]:
    """Collect URLs in one pass: as a plain set if they are few, and otherwise as their 64-bit hashes."""
    plain_set: set[str] = set()
    buckets = [array(_INT64) for _ in range(_BUCKETS)]
    size = 0
    for url in urls:
        url_hash = hash(url)
        buckets[url_hash % _BUCKETS].append(url_hash)
        size += 1 + len(url) // _SHORT_URL
        if size <= _PLAIN_SET_LIMIT:
            plain_set.add(url)

    if size <= _PLAIN_SET_LIMIT:
        return plain_set
    return _HashSet(buckets)


def target_of(link: Link) -> str:
    """The URL to which the crawl followed a link, in the one spelling that these sets use."""
    url = secured(link.url) if link.insecure else link.url
    return plain_escapes(url)
