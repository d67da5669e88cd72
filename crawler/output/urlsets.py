"""A set of URLs in eight bytes each."""

from array import array
from bisect import bisect_left
from collections.abc import Container, Iterable

from crawler.core.records import Link
from crawler.rules.links import secured
from crawler.rules.urls import plain_escapes

_FEW = 300_000  # A real set is several times quicker, and ten times as big.


class _Hashes:
    def __init__(self, buckets: list["array[int]"]) -> None:
        self._buckets = [array("q", sorted(each)) for each in buckets]

    def __contains__(self, url: object) -> bool:
        bucket = self._buckets[(mark := hash(url)) & 255]
        return (at := bisect_left(bucket, mark)) < len(bucket) and bucket[at] == mark


def url_set(urls: Iterable[str]) -> Container[str]:
    few, buckets = set[str](), [array("q") for _ in range(256)]
    size = 0
    for url in urls:
        buckets[(mark := hash(url)) & 255].append(mark)
        if (size := size + 1 + len(url) // 100) <= _FEW:
            few.add(url)
    return few if size <= _FEW else _Hashes(buckets)


def target_of(link: Link) -> str:
    """The one spelling of the URL that the crawl followed it to."""
    return plain_escapes(secured(link.url) if link.insecure else link.url)
