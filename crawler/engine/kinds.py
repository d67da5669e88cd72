"""What a kind of URL does at each step of its life. The loops ask its handler, and know no kind themselves."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from crawler.core.records import FetchResult, Response, UrlId, UrlRow, Validators
from crawler.core.states import Kind
from crawler.engine.context import WorkerContext
from crawler.engine.jobs.context import JobContext
from crawler.engine.parse_batch import ParseBatch
from crawler.engine.run_context import RunContext
from crawler.models.pages import PageVersion
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction


class RequestExtras(NamedTuple):
    """What one request needs beyond its row."""

    validators: Validators | None = None  # They make it conditional.
    stored: PageVersion | None = None  # The copy that they vouch for. If its body is lost, they are not sent.
    sign_in: dict[str, Any] | None = None  # Options that hold credentials of the URL's own.
    jar: str | None = None  # With those, its own jar and the cookies in it.
    cookies: tuple[str, ...] = ()


class Reader(ABC):
    """Reads one batch's results of one kind. It adds each URL's next state to the batch's `moves`."""

    @abstractmethod
    def read(self, result: FetchResult, response: Response, segment: str) -> None:
        """Raises UnusableError, after which `fail` is called."""

    @abstractmethod
    def fail(self, result: FetchResult, status: int | None, reason: str, detail: str) -> None:
        """The URL gave nothing that can be used."""

    @abstractmethod
    def pass_over(self, result: FetchResult) -> None:
        """Reading broke off through a fault of ours. Forget what it had come to."""

    def prepare(self) -> None:  # noqa: B027
        """After the last result has been read, for work that needs transactions of its own."""

    def write(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:  # noqa: B027
        """Store what was read of the URLs that `moved`. Any other has been queued again meanwhile."""


class KindHandler(ABC):
    """The steps in the order in which a URL meets them. All but `reader` may do nothing."""

    kind: Kind
    # A polled URL is queued again by its reader, whatever happens. It gets no retries, is never skipped for good,
    # and leaves no record of failed attempts. The cookies in its answers are its own, and are not stored.
    is_polled = False

    def queue_at_start(self, job: JobContext) -> None:  # noqa: B027
        """Queue the URLs with which a run begins."""

    def refusal(self, run_context: RunContext, row: UrlRow) -> str | None:
        """A reason not to ask for a URL that has come up. robots.txt is applied afterwards."""
        return None

    def request_extras(
        self, db: Session, run_context: RunContext, rows: Sequence[UrlRow]
    ) -> dict[UrlId, RequestExtras]:
        """In the transaction that leases the rows."""
        return {}

    @abstractmethod
    def reader(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> Reader:
        """Look up at once all that reading these rows' results will need."""

    def maintain(self, context: WorkerContext) -> None:  # noqa: B027
        """Called about once a second, by every worker."""
