"""Conditional requests: ask a site whether a page has changed, and tell when its answer says no."""

import hashlib
from functools import lru_cache

from crawler.core.dates import epoch_of
from crawler.core.headers import Headers
from crawler.core.records import Meta, Response, Validators
from crawler.rules import robots_directives

# The same body is parsed otherwise if one of these changes.
_PARSING_HEADERS = ("content-type", "content-encoding", "content-language", "x-robots-tag")
_VALIDATOR_LENGTH_LIMIT = 500
_DAY_LENGTH = len("Sun, 06 Nov 1994")  # The part of an HTTP date before its time.
_MIN_AGE = 2  # Seconds from Last-Modified to Date.


def validators(headers: Headers) -> tuple[str | None, str | None]:
    """A response's ETag and Last-Modified, each None if it cannot be relied on.

    A page that was written within the second could change again under the same date (RFC 9110 section 8.8.2.2).
    """
    etag = _validator(headers, "etag")
    last_modified = _validator(headers, "last-modified")
    date = headers.first("date")
    if not last_modified or not date or date[:_DAY_LENGTH] != last_modified[:_DAY_LENGTH]:
        return etag, last_modified

    written_at = epoch_of(last_modified)
    sent_at = epoch_of(date)
    if written_at is None or sent_at is None:
        return etag, None
    if sent_at - written_at >= _MIN_AGE:
        return etag, last_modified
    if etag and f"{int(written_at):x}" in etag:  # nginx makes its ETag of the same second.
        return None, None
    return etag, None


def conditions(prior: Validators) -> tuple[bytes, ...]:
    """The header lines that make a request conditional."""
    lines = []
    if prior.etag:
        lines.append(f"If-None-Match: {prior.etag}")
    if prior.last_modified:
        lines.append(f"If-Modified-Since: {prior.last_modified}")
    return tuple(line.encode("latin-1") for line in lines)


def digest(headers: Headers, response: Response) -> bytes:
    """The SHA-1 of the body, as WARC has it, and then a hash of the headers that its parsing depends on."""
    sha1 = response.sha1 or hashlib.sha1(response.body, usedforsecurity=False).digest()
    header_values = [tuple(headers.all(name)) for name in _PARSING_HEADERS]
    refresh = headers.all("refresh")
    if refresh:  # Digests are stored, and those of pages without this header have no place for it.
        header_values.append(tuple(refresh))
    return sha1 + _hash_of(tuple(header_values))


def forbids_more(headers: Headers, meta: Meta, agent: str) -> bool:
    """Whether a 304 brings an X-Robots-Tag that the stored answer lacked (RFC 9111 section 4.3.4)."""
    directives = robots_directives.directives(meta=(), headers=headers.all("x-robots-tag"), agent=agent)
    adds_noindex = "noindex" in directives and not meta.noindex
    adds_nofollow = "nofollow" in directives and not meta.nofollow
    return adds_noindex or adds_nofollow


def is_unchanged(prior: Validators, response: Response) -> bool:
    """Whether the response is a 304 that was asked for, or the very same answer as last time."""
    if response.status == 304:
        return bool(prior.etag or prior.last_modified)
    is_whole = response.status == 200 and not response.fault and not response.abandoned
    if not is_whole or prior.digest is None:
        return False
    return digest(Headers(response.head), response) == prior.digest


def _validator(headers: Headers, name: str) -> str | None:
    """The header's value, if it is fit to be stored and sent back."""
    value = headers.first(name)
    if value and len(value) < _VALIDATOR_LENGTH_LIMIT and value.isprintable():
        return value
    return None


@lru_cache(maxsize=50)
def _hash_of(header_values: tuple[tuple[str, ...], ...]) -> bytes:
    return hashlib.blake2b(repr(header_values).encode(), digest_size=4).digest()
