"""Ask a site whether a page has changed, and tell when its answer says no."""

import hashlib
from functools import lru_cache

from crawler.core.dates import epoch_of
from crawler.core.headers import Headers
from crawler.core.records import Meta, Response, Validators
from crawler.rules import robots

_SAID = ("content-type", "content-encoding", "content-language", "x-robots-tag")


def validators(headers: Headers) -> tuple[str | None, str | None]:
    """Its ETag and Last-Modified. A page written within the second could change again under the same date."""
    etag, modified = (
        value if value and len(value) < 500 and value.isprintable() else None
        for value in map(headers.first, ("etag", "last-modified"))
    )
    if modified and (sent := headers.first("date")) and sent[:16] == modified[:16]:
        if (written := epoch_of(modified)) is None or (now := epoch_of(sent)) is None:
            return etag, None
        if now - written < 2:  # RFC 9110 section 8.8.2.2. nginx makes its ETag of the same second.
            return None if etag and f"{int(written):x}" in etag else etag, None
    return etag, modified


def conditions(prior: Validators) -> tuple[bytes, ...]:
    pairs = (("If-None-Match", prior.etag), ("If-Modified-Since", prior.last_modified))
    return tuple(f"{name}: {value}".encode("latin-1") for name, value in pairs if value)


def digest(headers: Headers, response: Response) -> bytes:
    """The SHA-1 of the body, as WARC has it, and a mark of the headers that its reading depends on."""
    sha1 = response.sha1 or hashlib.sha1(response.body, usedforsecurity=False).digest()
    said = [tuple(headers.all(name)) for name in _SAID]
    if refresh := headers.all("refresh"):  # Only then, so that the marks of other stored pages stay as they are.
        said.append(tuple(refresh))
    return sha1 + _mark_of(*said)


@lru_cache(50)
def _mark_of(*said: tuple[str, ...]) -> bytes:
    return hashlib.blake2b(repr(said).encode(), digest_size=4).digest()


def forbids_more(headers: Headers, meta: Meta, agent: str) -> bool:
    """A 304 may bring an X-Robots-Tag that the stored answer lacked (RFC 9111 section 4.3.4)."""
    told = robots.directives((), headers.all("x-robots-tag"), agent)
    return ("noindex" in told and not meta.noindex) or ("nofollow" in told and not meta.nofollow)


def is_unchanged(prior: Validators, response: Response) -> bool:
    if response.status == 304:
        return bool(prior.etag or prior.last_modified)
    is_whole = response.status == 200 and not response.fault and not response.abandoned
    return is_whole and prior.digest is not None and digest(Headers(response.head), response) == prior.digest
