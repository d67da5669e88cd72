"""Which crawls a process works for."""

from typing import Self

from msgspec import Struct

# `CrawlFilter.serves` as a condition on `runs`. Its statement needs the filter's `parameters`.
SERVED = "(runs.crawl_id = :served_crawl OR (:served_crawl = 0 AND runs.is_local = :served_local))"


class CrawlFilter(Struct, frozen=True):
    """Chooses one crawl, all the local ones, or all of the cluster's.

    Celery workers leave local runs alone, and a local runner serves only its own crawl.
    """

    crawl_id: int | None = None
    is_local: bool = False

    @classmethod
    def cluster(cls) -> Self:
        return cls()

    @classmethod
    def all_local(cls) -> Self:
        return cls(is_local=True)

    @classmethod
    def one(cls, crawl_id: int) -> Self:
        return cls(crawl_id=crawl_id)

    @property
    def is_cluster(self) -> bool:
        return self.crawl_id is None and not self.is_local

    @property
    def parameters(self) -> dict[str, int | bool]:
        """The values for SERVED. No crawl has the id 0."""
        return {"served_crawl": self.crawl_id or 0, "served_local": self.is_local}

    def serves(self, crawl_id: int, *, is_local: bool) -> bool:
        """Whether it chooses this crawl, whose run `is_local` or not."""
        if self.crawl_id is not None:
            return crawl_id == self.crawl_id
        return is_local == self.is_local
