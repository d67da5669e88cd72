"""Wake-ups and the seen filter through Redis. With Redis gone a crawl slows down, and nothing worse."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from crawler.bus.pipes import PipeWakeup
from crawler.bus.seen import BloomFilter, SetFilter, Witnesses
from crawler.core.errors import UnavailableError
from crawler.core.settings import without_password
from crawler.core.states import Stage

log = logging.getLogger(__name__)
_CHUNK = 1000
_DATABASE, _DATABASE_LIFETIME = "crawler:database", 15
_SHUN = 3.0  # Seconds to leave Redis alone after a failure, so that each batch does not wait out a timeout.


def connect(url: str) -> Any:
    return Redis.from_url(url, socket_timeout=2, socket_connect_timeout=2, retry=Retry(NoBackoff(), 1))


def check(url: str) -> None:
    try:
        with connect(url) as redis:
            redis.ping()
    except (RedisError, ValueError) as error:
        fix = "Start Redis, or correct CRAWLER_REDIS_URL."
        raise UnavailableError(
            f"Cannot use Redis at {without_password(url)}: {str(error).rstrip('.')}. {fix}"
        ) from None


def has_workers(url: str) -> bool:
    with suppress(RedisError), connect(url) as redis:
        return bool(redis.exists(_DATABASE))
    return False


class RedisBus:
    def __init__(self, url: str, seen_url: str | None, send_task: Callable[[Stage], None]) -> None:
        self._redis, self._send_task = connect(url), send_task
        store = connect(seen_url) if seen_url else self._redis
        self._filters: dict[bool, SetFilter | BloomFilter] = {False: SetFilter(store), True: BloomFilter(store)}
        self._witnesses = Witnesses(store)
        self._failed_at = {"broker": -_SHUN, "seen filter": -_SHUN}
        self._wakeups: dict[Stage, PipeWakeup] = {}
        self._listeners: dict[Stage, Any] = {}

    def notify(self, stage: Stage, *, recruit: bool = True) -> None:
        if not self._is_up("broker"):
            return
        with self._shielded("broker"):
            _, waiting = self._redis.pipeline(False).publish(self._channel(stage), b"").llen(stage.value).execute()
            if recruit and not waiting:  # A message that is still waiting will do.
                self._send_task(stage)

    def listen(self, stage: Stage) -> PipeWakeup:
        """A thread turns messages into a ring of a pipe, which stays valid whatever becomes of the connection."""
        wakeup = self._wakeups.get(stage) or self._wakeups.setdefault(stage, PipeWakeup())
        if stage not in self._listeners and self._is_up("broker"):
            with self._shielded("broker"):
                pubsub = self._redis.pubsub(ignore_subscribe_messages=True)
                pubsub.subscribe(**{self._channel(stage): lambda _: wakeup.notify()})
                self._listeners[stage] = pubsub.run_in_thread(60, True, exception_handler=lambda *_: time.sleep(1))
        return wakeup

    def seen(self, name: str, tokens: list[bytes], *, bloom: bool) -> list[bool]:
        hits: list[bool] = []
        if self._is_up("seen filter"):
            with self._shielded("seen filter"):
                for start in range(0, len(tokens), _CHUNK):
                    hits += self._filters[bloom].seen(name, tokens[start : start + _CHUNK])
        return hits + [False] * (len(tokens) - len(hits))

    def witnesses(self, name: str) -> list[bytes]:
        if self._is_up("seen filter"):
            with self._shielded("seen filter"):
                return self._witnesses.read(name)
        return []

    def mark_seen(self, name: str, tokens: list[bytes], witness: bytes | None, *, bloom: bool) -> None:
        if self._is_up("seen filter"):
            with self._shielded("seen filter"):
                if witness:  # First, so that the filter never holds more than its witnesses vouch for.
                    self._witnesses.add(name, witness)
                for start in range(0, len(tokens), _CHUNK):
                    self._filters[bloom].mark(name, tokens[start : start + _CHUNK])

    def forget_seen(self, name: str) -> None:
        if self._is_up("seen filter"):
            with self._shielded("seen filter"):
                for each in self._filters.values():
                    each.forget(name)
                self._witnesses.forget(name)

    def peers_database(self, mine: str | None = None) -> str | None:
        """The database that this broker's workers say they use. A worker offers its own, in case it is the first."""
        if self._is_up("broker"):
            with self._shielded("broker"):
                if mine:
                    self._redis.set(_DATABASE, mine, nx=True, ex=_DATABASE_LIFETIME)
                theirs = (self._redis.get(_DATABASE) or b"").decode()
                if mine and theirs.partition(" ")[0] == mine.partition(" ")[0]:
                    self._redis.expire(_DATABASE, _DATABASE_LIFETIME)
                return theirs or None
        return None

    def forget_database(self) -> None:
        with self._shielded("broker"):
            self._redis.delete(_DATABASE)

    def _channel(self, stage: Stage) -> str:
        # Channels, unlike keys, are shared by all of a server's databases.
        return f"crawler:bell:{self._redis.get_connection_kwargs().get('db', 0)}:{stage}"

    def _is_up(self, part: str) -> bool:
        return time.monotonic() - self._failed_at[part] > _SHUN

    @contextmanager
    def _shielded(self, part: str) -> Iterator[None]:
        try:
            yield
        except (RedisError, UnavailableError) as error:
            if time.monotonic() - self._failed_at[part] > 10 * _SHUN:
                log.warning("Going on without the %s for now: %s", part, error)
            self._failed_at[part] = time.monotonic()
