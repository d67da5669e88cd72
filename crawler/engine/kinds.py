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
    jar: str | None = None  # The name of the cookie jar that goes with those credentials.
    cookies: tuple[str, ...] = ()  # What that jar holds.


class Reader(ABC):
    """Reads one batch's results of one kind. It adds each URL's next state to the batch's `moves`."""

    @abstractmethod
    def read(self, result: FetchResult, response: Response, segment: str) -> None:
        """Decide what one result gives. May raise UnusableError, after which `fail` is called."""

    @abstractmethod
    def fail(self, result: FetchResult, status: int | None, reason: str, detail: str) -> None:
        """Record that the URL gave nothing that can be used."""

    @abstractmethod
    def pass_over(self, result: FetchResult) -> None:
        """Forget what `read` had decided for this result, because a bug in the crawler broke it off."""

    def prepare(self) -> None:  # noqa: B027
        """Do any work that needs transactions of its own. Called after the last result has been read."""

    def write(self, transaction: RunTransaction, moved: Collection[UrlId]) -> None:  # noqa: B027
        """Store what was read of the URLs that `moved`. Any other has been queued again meanwhile."""


class KindHandler(ABC):
    """What is special about one kind of URL.

    Its methods are in the order in which a URL meets them. All but `reader` may do nothing.
    """

    kind: Kind
    # A polled URL is queued again by its reader, whatever happens. It gets no retries, is never skipped for good,
    # and leaves no record of failed attempts. The cookies in its answers are its own, and are not stored.
    is_polled = False

    def queue_at_start(self, job: JobContext) -> None:  # noqa: B027
        """Queue the URLs with which a run begins."""

    def refusal(self, run_context: RunContext, row: UrlRow) -> str | None:
        """The reason for not requesting a URL that is due, if there is one. robots.txt is applied afterwards."""
        return None

    def request_extras(
        self, db: Session, run_context: RunContext, rows: Sequence[UrlRow]
    ) -> dict[UrlId, RequestExtras]:
        """Look up what these rows' requests need. Called in the transaction that leases them."""
        return {}

    @abstractmethod
    def reader(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> Reader:
        """Make a reader for these rows' results, and look up at once all that it will need."""

    def maintain(self, context: WorkerContext) -> None:  # noqa: B027
        """Do the kind's periodic work. Every worker calls it, about once a second."""
