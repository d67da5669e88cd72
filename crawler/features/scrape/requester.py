"""Make a scrape's requests at the pace that their host allows, which the database shares with crawls."""

import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from crawler.core.errors import UnavailableError
from crawler.core.headers import Headers
from crawler.core.notes import Cause, Note, has_cause
from crawler.core.options import Options
from crawler.core.quantities import show_duration
from crawler.core.records import Response
from crawler.core.settings import Settings
from crawler.core.states import Kind
from crawler.core.times import iso_time
from crawler.engine.pages.parse import UnusableError
from crawler.features.scrape.caches import DiskCache
from crawler.models import hosts
from crawler.models.database import Database
from crawler.models.schema import open_database
from crawler.net.single import fetch_one
from crawler.net.transfer import Request
from crawler.rules import retries
from crawler.rules.throttle import THROTTLING, Throttle
from crawler.rules.urls import host_of, origin_of

T = TypeVar("T")
_SHORT_REST = 3.0  # A host's rest of up to this many seconds is waited out, if there is no copy to give.
_SHARED_COOLDOWN: float = Options.model_fields["cooldown"].default  # The most that a scrape imposes on others.
_BLAMELESS = (*retries.OUR_LIMITS, "proxy", "tls")  # Other options may mend these, so they must not rest the host.
_locks = WeakValueDictionary[object, threading.Semaphore]()
_making, _opening = threading.Lock(), threading.Lock()


class StoppedError(Exception):
    """Nobody is waiting for the answer any more."""


class RequestFailedError(UnusableError):
    def __init__(self, reason: str, response: Response) -> None:
        detail = retries.describe(response)
        rest, cause = _asked_rest(response)
        if has_cause(cause, Cause.RETRY_AFTER):
            detail += f", with a Retry-After until {iso_time(time.time() + rest)}"
        super().__init__(reason, detail)
        self.status = response.status


class Requester:
    """For the threads of one call. Setting `stop` ends their waits and requests."""

    def __init__(self, settings: Settings, options: Options, cache: DiskCache, stop: threading.Event) -> None:
        self._settings, self._options, self._cache, self.stop = settings, options, cache, stop
        self._database: Database | None = None  # A fresh hit never opens it.
        self._lock = threading.RLock()  # One connection is enough, however many threads there are.

    def close(self) -> None:
        if self._database:
            self._database.close()

    def tick(self, seconds: float = 0) -> None:
        if self.stop.wait(seconds):
            raise StoppedError

    @contextmanager
    def turn_at(self, what: object, places: int = 1) -> Iterator[None]:
        """Shared by all of this process's threads."""
        with _making:
            turn = _locks.setdefault((what, places), threading.Semaphore(places))
        while not turn.acquire(timeout=0.2):
            self.tick()
        try:
            yield
        finally:
            turn.release()

    def fetch(self, request: Request, delay: float, *, has_copy: bool) -> Response:
        """`delay` is the site's Crawl-delay. Raises UnusableError."""
        options, host, failures = self._options, host_of(origin_of(request.url)), 0
        while True:
            with self.turn_at(host, 1 if delay else options.host_concurrency):
                self._await_turn(host, request.kind, delay, 0 if has_copy else _SHORT_REST)
                response = fetch_one(request, lambda: not self.stop.is_set())
                self.tick()
                reason = retries.failure_of(response)
                is_blameless = reason in _BLAMELESS or (reason == "connect" and request.profile.proxy)
                rest = 0 if is_blameless else self._note(host, response, bool(reason), is_retry=failures > 0)
            if not reason:
                return response
            failures += 1
            if reason in retries.OUR_LIMITS or failures > options.retries or rest > _SHORT_REST or has_copy:
                raise RequestFailedError(reason, response)
            self.tick(retries.retry_delay(failures, random.random()))

    def _await_turn(self, host: str, kind: Kind, delay: float, patience: float) -> None:
        self._check_own_cooldown(host, patience)
        options = self._options
        interval = 1 / options.rate if options.rate else 0
        most = options.timeout + interval * options.host_concurrency  # The user's own rate is always waited for.
        # robots.txt books no turn, or the first page of a site would wait out its whole Crawl-delay.
        wait, cause = self._write(hosts.reserve, host, max(delay, interval), patience, most, kind != Kind.ROBOTS)
        while wait > 0:
            if cause:
                raise _held(host, cause, wait)
            self.tick(wait)
            wait, cause = self._write(hosts.resting, host, patience)  # Another request may have been refused meanwhile.
        self.tick()

    def _check_own_cooldown(self, host: str, patience: float) -> None:
        """A cooldown longer than the shared one holds only the scrapes that ask for it."""
        if self._options.cooldown <= _SHARED_COOLDOWN:
            return
        began, cause = self._cache.get(("cooldown", host), tuple[float, str]) or (0, "")
        left = began + self._options.cooldown - time.time()
        if cause and left > patience:
            raise _held(host, Note(Cause.COOLDOWN, cause), left)

    def _note(self, host: str, response: Response, has_failed: bool, *, is_retry: bool) -> float:
        """Make a struggling host rest, for crawls too, and give the seconds."""
        with self._lock:
            before = self._cache.get(("strikes", host), int) or 0
            if (strikes := before + (not is_retry) if has_failed else 0) != before:
                self._cache.put(("strikes", host), strikes)
            if before >= retries.STRIKES and not strikes:
                self._cache.put(("cooldown", host), (0, ""))
        rest, cause = _asked_rest(response)
        if strikes >= retries.STRIKES:
            cooling = Note(Cause.COOLDOWN, retries.describe(response))
            self._cache.put(("cooldown", host), (time.time(), cooling.detail))
            shared = min(self._options.cooldown, _SHARED_COOLDOWN)
            if shared > rest:
                rest = shared
                cause = cooling
        if rest and cause:
            self._write(hosts.rest, host, rest, cause)
        return rest

    def _write(self, work: Callable[..., T], *values: Any) -> T:
        with self._lock:
            try:
                if not self._database:
                    with _opening:
                        self._database = open_database(self._settings)
                return self._database.write(work, *values)
            except UnavailableError:
                if self._settings.database_url:
                    raise
                # No crawl can use a folder that cannot be written, so this process need agree only with itself.
                self.close()
                with _opening:
                    self._database = open_database(Settings(Path(_spare_folder().name)))
                return self._database.write(work, *values)


def _asked_rest(response: Response) -> tuple[float, Note | None]:
    """The seconds of rest that the answer itself calls for, and their cause."""
    if response.status not in THROTTLING:
        return 0, None
    asked = retries.retry_after(Headers(response.head).first("retry-after"), time.time())
    throttle = Throttle()
    throttle.slow_down(response.status, asked, started=0, now=0, is_first_try=False)
    return throttle.not_before, throttle.note


def _held(host: str, cause: Note, seconds: float) -> UnusableError:
    until = iso_time(time.time() + seconds)
    return UnusableError("cooldown", f"{host} is held by {cause} until {until}, for {show_duration(seconds)} more")


@cache
def _spare_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="crawler-", ignore_cleanup_errors=True)
