"""What a crawl's own kinds of URL have in common: how they fail, redirect and are unpacked."""

from abc import abstractmethod

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.records import FetchResult, Response
from crawler.core.states import INTERNAL_ERROR, Kind, State
from crawler.engine.kinds import Reader
from crawler.engine.pages.bodies import decode_response
from crawler.engine.pages.errors import UnusableError
from crawler.engine.parse_batch import ParseBatch
from crawler.extract.codings import Decoded
from crawler.models.attempts import Failure
from crawler.rules import redirects
from crawler.rules.retries import retry_delay
from crawler.rules.url_rows import requeued
from crawler.rules.urls import MAX_URL, is_web


class CrawlReader(Reader):
    """Sorts results into failures, redirects and answers. A subclass says what its answers give."""

    def __init__(self, batch: ParseBatch) -> None:
        self.batch = batch
        self.run_context = batch.run_context

    def read(self, result: FetchResult, response: Response, segment: str) -> None:
        if result.reason:
            state = State.SKIPPED if result.reason == "private" else State.FAILED
            self.finish(result, state, response.status)
            self.after_failure(result)
            return
        headers = Headers(response.head)
        target = redirects.target_of(result.row.requested_url, response.status, headers.first("location"))
        if target:
            self.read_redirect(result, response, headers, segment, target)
        else:
            self.read_answer(result, response, headers, segment)

    def fail(self, result: FetchResult, status: int | None, reason: str, detail: str) -> None:
        self.batch.failures.append(Failure.of(result.row, result.at, status, reason, detail))
        self.finish(replace(result, reason=reason), State.FAILED, status)
        self.after_failure(result)

    def pass_over(self, result: FetchResult) -> None:
        moves = self.batch.moves
        moves[:] = [(before, after) for before, after in moves if before.url_id != result.row.url_id]
        self.finish(replace(result, reason=INTERNAL_ERROR), State.SKIPPED, status=None)

    @abstractmethod
    def read_answer(self, result: FetchResult, response: Response, headers: Headers, segment: str) -> None:
        """Read a response that is no redirect. This must end with a call of `finish` or `requeue`."""

    def read_redirect(
        self, result: FetchResult, response: Response, headers: Headers, segment: str, target: str
    ) -> None:
        """Read a redirect to `target`."""
        self.follow(result, response, headers, target)

    def after_failure(self, result: FetchResult) -> None:
        """Do what must happen even though the URL gave nothing."""

    def finish(self, result: FetchResult, state: State, status: int | None) -> None:
        """Give the URL its last state in this run."""
        row = result.row
        self.batch.moves.append((row, replace(row, state=state, reason=result.reason, status=status)))

    def requeue(self, result: FetchResult) -> None:
        """Have the URL fetched again, with all its retries."""
        self.batch.moves.append((result.row, requeued(result.row, result.at)))

    def follow(self, result: FetchResult, response: Response, headers: Headers, target: str) -> str:
        """Finish a redirect and queue its target, if that is on the web. Returns the target as it is recorded."""
        outlinks = self.batch.outlinks
        if is_web(target):
            is_followed = outlinks.add_redirect(result, target, headers, response.status)
            target = outlinks.normaliser(result.row)(target)
            if not is_followed:
                raise UnusableError.endless_redirects(target[:MAX_URL])
        self.finish(result, State.DONE, response.status)
        return target[: MAX_URL + 1]

    def unpack(self, result: FetchResult, response: Response, headers: Headers) -> Decoded | None:
        """The body without its content codings. None if it was cut short, and the URL is to be asked for again."""
        row = result.row
        options = self.run_context.options
        decoded, limit = decode_response(options, row.kind, response, headers, is_download=row.is_download)
        if not decoded.fault or not is_success(response):
            return decoded
        if decoded.fault == "too_large":
            if row.kind == Kind.ROBOTS:  # Its first part counts (RFC 9309 section 2.5).
                return decoded
            raise UnusableError.too_large(limit)

        detail = f"its compressed body is {decoded.fault}"
        tries = row.attempts - row.spared
        if tries <= min(options.retries, 1):  # The cut may not happen twice.
            due = result.at + retry_delay(failures=1, jitter=0)
            self.batch.failures.append(Failure.of(row, result.at, response.status, "encoding", detail))
            self.batch.moves.append((row, replace(row, state=State.QUEUED, due=due)))
            return None
        if not decoded.body:
            raise UnusableError("encoding", detail)
        return decoded


def is_success(response: Response) -> bool:
    """Whether its status is 2xx."""
    return 200 <= (response.status or 0) < 300
