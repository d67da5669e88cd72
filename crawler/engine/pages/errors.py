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
    def endless_redirects(cls, target: str) -> "UnusableError":
        """`crawler why` reads the target from the sentence, because nothing else records it."""
        return cls("redirects", f"it redirects to {target}, in a loop or more often than --max-redirects")
