"""The seen filter in Redis. Both forms have a fixed bound, because Redis at its memory limit stops the workers."""

from hashlib import blake2b
from typing import Any

_LIFETIME = 3600  # Seconds after the last write.
_WITNESSES = 64  # More than the workers that may commit before they notice a failover.
SET_LIMIT = 1_000_000  # URLs, about 70 MB.

# 34 bits and 23 hashes for each URL give one false hit in ten million.
BLOOM_LIMIT = 10_000_000
_HASHES = 23
_BITS = BLOOM_LIMIT * 34


class SetFilter:
    """Exact. When full it starts again: a miss only costs an insert, and recent URLs are the likeliest to recur."""

    def __init__(self, redis: Any, limit: int = SET_LIMIT) -> None:
        self._redis, self._limit = redis, limit

    def seen(self, name: str, tokens: list[bytes]) -> list[bool]:
        return [bool(hit) for hit in self._redis.smismember(f"crawler:seen:{name}", tokens)]

    def mark(self, name: str, tokens: list[bytes]) -> None:
        key = f"crawler:seen:{name}"
        *_, size = self._redis.pipeline().sadd(key, *tokens).expire(key, _LIFETIME).scard(key).execute()
        if size > self._limit:
            self.forget(name)

    def forget(self, name: str) -> None:
        self._redis.unlink(f"crawler:seen:{name}")


class BloomFilter:
    """When full it starts again, so that its false hits stay as rare as stated."""

    def __init__(self, redis: Any, limit: int = BLOOM_LIMIT) -> None:
        self._redis, self._limit = redis, limit

    def seen(self, name: str, tokens: list[bytes]) -> list[bool]:
        reads = [word for token in tokens for bit in _bits(token) for word in (b"GET", b"u1", bit)]
        bits = self._redis.execute_command("BITFIELD", f"crawler:bloom:{name}", *reads)
        return [all(bits[start : start + _HASHES]) for start in range(0, len(bits), _HASHES)]

    def mark(self, name: str, tokens: list[bytes]) -> None:
        key = f"crawler:bloom:{name}"
        writes = [word for token in tokens for bit in _bits(token) for word in (b"SET", b"u1", bit, 1)]
        # The count lives in the same string, so that the two cannot be lost apart.
        count = (b"INCRBY", b"u32", _BITS, len(tokens))
        results, _ = (
            self._redis.pipeline().execute_command("BITFIELD", key, *writes, *count).expire(key, _LIFETIME).execute()
        )
        if results[-1] > self._limit:
            self.forget(name)

    def forget(self, name: str) -> None:
        self._redis.unlink(f"crawler:bloom:{name}")


class Witnesses:
    """The latest URLs to have been committed. If the database lacks one, it has gone back in time."""

    def __init__(self, redis: Any) -> None:
        self._redis = redis

    def read(self, name: str) -> list[bytes]:
        return list(self._redis.lrange(f"crawler:witnesses:{name}", 0, -1))

    def add(self, name: str, witness: bytes) -> None:
        key = f"crawler:witnesses:{name}"
        self._redis.pipeline().lpush(key, witness).ltrim(key, 0, _WITNESSES - 1).expire(key, 2 * _LIFETIME).execute()

    def forget(self, name: str) -> None:
        self._redis.unlink(f"crawler:witnesses:{name}")


def _bits(token: bytes) -> list[int]:
    """Double hashing (Kirsch and Mitzenmacher)."""
    first, step = divmod(int.from_bytes(blake2b(token, digest_size=16).digest()), 1 << 64)
    return [(first + number * step + number**3) % _BITS for number in range(_HASHES)]
