"""Tell the addresses that can lead nowhere, however they are answered, from those that open some other program."""

import re
from difflib import get_close_matches
from functools import lru_cache

from crawler.rules.urls import is_address, is_web, origin_of, path_of, resolve, split_origin

_OFTEN_MISTYPED = ("http", "https", "mailto")
_MIN_LIKENESS = 0.75
_REAL_LOOKALIKES = ("tftp", "httpie")
_BLANK_IMAGE = "//:0"  # The usual way to write an <img> that asks for nothing.

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.I)
_HOST_AND_PORT = re.compile(r"(?:localhost|[\w-]+(?:\.[\w-]+)+):\d+(?:[/?]|$)", re.I)
_HOST_NAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*\.?")
_NO_HOSTS = ("http", "https", "www")
_URL_IN_PATH = re.compile(r"/(?:https?;?|:)//\w", re.I)  # What a browser makes of http//example.org.


@lru_cache(maxsize=10_000)
def why_malformed(address: str) -> str | None:
    """A sentence about what is wrong with a link's URL, or with its href if that gave none. None if nothing is."""
    if is_web(address) and resolve(None, address):
        return _fault_of_web_url(address)

    written = _SCHEME.match(address)
    scheme = written[1].lower() if written else ""
    if scheme in ("", "http", "https"):
        return None if address == _BLANK_IMAGE else "it has no valid host and port"
    if scheme == "file" or len(scheme) == 1:  # One letter is a drive's.
        return "it names a file on somebody's own computer"
    if _HOST_AND_PORT.match(address):
        return "it lacks http:// or https://"
    meant = _scheme_meant_by(scheme)
    return f"{scheme}: is no scheme, and may stand for {meant}:" if meant else None


def _fault_of_web_url(url: str) -> str | None:
    name, _ = split_origin(origin_of(url))
    path = path_of(url)
    if name.endswith(("http", "https")) and path.startswith("//"):
        return "it has two schemes"
    if name.rstrip(".") in _NO_HOSTS or not (_HOST_NAME.fullmatch(name) or is_address(name)):
        return "it has no valid host and port"
    if _URL_IN_PATH.search(path):
        return "its http:// or https:// is mistyped, so it is taken for a path"
    return None


@lru_cache(maxsize=1000)
def _scheme_meant_by(scheme: str) -> str | None:
    """Any program may have a scheme, so only one that is nearly a common one is taken for a slip."""
    if scheme in (*_OFTEN_MISTYPED, *_REAL_LOOKALIKES) or not scheme.isalnum():  # Such as git+https.
        return None
    if set(scheme) in (set("http"), set("https")):
        return "https" if "s" in scheme else "http"
    matches = get_close_matches(scheme, _OFTEN_MISTYPED, n=1, cutoff=_MIN_LIKENESS)
    return matches[0] if matches else None
