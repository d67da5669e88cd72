"""The seen filter in Redis. Both forms have a fixed bound, because Redis at its memory limit stops the workers."""

from hashlib import blake2b
from typing import Any

_LIFETIME = 3600  # Seconds after the last write.
_MOST_WITNESSES = 64  # More than the workers that may commit before they notice a failover.
SET_LIMIT = 1_000_000  # URLs, about 70 MB.

# 34 bits and 23 hashes for each URL give one false hit in ten million.
BLOOM_LIMIT = 10_000_000
_HASHES = 23
_BITS = BLOOM_LIMIT * 34


class SetFilter:
    """An exact filter in a Redis set.

    When full it starts again: a miss only costs an insert, and recent URLs are the likeliest to recur.
    """

    def __init__(self, redis: Any, limit: int = SET_LIMIT) -> None:
        self._redis = redis
        self._limit = limit

    def seen(self, name: str, tokens: list[bytes]) -> list[bool]:
        return [bool(hit) for hit in self._redis.smismember(self._key(name), tokens)]

    def mark(self, name: str, tokens: list[bytes]) -> None:
        key = self._key(name)
        pipeline = self._redis.pipeline()
        pipeline.sadd(key, *tokens)
        pipeline.expire(key, _LIFETIME)
        pipeline.scard(key)
        *_, size = pipeline.execute()
        if size > self._limit:
            self.forget(name)

    def forget(self, name: str) -> None:
        self._redis.unlink(self._key(name))

    def _key(self, name: str) -> str:
        return f"crawler:seen:{name}"


class BloomFilter:
    """A Bloom filter in a Redis string. When full it starts again, so that its false hits stay as rare as stated."""

    def __init__(self, redis: Any, limit: int = BLOOM_LIMIT) -> None:
        self._redis = redis
        self._limit = limit

    def seen(self, name: str, tokens: list[bytes]) -> list[bool]:
        operations: list[bytes | int] = []
        for token in tokens:
            for position in _bit_positions(token):
                operations += (b"GET", b"u1", position)
        bits = self._redis.execute_command("BITFIELD", self._key(name), *operations)
        return [all(bits[start : start + _HASHES]) for start in range(0, len(bits), _HASHES)]

    def mark(self, name: str, tokens: list[bytes]) -> None:
        operations: list[bytes | int] = []
        for token in tokens:
            for position in _bit_positions(token):
                operations += (b"SET", b"u1", position, 1)
        # The count follows the bits in the same string, so that the two cannot be lost apart.
        operations += (b"INCRBY", b"u32", _BITS, len(tokens))

        key = self._key(name)
        pipeline = self._redis.pipeline()
        pipeline.execute_command("BITFIELD", key, *operations)
        pipeline.expire(key, _LIFETIME)
        results, _ = pipeline.execute()
        size = results[-1]
        if size > self._limit:
            self.forget(name)

    def forget(self, name: str) -> None:
        self._redis.unlink(self._key(name))

    def _key(self, name: str) -> str:
        return f"crawler:bloom:{name}"


class Witnesses:
    """The latest URLs to have been committed. If the database lacks one, it has gone back in time."""

    def __init__(self, redis: Any) -> None:
        self._redis = redis

    def read(self, name: str) -> list[bytes]:
        return list(self._redis.lrange(self._key(name), start=0, end=-1))

    def add(self, name: str, witness: bytes) -> None:
        key = self._key(name)
        pipeline = self._redis.pipeline()
        pipeline.lpush(key, witness)
        pipeline.ltrim(key, start=0, end=_MOST_WITNESSES - 1)
        pipeline.expire(key, 2 * _LIFETIME)
        pipeline.execute()

    def forget(self, name: str) -> None:
        self._redis.unlink(self._key(name))

    def _key(self, name: str) -> str:
        return f"crawler:witnesses:{name}"


def _bit_positions(token: bytes) -> list[int]:
    """A token's bits, from the two halves of one hash (the double hashing of Kirsch and Mitzenmacher)."""
    digest = int.from_bytes(blake2b(token, digest_size=16).digest())
    first, step = divmod(digest, 1 << 64)
    return [(first + number * step + number**3) % _BITS for number in range(_HASHES)]
