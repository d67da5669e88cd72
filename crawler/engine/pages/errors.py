"""The error for a response that gives no page."""

from crawler.core.quantities import show_size


class UnusableError(Exception):
    """There is no answer that can be used. `reason` is the URL's, and `detail` is a sentence about it."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail

    @classmethod
    def too_large(cls, limit: int) -> "UnusableError":
        return cls("too_large", f"it unpacks to more than {show_size(limit)}")

    @classmethod
    def endless_redirects(cls) -> "UnusableError":
        return cls("redirects", "it redirects in a loop, or more often than --max-redirects")
